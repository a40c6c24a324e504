package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
)

// statusPart adds the chat commands that reach across parts: /status for this
// home, and /stop for the shared one and all of its private ones.
func (h *Home) statusPart(shared *Home) kernel.Part {
	return kernel.Part{Name: "status", Chat: []inbox.Command{
		{Name: "status", Help: "see what I am doing, and what I have spent today", Urgent: true, Run: h.chatStatus},
		{
			Name: "stop", Help: "stop what I am doing for you right now (the owner's stops everyone's work)",
			Urgent: true,
			Run: func(_ context.Context, m inbox.Incoming, _ string) (string, error) {
				return h.chatStop(shared, m.From)
			},
		},
	}}
}

func (h *Home) chatStatus(_ context.Context, m inbox.Incoming, _ string) (string, error) {
	s, err := h.Status()
	if err != nil {
		return "", err
	}
	lines := []string{"I am " + h.doingInWords(s, m.From) + "."}
	add := func(n int, noun, format string) {
		if n > 0 {
			lines = append(lines, fmt.Sprintf(format, text.Count(n, noun)))
		}
	}
	add(len(s.Open), "message", "I have %s to answer.")
	add(len(s.Jobs), "job", "I have %s running in the background.")
	add(s.Approvals, "request", "I am waiting for the owner to decide on %s.")
	lines = append(lines, fmt.Sprintf("$%.2f of $%.2f spent today.", s.SpentTodayUSD, s.CapTodayUSD))
	for _, b := range s.Bridges {
		lines = append(lines, fmt.Sprintf("My connection to %s: %s.", b.Name, b.State))
		add(b.Unsent, "message", "I have yet to deliver %s there.")
	}
	// Warnings are only counted, since they can name paths and hosts, and others may be reading.
	if m.From == event.Owner {
		add(len(s.Warnings), "warning", "I have %s for you, on the dashboard and in the status on my machine.")
	}
	return strings.Join(lines, "\n"), nil
}

// doingInWords completes "I am".
func (h *Home) doingInWords(s Status, reader string) string {
	switch {
	case s.Paused:
		return "paused"
	case !s.Running:
		return "not running"
	case s.Doing == loop.Resting && len(s.Jobs) > 0:
		return "working"
	}
	return h.activityInWords(s.Activity, reader)
}

func (h *Home) activityInWords(a loop.Activity, reader string) string {
	if a.Until.IsZero() {
		return a.InWords()
	}
	return a.InWords() + " until " + h.When(a.Until, reader)
}

// stop ends the running work that a person caused, or for the owner anyone's, in
// this home and in every private one, and drops its unsent posts. It names the kinds of work that it ended.
func (h *Home) stop(by string) (ended []string, err error) {
	var errs []error
	add := func(did bool, what string) {
		if did && !slices.Contains(ended, what) {
			ended = append(ended, what)
		}
	}
	for _, each := range h.withPrivate() {
		stoppedJobs, jobsErr := each.Supervisor.StopFor(by)
		stoppedTurn, turnErr := each.Loop.Stop(by)
		dropped, outboxErr := each.Outbox.StopFor(by)
		add(stoppedTurn, "what I was doing just now")
		add(stoppedJobs, "the work in the background")
		add(dropped > 0, "the posts that I had yet to send")
		errs = append(errs, jobsErr, turnErr, outboxErr)
	}
	return ended, errors.Join(errs...)
}

// chatStop says what has stopped, and which of this home's tasks go on.
func (h *Home) chatStop(shared *Home, by string) (string, error) {
	ended, stopErr := shared.stop(by)
	reply := "Nothing that you asked for is running."
	switch {
	case len(ended) > 0:
		reply = "Stopped. That ended " + text.And(ended) + "."
	case by == event.Owner:
		reply = "Nothing is running."
	}
	remaining, err := h.Tasks.Remaining(by)
	return strings.TrimSpace(reply + "\n\n" + remaining), errors.Join(stopErr, err)
}

// waiting counts the unsent posts of a piece of work.
func (h *Home) waiting(cause event.Cause) int { return h.Outbox.Waiting(cause) }

// ChannelCommand returns `mull channel`.
func ChannelCommand(call *cli.Call, h *Home) *cobra.Command {
	return bridges.ChannelCommand(call, h.channels, h.asker)
}

type commands struct {
	*cli.Call
	home *Home
}

// StatusCommand returns `mull status`.
func StatusCommand(call *cli.Call, h *Home) *cobra.Command {
	c := commands{call, h}
	var follow bool
	cmd := c.Command("status", "Show what the agent is doing, owes and has spent", cobra.NoArgs,
		func(ctx context.Context, _ []string) error {
			if follow {
				return c.followStatus(ctx)
			}
			s, err := c.home.Status()
			if err != nil {
				return err
			}
			if c.JSON {
				return c.PrintJSON(s)
			}
			return c.Table(c.statusLines(s))
		})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "print one line each time that what it is doing changes")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) followStatus(ctx context.Context) error {
	if err := c.NeedDaemon("to follow it"); err != nil {
		return err
	}
	for exact, plain := range c.home.Headlines(ctx, true) {
		if err := c.One(loop.Activity{Doing: exact}, "%s", plain); err != nil {
			return err
		}
	}
	return nil
}

func (c commands) statusLines(s Status) (lines []string) {
	add := func(show bool, label, format string, args ...any) {
		if show {
			lines = append(lines, label+"\t"+fmt.Sprintf(format, args...))
		}
	}
	add(s.Running, s.Name, "%s", s.Describe(c.Kernel.Zone()))
	add(!s.Running, s.Name, "not running; start it with `mull run`")
	add(s.Paused, "paused", "no model calls until `mull resume`")
	add(true, "spent", "$%.2f of $%.2f today", s.SpentTodayUSD, s.CapTodayUSD)
	add(s.Doing == loop.NeedsBudget, "budget", "too small for one reply; "+
		"run `mull config set budget.daily_usd AMOUNT`, or lower the model's max_output_tokens")
	add(len(s.Open) == 0, "open", "no messages")
	add(len(s.Open) > 0, "open", "%s: %s", text.Count(len(s.Open), "message"), text.Line(quote.IDs(s.Open...), 60))
	add(len(s.Jobs) > 0, "jobs", "%d running", len(s.Jobs))
	add(s.Tasks > 0, "tasks", "%d open; see `mull task list`", s.Tasks)
	add(s.Approvals > 0, "decisions", "%d pending; see `mull approvals` and `mull choices waiting`", s.Approvals)
	add(true, "sandbox", "%s", s.Sandbox.InWords())
	for _, w := range s.Workers {
		add(true, "worker "+w.Name, "%s", w)
	}
	lines = append(lines, bridgeLines(s)...)
	add(true, "stream", "%s", text.Count(int(s.Events), "event"))
	add(true, "disk", "%s", s.Disk)
	for _, warning := range s.Warnings {
		add(true, "warning", "%s", text.Line(warning, 500))
	}
	for _, notice := range s.Notices {
		words := bridges.WithBangs(c.Kernel.Inbox, text.Line(notice.Text, 300))
		add(true, "notice", "%s %s", c.When(notice.Time), words)
	}
	return lines
}

func bridgeLines(s Status) (lines []string) {
	for _, b := range s.Bridges {
		line := fmt.Sprintf("%s\t%s, %d unsent", b.Name, b.State, b.Unsent)
		if b.Cause != "" {
			line += ": " + b.Cause
		}
		lines = append(lines, line)
	}
	return lines
}
