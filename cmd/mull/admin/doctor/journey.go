package doctor

import (
	"bytes"
	"cmp"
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
	"github.com/mull-agent/mull/thinkers"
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

// Journey sends a message to a scratch agent that has h's instructions, model and sandbox
// settings, and follows it through the model and a block to the answer. It also says
// whether the model follows the reply form, and whether it caches.
func Journey(ctx context.Context, h *app.Home, found Sink) {
	const sound = "the agent has a model, its key and room for its prompt"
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
	starts := "it starts: " + app.SandboxStatus{Kind: info.Kind, Image: info.Image, Running: true}.InWords()
	if !found.verdict("sandbox", err, "start Docker, or change [sandbox] in config.toml", starts) {
		return
	}
	tokens, err := prepare(ctx, h, scratch)
	usd := model.Typical(h.Config().Models, tokens+messageTokens, replyTokens)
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
	var t trip
	found(t.follow(ctx, scratch.Kernel, seq))
	t.judgeModel(found)
}

// prepare gives the scratch agent h's instructions, and a prompt long enough to be cached. It returns its size.
func prepare(ctx context.Context, h, scratch *app.Home) (tokens int, err error) {
	for _, file := range []string{thinkers.Persona, thinkers.MindPrompt} {
		inForce, _ := h.Thinkers.Library.File(file) // status warns of a newer version that is broken
		if err := scratch.Mind.Write(file, bytes.NewReader(inForce.Source), 0o644); err != nil {
			return 0, err
		}
	}
	scratch.Reloader.Refresh(ctx)
	p, err := scratch.Loop.Prompt(ctx)
	if err != nil {
		return 0, err
	}
	tokens = text.Tokens(p.System())
	padding := model.Padding(tokens, scratch.Loop.PromptTokens())
	if padding != "" {
		err = scratch.Stream.Record(event.Event{Type: event.Observation, Origin: "doctor", Text: padding})
	}
	return tokens + text.Tokens(padding), err
}

// trip is what the journey has shown of the model.
type trip struct {
	// bills are those of the calls that the provider served.
	bills []budget.Entry
	// ran and answered are set once the model has written a block, and a say after it.
	ran, answered bool
	// correction is the first thing that the model had to be told about its form.
	correction string
	// strayed is set if the journey failed for want of a block or an answer.
	strayed bool
}

// judgeModel reports on the reply form and the cache, as far as the journey got.
func (t *trip) judgeModel(found Sink) {
	const remedy = `try a stronger model, or tools = "native" under its [[model]]`
	if len(t.bills) == 0 {
		return
	}
	name := t.bills[0].Model
	switch {
	case t.answered && t.correction == "":
		found.say("form", OK, "%s follows the reply format that mull asks for", name)
	case t.answered:
		found(Finding{"form", Warning, name + " follows the reply format once corrected: " + t.correction, remedy})
	case t.strayed || t.correction != "":
		found(Finding{"form", Warning, name + " did not follow the reply format that mull asks for", remedy})
	}
	if len(t.bills) < 2 {
		return
	}
	second := t.bills[1]
	words, costly := model.CacheUse(second.Bill)
	finding := Finding{Check: "cache", State: OK, Text: second.Model + ": " + words}
	switch {
	case !costly:
	case second.ShouldCache || second.Estimated:
		finding.State, finding.Remedy = Warning, "see Caching in docs/models.md"
	default:
		finding.State = Warning
		finding.Text += ". You need do nothing now; `mull usage` will show how much is cached in real use"
	}
	found(finding)
}

// follow reads the scratch stream from the message on, until the journey has passed or failed.
func (t *trip) follow(ctx context.Context, scratch *kernel.Kernel, message int64) Finding {
	fail := func(why, remedy string) Finding { return Finding{"journey", Failed, why, remedy} }
	const weakModel = "try a stronger model; `mull prompt` shows what it is sent"
	const badModel = "check [[model]] in config.toml, its key, and the provider's status"
	var failures []string
	var calls int
	var usd float64
	stray := func(why string) Finding {
		t.strayed = true
		return fail(why, weakModel)
	}
	for e, err := range scratch.Stream.Follow(ctx, message) {
		switch {
		case err != nil:
			return fail(err.Error(), "run it again")
		case e.Type == budget.Spent:
			calls++
			bill := event.Unpack[budget.Entry](e.Data)
			usd += bill.USD
			if bill.Input > 0 {
				t.bills = append(t.bills, bill)
			}
			if calls >= mostCalls && !t.ran {
				return stray("the model did not run a block when asked to")
			}
		case e.Type == event.Error && e.To != "":
			t.correction = cmp.Or(t.correction, text.Line(e.Text, 200))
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
			t.ran = true
		case e.Type == event.Say && t.ran:
			t.answered = true
			words := fmt.Sprintf("a message went in, the model ran a command, and the answer came back: %s, $%.4f",
				text.Count(calls, "call"), usd)
			return Finding{Check: "journey", State: OK, Text: words}
		case calls >= mostCalls && slices.Contains([]string{event.Command, event.Thought}, e.Type):
			return stray("the model did not answer after its block")
		}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.strayed = len(failures) == 0
		return fail(fmt.Sprintf("no answer came in %s, after %s", journeyTime, text.Count(calls, "call")),
			"check the provider's status, or "+weakModel)
	}
	return fail("it was interrupted", "run it again")
}
