// Package guide walks the owner through setting up a source.
//
// A first pull is shown before anything is saved. Passwords, and addresses that
// are secrets, go to secrets.env.
package guide

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
)

// Guide is the surroundings of one walk-through.
type Guide struct {
	setup.Prompt
	Home   string
	Config *config.Config
	Getenv func(string) string
	Make   sources.Make
	// Running is set while the daemon runs.
	Running bool
}

// walk is a walk-through under way.
type walk struct {
	Guide
	table   config.Source
	secrets map[string]string
}

// Source sets up a source of a kind. place, if given, answers the question of where it is.
func (g Guide) Source(ctx context.Context, kind, place string) error {
	w := &walk{Guide: g, secrets: map[string]string{}}
	steps := map[string]func(context.Context, string) error{
		"command": w.command, "folder": w.folder, "webhook": w.webhook, "feed": w.feed, "calendar": w.calendar, "mail": w.mail,
	}
	if err := w.name(ctx, kind); err != nil {
		return err
	}
	if err := steps[kind](ctx, place); err != nil {
		return err
	}
	if err := w.audience(ctx, kind == "mail" || kind == "calendar"); err != nil {
		return err
	}
	complete, err := config.Check(w.table)
	if err != nil {
		return err
	}
	if kind != "webhook" {
		if err := w.try(ctx, complete); err != nil {
			return err
		}
	}
	return w.save(complete)
}

func (w *walk) name(ctx context.Context, kind string) (err error) {
	// Names such as a-b and a_b would share their secrets.
	taken := func(name string) bool {
		prefix := config.Source{Name: name}.Variable("")
		return slices.ContainsFunc(w.Config.Sources, func(c config.Source) bool { return c.Variable("") == prefix })
	}
	suggested := kind
	for n := 2; taken(suggested); n++ {
		suggested = fmt.Sprintf("%s-%d", kind, n)
	}
	w.table.Name, err = w.Ask(ctx, "A name for the source", suggested, func(name string) error {
		if taken(name) {
			return errors.New("another source has that name")
		}
		_, err := config.Check(config.Source{Name: name, Webhook: true})
		return err
	})
	return err
}

func (w *walk) audience(ctx context.Context, personal bool) error {
	w.Say("\nA shared source can be seen by everyone who talks to %s. A private one feeds only one person's "+
		"private stream, and can be discussed only after they write /private.", w.Config.Name)
	private, err := w.Confirm(ctx, "Make it private?", personal)
	if err != nil || !private {
		return err
	}
	if w.Config.Sandbox.Kind == "local" {
		return errors.New(`nothing is private while the sandbox is "local"; change that, or make the source shared`)
	}
	_, err = w.Ask(ctx, "Whose is it?", event.Owner, func(name string) (err error) {
		w.table.Private, err = bridges.Handle(name)
		return err
	})
	return err
}

func (w *walk) try(ctx context.Context, c config.Source) error {
	env := sources.Env{
		Home:   home.Home(w.Home),
		Config: func() *config.Config { return w.Config },
		Secret: func(name string) string { return w.secrets[name] },
	}
	trial := sources.Test(ctx, c, w.Make(c, env), time.Now(), config.Scrubber{}.With(slices.Collect(maps.Values(w.secrets))...).Scrub)
	w.Say("\nA first pull of %s", trial)
	if trial.Pull == sources.Complete {
		return nil
	}
	w.Say("The problem: %s.", trial.Problem)
	keep, err := w.Confirm(ctx, "Save it all the same?", trial.Pull == sources.Partial)
	if keep || err != nil {
		return err
	}
	return fmt.Errorf("%s is %s, and nothing was saved", c.Name, trial.Pull)
}

// save writes the table as it was answered. c is the same with its defaults.
func (w *walk) save(c config.Source) error {
	for variable, value := range w.secrets {
		if err := config.SetSecret(w.Home, variable, value); err != nil {
			return err
		}
	}
	if err := config.SetValue(w.Home, "[[source]]", w.table); err != nil {
		return err
	}
	w.Say("\nSaved %s in config.toml. A daily brief goes to %s; `/brief at 07:30` in chat changes its time.", c.Name, c.Person)
	if c.Webhook {
		w.Say("POST to /hooks/%s on the web server, whose address `mull open` gives. The secret, which is %s in secrets.env, is\n\n  %s\n\n"+
			"Send it as `Authorization: Bearer SECRET`, or give it to GitHub as the webhook's secret.", c.Name, c.SecretEnv, w.secrets[c.SecretEnv])
	}
	if c.Mount {
		w.Say("From mull's next start, the agent can read it at /sources/%s.", c.Name)
	}
	if !w.Running {
		w.Say("It takes effect once you start %s with `mull run`.", w.Config.Name)
	}
	return nil
}
