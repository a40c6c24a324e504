package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

const (
	testMessage = "This is a test of your setup. What time is it? Run `date` in a bash block, " +
		"and then tell me what it printed."
	// A journey takes two calls when all is well.
	usualCalls, mostCalls = 2, 4
	journeyTime           = 3 * time.Minute
	// The cost is estimated for a prompt this much longer than the instructions, and a reply this long.
	messageTokens, replyTokens = 300, 200
)

// Journey sends a message to a scratch agent that has h's model and sandbox
// settings, and follows it through the model and a block to the answer.
func Journey(ctx context.Context, h *app.Home, found Sink) {
	const sound = "the mind has a model, its key and room for its prompt"
	if !found.verdict("settings", h.Check(), "correct config.toml or secrets.env", sound) {
		return
	}
	scratch, remove, err := h.Scratch(ctx)
	if err != nil {
		found.verdict("journey", err, "check that the folder for temporary files can be written", "")
		return
	}
	defer func() { h.Report(remove()) }()

	found.say("sandbox", Working, "starting one, which the first time may download its image")
	err = scratch.Box.Ready(ctx)
	info := scratch.Box.Info()
	starts := fmt.Sprintf("%s %s starts", info.Kind, info.Image)
	if !found.verdict("sandbox", err, "start Docker, or change [sandbox] in config.toml", starts) {
		return
	}
	p, err := scratch.Loop.Prompt(ctx)
	usd := model.Typical(h.Config().Models, text.Tokens(p.System())+messageTokens, replyTokens)
	found.say("journey", Working, "making %d model calls for about $%.3f, and at most %d, against today's cap",
		usualCalls, usualCalls*usd, mostCalls)

	ctx, stop := context.WithTimeout(ctx, journeyTime)
	wait := scratch.Start(ctx)
	defer wait()
	defer stop()
	var seq int64
	if err == nil {
		seq, err = scratch.Inbox.Receive(ctx, inbox.FromTerminal(event.Owner, testMessage))
	}
	if err != nil {
		found.verdict("journey", err, "check that the folder for temporary files can be written", "")
		return
	}
	found(follow(ctx, scratch.Kernel, seq))
}

// follow reads the scratch stream from the message on, until the journey has passed or failed.
func follow(ctx context.Context, scratch *kernel.Kernel, message int64) Finding {
	fail := func(why, remedy string) Finding { return Finding{"journey", Failed, why, remedy} }
	const weakModel = "try a stronger model; `mull prompt` shows what it is sent"
	const badModel = "check [[model]] in config.toml, its key, and the provider's status"
	var failures []string
	var calls int
	var usd float64
	var ran bool
	for e, err := range scratch.Stream.Follow(ctx, message) {
		switch {
		case err != nil:
			return fail(err.Error(), "run it again")
		case e.Type == budget.Spent:
			calls++
			usd += event.Unpack[budget.Entry](e.Data).USD
			if calls >= mostCalls && !ran {
				return fail("the model did not run a block when asked to", weakModel)
			}
		case e.Type == event.Error && e.To == "":
			failures = append(failures, e.Text)
			if len(failures) == 2 {
				return fail(e.Text, badModel)
			}
		case e.Type == event.Notice && len(failures) > 0:
			return fail(failures[0], badModel)
		case e.Type == event.Notice:
			return fail(e.Text, "see `mull status` and `mull budget`")
		case e.Type == event.Output && (e.Exit == nil || *e.Exit != 0):
			return fail("the block failed: "+text.Line(e.Text, 200),
				"look around with `mull sandbox shell`; the image needs bash and coreutils")
		case e.Type == event.Output:
			ran = true
		case e.Type == event.Say && ran:
			words := fmt.Sprintf("a message went in, the model ran a block, and the answer came back: %s, $%.4f",
				text.Count(calls, "call"), usd)
			return Finding{Check: "journey", State: OK, Text: words}
		case calls >= mostCalls && slices.Contains([]string{event.Command, event.Thought}, e.Type):
			return fail("the model did not answer after its block", weakModel)
		}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fail(fmt.Sprintf("no answer came in %s, after %s", journeyTime, text.Count(calls, "call")),
			"check the provider's status, or "+weakModel)
	}
	return fail("it was interrupted", "run it again")
}
