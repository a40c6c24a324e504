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
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/login/signin"
)

// Commands returns a subcommand of `mull connect` for each kind of source.
func Commands(c *cli.Call, kinds sources.Kinds) []*cobra.Command {
	command := func(use, short string) *cobra.Command {
		words := strings.Fields(use)
		var given flags
		run := func(ctx context.Context, w wizard.Wizard, args []string) error {
			return setUp(ctx, w, kinds, words[0], strings.Join(args, ""), given)
		}
		cmd := wizard.Command(c, use, short, cobra.MaximumNArgs(len(words)-1), run)
		given.addTo(cmd, words[0])
		return cmd
	}
	return []*cobra.Command{
		command("command [PROGRAM]", "Add a source that runs a program of yours"),
		command("folder [PATH]", "Add a source that watches a folder or a git repository"),
		command("webhook", "Add a source that others deliver to over HTTP"),
		command("feed [URL]", "Add a source that reads an RSS or Atom feed"),
		command("calendar [URL]", "Add a source that reads an iCalendar address or file"),
		command("mail [SERVER]", "Add a source that reads a mailbox over IMAP"),
	}
}

// flags answer questions beforehand.
type flags struct {
	name, private, user, passwordEnv string
	me                               []string
	shared, mount                    bool
	oauth                            signin.Options
}

func (f *flags) addTo(cmd *cobra.Command, kind string) {
	set := cmd.Flags()
	set.StringVar(&f.name, "name", "", "the source's name")
	set.StringVar(&f.private, "private", "", "make it private, to the person with this handle")
	set.BoolVar(&f.shared, "shared", false, "let everyone who talks to the agent see it")
	cmd.MarkFlagsMutuallyExclusive("private", "shared")
	switch kind {
	case "folder":
		set.BoolVar(&f.mount, "mount", false, "let the agent read everything in it")
	case "mail":
		set.StringVar(&f.user, "user", "", "the user name")
		set.StringVar(&f.passwordEnv, "password-env", "", "the variable that holds the password")
		f.oauth.AddFlags(cmd)
		fallthrough
	case "calendar", "webhook":
		set.StringSliceVar(&f.me, "me", nil, "your addresses or logins there; may be repeated")
	}
}

// walk is a walk-through under way.
type walk struct {
	wizard  wizard.Wizard
	kinds   sources.Kinds
	table   config.Source
	secrets map[string]string
	given   flags
	// login is set for a mailbox that takes OAuth.
	login login.Login
}

// setUp sets up a source of a kind. place, if given, answers the question of where it is.
func setUp(ctx context.Context, with wizard.Wizard, kinds sources.Kinds, kind, place string, given flags) error {
	w := &walk{given: given, wizard: with, kinds: kinds, secrets: map[string]string{}}
	steps := map[string]func(context.Context, string) error{
		"command": w.command, "folder": w.folder, "webhook": w.webhook,
		"feed": w.feed, "calendar": w.calendar, "mail": w.mail,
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
	return w.save(ctx, complete)
}

func (w *walk) name(ctx context.Context, kind string) (err error) {
	// Names such as a-b and a_b would share their secrets.
	taken := func(name string) bool {
		prefix := config.Source{Name: name}.Variable("")
		clashes := func(c config.Source) bool { return c.Variable("") == prefix }
		return slices.ContainsFunc(w.wizard.Config.Sources, clashes)
	}
	suggested := kind
	for n := 2; taken(suggested); n++ {
		suggested = fmt.Sprintf("%s-%d", kind, n)
	}
	usable := func(name string) error {
		if taken(name) {
			return errors.New("another source has that name")
		}
		_, err := config.Check(config.Source{Name: name, Webhook: true})
		return err
	}
	if w.given.name != "" {
		w.table.Name = w.given.name
		return usable(w.given.name)
	}
	w.table.Name, err = w.wizard.Ask(ctx, "A name for the source", suggested, usable)
	return err
}

// isPrivate asks, unless a flag has said.
func (w *walk) isPrivate(ctx context.Context, personal bool) (bool, error) {
	if w.given.shared || w.given.private != "" {
		return !w.given.shared, nil
	}
	w.wizard.Say("\nA shared source can be seen by everyone who talks to %s. A private one feeds only one person's "+
		"private stream, and can be discussed only after they write /private.", w.wizard.Config.Name)
	return w.wizard.Confirm(ctx, "Make it private?", personal)
}

func (w *walk) audience(ctx context.Context, personal bool) error {
	private, err := w.isPrivate(ctx, personal)
	if err != nil || !private {
		return err
	}
	if w.wizard.Config.Sandbox.Kind == "local" {
		return errors.New(`nothing is private while the sandbox is "local"; change that, or make the source shared`)
	}
	if w.given.private != "" {
		w.table.Private, err = inbox.Handle(w.given.private)
		return err
	}
	_, err = w.wizard.Ask(ctx, "Whose is it?", event.Owner, func(name string) (err error) {
		w.table.Private, err = inbox.Handle(name)
		return err
	})
	return err
}

func (w *walk) try(ctx context.Context, c config.Source) error {
	env := sources.Env{
		Home:   home.Home(w.wizard.Home),
		Config: func() *config.Config { return w.wizard.Config },
		Secret: func(name string) string { return w.secrets[name] },
		Token:  func(context.Context, login.Name, string) (string, error) { return w.login.Access, nil },
	}
	hidden := config.Scrubber{}.With(slices.Collect(maps.Values(w.secrets))...).With(w.login.Access)
	trial := sources.Test(ctx, c, w.kinds.Make(c, env), time.Now(), hidden.Scrub)
	w.wizard.Say("\nA first pull of %s", trial)
	if trial.Pull == sources.Complete {
		return nil
	}
	w.wizard.Say("The problem: %s.", trial.Problem)
	keep, err := w.wizard.Confirm(ctx, "Save it all the same?", trial.Pull == sources.Partial)
	if keep || err != nil {
		return err
	}
	return fmt.Errorf("%s is %s, and nothing was saved", c.Name, trial.Pull)
}

// save writes the table as it was answered. c is the same with its defaults.
func (w *walk) save(ctx context.Context, c config.Source) error {
	if c.OAuth {
		if err := login.Open(home.Home(w.wizard.Home)).Save(ctx, login.OfMail(c.Name), w.login); err != nil {
			return err
		}
	}
	if err := w.wizard.Save(w.secrets, "[[source]]", w.table); err != nil {
		return err
	}
	w.wizard.Say("\nSaved %s in config.toml. A daily brief goes to %s; `/brief at 07:30` in chat changes its time.",
		c.Name, c.Person)
	if c.Webhook {
		w.wizard.Say("POST to /hooks/%s on the web server, whose address `mull open` gives. "+
			"The secret, which is %s in secrets.env, is\n\n  %s\n\n"+
			"Send it as `Authorization: Bearer SECRET`, or give it to GitHub as the webhook's secret.",
			c.Name, c.SecretEnv, w.secrets[c.SecretEnv])
	}
	if c.Mount {
		w.wizard.Say("From mull's next start, the agent can read it at /sources/%s.", c.Name)
	}
	if !w.wizard.Running {
		w.wizard.Say("It takes effect once you start %s with `mull run`.", w.wizard.Config.Name)
	}
	return nil
}
