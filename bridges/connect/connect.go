// Package connect walks the owner through setting up a bridge.
//
// Each token is checked as it is pasted and is never printed. The owner is
// whoever sends a one-time code. Nothing is saved until every step has worked.
package connect

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
)

const (
	tokenTries = 5
	codeLasts  = 10 * time.Minute
)

// Guide is the surroundings of one walk-through.
type Guide struct {
	setup.Prompt
	Home   string
	Config *config.Config
	Getenv func(string) string
	HTTP   *http.Client
	// APIURL, if set, points at another server.
	APIURL string
	// Running is set while the daemon runs.
	Running bool
}

// secret is a token, and the variable that will hold it.
type secret struct{ variable, value string }

// token asks until check accepts a token. An empty answer keeps the one that is already set.
func (g Guide) token(ctx context.Context, question, variable string, check func(string) error) (secret, error) {
	secrets, err := config.LoadSecrets(g.Home, g.Getenv)
	if err != nil {
		return secret{}, err
	}
	current := secrets.Get(variable)
	if current != "" {
		question += " (Enter keeps the one in " + variable + ")"
	}
	for range tokenTries {
		token, err := g.Secret(ctx, question)
		if err != nil {
			return secret{}, err
		}
		token = cmp.Or(strings.Trim(token, " \t\"'"), current)
		if token == "" {
			err = errors.New("nothing was pasted")
		} else {
			err = check(token)
		}
		if err == nil {
			return secret{variable, token}, nil
		}
		problem, _, _ := strings.Cut(err.Error(), ", and run `mull connect")
		g.Say("That did not work: %s.", problem)
	}
	return secret{}, fmt.Errorf("no token worked in %d tries; nothing was saved", tokenTries)
}

// owner keeps the owner that the config has, or finds out who they are.
func (g Guide) owner(ctx context.Context, bridge bridges.Bridge, current, where string) (string, error) {
	if current != "" {
		keep, err := g.Confirm(ctx, fmt.Sprintf("Is the owner still %s?", current), true)
		if keep || err != nil {
			return current, err
		}
		if g.Running {
			return "", errors.New("the running daemon would take the code for a stranger's message; stop it, and run this again")
		}
	}
	ctx, end := context.WithTimeoutCause(ctx, codeLasts, errors.New("the code did not arrive within ten minutes; nothing was saved"))
	defer end()
	l := &listener{guide: g, code: rand.Text()[:8], found: make(chan string, 1)}
	g.Say("\nTo show that you are the owner, send this code %s: %s", where, l.code)
	ended := make(chan error, 1)
	go func() { ended <- l.listen(ctx, bridge) }()
	select {
	case id := <-l.found:
		// The bridge needs a moment to acknowledge the code, or the agent would get it as a message.
		clock.Wait(ctx, clock.System{}, time.Second, nil)
		end()
		if err := <-ended; bridges.IsFinal(err) { // any other error is only the end that was asked for
			return "", err
		}
		return id, nil
	case err := <-ended:
		return "", err
	}
}

// finish greets the owner, and saves the bridge.
func (g Guide) finish(ctx context.Context, link bridges.Link, table any, secrets ...secret) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	greeting := fmt.Sprintf("Hello, I am %s, and you are my owner. Write to me here; `!help` lists the commands. "+
		"What anyone tells me is shared with the team.", g.Config.Name)
	if err := link.Bridge.Send(ctx, bridges.Outgoing{ID: "greeting", Chat: link.Owner, Text: greeting}); err != nil {
		return fmt.Errorf("the greeting could not be sent, so nothing was saved: %w", err)
	}
	for _, s := range secrets {
		if err := config.SetSecret(g.Home, s.variable, s.value); err != nil {
			return err
		}
		if other := g.Getenv(s.variable); other != "" && other != s.value {
			g.Say("Your environment holds another %s, which wins over secrets.env; unset it.", s.variable)
		}
	}
	if err := config.SetValue(g.Home, "["+link.Name+"]", table); err != nil {
		return err
	}
	g.Say("\nConnected: %s has sent you a greeting.", g.Config.Name)
	if !g.Running {
		g.Say("It answers once you start it with `mull run`.")
	}
	return nil
}

// listener is a bridges.Host that waits for the code, and keeps nothing.
type listener struct {
	guide Guide
	code  string
	found chan string
}

func (l *listener) listen(ctx context.Context, bridge bridges.Bridge) error {
	for {
		err := bridge.Run(ctx, l)
		if bridges.IsFinal(err) {
			return err
		}
		if ctx.Err() == nil {
			l.guide.Say("Trying again: %v.", err)
		}
		if !clock.Wait(ctx, clock.System{}, 3*time.Second, nil) {
			return context.Cause(ctx)
		}
	}
}

func (l *listener) Hear(_ context.Context, p bridges.Post) (bool, error) {
	if p.Direct && !p.Sender.Bot && strings.Contains(strings.ToUpper(p.Text), l.code) {
		select {
		case l.found <- p.Sender.ID:
		default: // the first to send it is the owner
		}
	}
	return false, nil
}

func (l *listener) Progress() (bridges.Progress, error) {
	since := time.Now().Add(-codeLasts)
	return bridges.Progress{Since: since, Through: since}, nil
}

func (l *listener) Report(err error) {
	if err != nil {
		l.guide.Say("Note: %v.", err)
	}
}

func (l *listener) Log(line string)              { l.guide.Say("%s", line) }
func (l *listener) Urgent(bridges.Post) bool     { return false }
func (l *listener) Connected()                   {}
func (l *listener) Joined(bridges.Channel) error { return nil }
func (l *listener) Advance(time.Time) error      { return nil }
