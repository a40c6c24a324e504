package setup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/reply"
)

const testMessage = "This is a test of your setup. Run `whoami` in a bash block, and then tell me what it printed."

// rehearsal is how a model did in two turns.
type rehearsal struct {
	// lapse is how it broke the reply form, or "".
	lapse string
	// triedNative is set if it made a native tool call in its first turn.
	triedNative bool
}

// rehearse asks the model for a block, shows it an output, and asks for the answer. Nothing is run.
func (w *interview) rehearse(ctx context.Context, meter model.Meter) (r rehearsal, err error) {
	m, err := w.parsedModel()
	if err != nil {
		return r, err
	}
	key := func(string) string { return w.key }
	router := model.NewRouter([]config.Model{m}, key, w.opts.Dial, clock.System{})
	ask := func(messages ...model.Message) (model.Reply, error) {
		return router.Complete(ctx, m.Roles[0], model.Request{
			Thinker: "init", Session: "mull-init", Bash: true, Messages: messages, Stop: reply.Runaway,
		}, meter)
	}
	user := func(parts ...model.Part) model.Message { return model.Message{Role: model.User, Parts: parts} }
	rules := model.Message{Role: model.System, Parts: []model.Part{{Text: w.instructions, Cache: true}}}
	life := quote.Wrap("life", model.Padding(text.Tokens(w.instructions), inputRoom(m.ContextTokens)))
	message := quote.Wrap("message", testMessage, "id", "1", "from", "owner", "role", "owner")
	asked := model.Part{Text: life + "\n" + message + "\n", Cache: true}
	now := model.Part{Text: fmt.Sprintf("<now open=\"1\" time=%q>\n</now>", time.Now().Format("Mon 2006-01-02 15:04 MST"))}

	written, err := ask(rules, user(asked, now))
	failure, _ := errors.AsType[*model.Error](err)
	r.triedNative = len(written.Calls) > 0 || failure != nil && failure.Kind == model.NativeCall
	if err != nil {
		return r, err
	}
	first := reply.Parse(written.Text, written.Calls)
	if first.Block == "" {
		r.lapse = "it wrote no block when asked for one"
		first = reply.Reply{Block: "whoami"} // the second call still tests the cache
	}

	block := &model.Block{ID: "b00000002", Command: first.Block}
	turn := model.Part{Text: reply.Format(first), Block: block}
	first.Block = ""
	block.Prose = reply.Format(first)
	output := model.Part{Text: quote.Wrap("output", "agent", "id", "3", "exit", "0") + "\n", OutputOf: block.ID}
	written, err = ask(rules, user(asked), model.Message{Role: model.Assistant, Parts: []model.Part{turn}}, user(output, now))
	if err == nil && r.lapse == "" && len(reply.Parse(written.Text, written.Calls).Says) == 0 {
		r.lapse = "it did not put its answer in a <say>"
	}
	return r, err
}
