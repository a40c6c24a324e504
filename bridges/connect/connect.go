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

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/retry"
)

const (
	tokenTries       = 5
	codeLength       = 8
	listenAgainAfter = 3 * time.Second
	codeLasts        = 10 * time.Minute
)

// Commands returns the subcommands slack and telegram of `mull connect`.
func Commands(c *cli.Call) []*cobra.Command {
	return []*cobra.Command{
		command(c, "slack", "Connect a Slack workspace", Guide.Slack),
		command(c, "telegram", "Connect a Telegram bot", Guide.Telegram),
	}
}

func command(c *cli.Call, use, short string, walk func(Guide, context.Context) error) *cobra.Command {
	var apiURL, owner string
	cmd := wizard.Command(c, use, short, cobra.NoArgs, func(ctx context.Context, w wizard.Wizard, _ []string) error {
		return walk(Guide{Wizard: w, HTTP: &http.Client{}, APIURL: apiURL, Owner: owner}, ctx)
	})
	cmd.Flags().StringVar(&apiURL, "api-url", "", "use another server")
	cmd.Flags().StringVar(&owner, "owner", "", "your user id there, in place of sending a code")
	return cmd
}

// Guide is one walk-through.
type Guide struct {
	Wizard wizard.Wizard
	HTTP   *http.Client
	// APIURL, if set, points at another server.
	APIURL string
	// Owner, if set, is the owner's id in the chat.
	Owner string
}

// problemIn leaves out of an error its advice to run `mull connect`, which is running already.
func problemIn(err error) error {
	if bad, ok := errors.AsType[bridges.BadTokenError](err); ok {
		return bad.Problem
	}
	return err
}

// secret is a token, and the variable that will hold it.
type secret struct{ variable, value string }

// token asks until check accepts a token. An empty answer keeps the one that is already set.
func (g Guide) token(ctx context.Context, question, variable string, check func(string) error) (secret, error) {
	current, err := g.Wizard.Saved(variable)
	if err != nil {
		return secret{}, err
	}
	if current != "" {
		question += " (Enter keeps the one in " + variable + ")"
	}
	for range tokenTries {
		token, err := g.Wizard.Secret(ctx, question)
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
		g.Wizard.Say("That did not work: %v.", problemIn(err))
	}
	return secret{}, fmt.Errorf("no token worked in %d tries; nothing was saved", tokenTries)
}

// owner keeps the owner that the config has, or finds out who they are.
func (g Guide) owner(ctx context.Context, bridge bridges.Bridge, current, where string) (string, error) {
	if g.Owner != "" {
		return g.Owner, nil
	}
	if current != "" {
		keep, err := g.Wizard.Confirm(ctx, fmt.Sprintf("Is the owner still %s?", current), true)
		if keep || err != nil {
			return current, err
		}
		if g.Wizard.Running {
			return "", errors.New("the running daemon would take the code for a stranger's message; " +
				"stop it, and run this again")
		}
	}
	tooLate := errors.New("the code did not arrive within ten minutes; nothing was saved")
	ctx, end := context.WithTimeoutCause(ctx, codeLasts, tooLate)
	defer end()
	l := &listener{guide: g, code: rand.Text()[:codeLength], found: make(chan string, 1)}
	g.Wizard.Say("\nTo show that you are the owner, send this code %s: %s", where, l.code)
	ended := make(chan error, 1)
	go func() { ended <- l.listen(ctx, bridge) }()
	select {
	case id := <-l.found:
		// The bridge needs a moment to acknowledge the code, or the agent would get it as a message.
		clock.Wait(ctx, clock.System{}, time.Second, nil)
		end()
		if err := <-ended; retry.IsFinal(err) { // any other error is only the end that was asked for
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
		"What anyone tells me is shared with the team.", g.Wizard.Config.Name)
	if err := link.Bridge.Send(ctx, bridges.Outgoing{ID: bridges.Greeting, Chat: link.Owner, Text: greeting}); err != nil {
		return fmt.Errorf("the greeting could not be sent, so nothing was saved: %w", err)
	}
	values := map[string]string{}
	for _, s := range secrets {
		values[s.variable] = s.value
	}
	if err := g.Wizard.Save(values, "["+link.Name+"]", table); err != nil {
		return err
	}
	g.Wizard.Say("\nConnected: %s has sent you a greeting.", g.Wizard.Config.Name)
	if !g.Wizard.Running {
		g.Wizard.Say("It answers once you start it with `mull run`.")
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
		if retry.IsFinal(err) {
			return err
		}
		if ctx.Err() == nil {
			l.guide.Wizard.Say("Trying again: %v.", err)
		}
		if !clock.Wait(ctx, clock.System{}, listenAgainAfter, nil) {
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
		l.guide.Wizard.Say("Note: %v.", err)
	}
}

func (l *listener) Log(line string)              { l.guide.Wizard.Say("%s", line) }
func (l *listener) Urgent(bridges.Post) bool     { return false }
func (l *listener) Commands() []inbox.Command    { return nil }
func (l *listener) Connected()                   {}
func (l *listener) Joined(bridges.Channel) error { return nil }
func (l *listener) Advance(time.Time) error      { return nil }
