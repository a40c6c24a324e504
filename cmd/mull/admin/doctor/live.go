package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/sandbox/gate/services"
)

// callTime bounds each call to something outside.
const callTime = 30 * time.Second

// Live checks an open home: its mind, and what it is connected to.
func Live(ctx context.Context, h *app.Home, found Sink) {
	s, err := h.Status()
	if err != nil {
		found.verdict("status", err, "run `mull verify`", "")
		return
	}
	checkMind(h, s, found)
	for _, warning := range s.Warnings {
		found.say("status", Warning, "%s", warning)
	}
	checkBridges(ctx, h, s, found)
	checkWeb(ctx, h, found)
	checkServices(ctx, h, found)
	checkSources(ctx, h, found)
	checkWorkers(ctx, h, found)
}

func checkMind(h *app.Home, s app.Status, found Sink) {
	last := "has never taken a turn"
	if turn := h.Health.LastTurn(); turn.Seq != 0 {
		ago := h.Clock.Now().Sub(turn.Time).Round(time.Second)
		last = fmt.Sprintf("last took a turn %s ago (event %d)", ago, turn.Seq)
	}
	switch {
	case !s.Running:
		found(Finding{
			"mind", Warning, "mull is not running; it " + last,
			"start it with `mull run`, or for good with `mull autostart on`",
		})
	case s.Paused:
		found(Finding{"mind", Warning, "it is paused, and " + last, "run `mull resume`"})
	case s.Doing == loop.Retrying:
		found(Finding{"mind", Failed, "its turns are failing; it " + last, "`mull log --type error -n 5` says why"})
	default:
		found.verdict("mind", h.Health.Healthy(), "`mull log -n 20` shows what it last did",
			fmt.Sprintf("it is %s, and %s", s.Describe(h.Zone()), last))
	}
}

func checkBridges(ctx context.Context, h *app.Home, s app.Status, found Sink) {
	const remedy = "set it up again with `mull connect`, or see its table in config.toml"
	if s.Running {
		for _, b := range s.Bridges {
			var err error
			if b.State != bridges.Connected || b.Cause != "" {
				err = fmt.Errorf("%s, with %d unsent: %s", b.State, b.Unsent, b.Cause)
			}
			found.verdict("bridge "+b.Name, err, remedy, fmt.Sprintf("connected, with %d unsent", b.Unsent))
		}
		return
	}
	for _, link := range h.Links.All() {
		if link.Name == web.Name {
			continue // checkWeb speaks of it
		}
		checker, ok := link.Bridge.(bridges.Checker)
		if !ok {
			found(Finding{
				"bridge " + link.Name, Warning, "not checked, since starting it could take a message",
				"run doctor while mull runs",
			})
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, callTime)
		found.verdict("bridge "+link.Name, checker.Check(ctx), remedy, "its tokens are accepted")
		cancel()
	}
}

func checkServices(ctx context.Context, h *app.Home, found Sink) {
	for _, service := range h.Config().Services {
		ctx, cancel := context.WithTimeout(ctx, callTime)
		status, err := tryService(ctx, h, service)
		cancel()
		if err == nil && (status == http.StatusUnauthorized || status >= http.StatusInternalServerError) {
			err = errors.New("it answers " + http.StatusText(status))
		}
		found.verdict("service "+service.Name, err, "check its url, and its key in secrets.env",
			fmt.Sprintf("it answers a read of / with %d", status))
	}
}

func tryService(ctx context.Context, h *app.Home, service config.Service) (status int, err error) {
	key := h.Secret(service.KeyEnv)
	if service.OAuth {
		if key, err = h.Logins().Token(ctx, login.OfService(service.Name), ""); err != nil {
			return 0, err
		}
	}
	status, _, err = services.Try(ctx, service, key, "/")
	return status, err
}

// checkSources asks the daemon how its pulls go. Without one it makes a pull that stores nothing.
func checkSources(ctx context.Context, h *app.Home, found Sink) {
	for _, health := range h.Directory.List(kernel.TheOwner()) {
		var err error
		if !h.Running() && health.Kind != "webhook" {
			found.say("source "+health.Name, Working, "trying a pull")
			var trial sources.Trial
			trial, err = h.Directory.Test(ctx, health.Name)
			health.Pull, health.Problem = trial.Pull, trial.Problem
			health.Fresh = true
		}
		if err == nil && health.Problem != "" {
			err = fmt.Errorf("its last pull was %s: %s", health.Pull, health.Problem)
		} else if err == nil && !health.Fresh {
			err = errors.New("it is stale")
		}
		found.verdict("source "+health.Name, err, "see what `mull source test "+health.Name+"` finds",
			fmt.Sprintf("its last pull was %s", health.Pull))
	}
}
