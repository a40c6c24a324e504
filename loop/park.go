package loop

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
)

// When the model's replies keep being filtered, cut off or empty, the mind narrows its turns
// until the one thing at fault stands alone. It then parks that, and goes on with the rest.

// scope is how much of the prompt a turn keeps.
type scope int

const (
	everything scope = iota
	// oneMessage lists the oldest open message, and hides the others.
	oneMessage
	// bareMessage leaves out the past as well.
	bareMessage
)

const (
	// narrowAfter is the unusable reply in a row at which the mind changes its prompt.
	narrowAfter = 2
	// giveUpAfter is the one at which it gives up a piece of work.
	giveUpAfter = 3
)

// narrow applies the scope of a retry to a request, and reports whether that changed it.
func (m *Mind) narrow(r *Request) bool {
	scope := m.branch.retry.scope
	if scope == everything || len(r.Open) == 0 {
		m.branch.retry.scope = everything
		return false
	}
	others := r.Open[1:]
	r.Open, r.Ignored = r.Open[:1], nil
	r.Continues, r.Idle = false, false
	r.Reshape = func(p prompt.Prompt) prompt.Prompt {
		if scope == bareMessage {
			return p.Bare()
		}
		return p.Hiding(others)
	}
	return true
}

// isolate takes the next step after an unusable reply. It reports false if there is none,
// because it is too early to tell, or because the model fails whatever it is asked.
func (m *Mind) isolate(ctx context.Context, turn Result, cause error) (stepped bool, err error) {
	state, open := &m.branch.retry, turn.Prompt.Open
	enough := giveUpAfter
	if len(open) > 0 {
		enough = narrowAfter
	}
	switch {
	case state.unusable < enough && !IsHopeless(cause):
		return false, nil
	case len(open) > 1:
		state.scope = oneMessage
	case len(open) == 1 && state.scope != bareMessage:
		state.scope = bareMessage
	case !m.canAnswerAtAll(ctx, turn, cause):
		state.scope = everything
		state.unusable = 0
		return false, nil
	case len(open) == 1:
		*state = retry{}
		return true, m.branch.setAside(open[0].Seq,
			"I could not answer this, since "+whyUnusable(cause)+". I have set it aside; please put it another way.")
	default:
		*state = retry{}
		return true, m.giveUpWork(ctx, turn, cause)
	}
	state.pause = pause{}
	return true, nil
}

// canAnswerAtAll asks the model for one word. That is cut off for any model that thinks first, and so
// says nothing about a cut reply. It need not: each message then costs a few tries, and gets its reason.
func (m *Mind) canAnswerAtAll(ctx context.Context, turn Result, cause error) bool {
	if model.FailureOf(cause) == model.Cut {
		return true
	}
	err := m.branch.probe(ctx, turn, nil)
	return err == nil || model.FailureOf(err) == model.Cut
}

// giveUpWork ends the run of work that the model cannot go on with, and tells whoever asked for it.
func (m *Mind) giveUpWork(ctx context.Context, turn Result, cause error) error {
	m.seen, m.redo = turn.Prompt.Seen, ""
	m.tookTurnFor(turn.Cause)
	m.startRest()
	if output := turn.Prompt.LastOutput(); output != 0 && model.FailureOf(cause) == model.Declined {
		if err := m.branch.setAside(output, ""); err != nil {
			return err
		}
	}
	asked, err := m.k.Request(turn.Cause)
	if err != nil || asked.From == "" {
		return err
	}
	notice := m.k.Inbox.Notice(asked.From, "I had to stop working on this, since "+whyUnusable(cause)+".")
	notice.Conversation = cmp.Or(asked.Conversation, notice.Conversation)
	notice.Re, notice.Cause = []int64{asked.Seq}, turn.Cause
	notice.Key = fmt.Sprintf("gave-up:%d:%s", asked.Seq, m.k.Clock.Now().Format(time.DateOnly))
	_, _, err = m.k.Index.Once(ctx, notice)
	return err
}

// whyUnusable puts a failure into words for whoever was waiting.
func whyUnusable(cause error) string {
	switch model.FailureOf(cause) {
	case model.Cut:
		return "my replies keep running past the length that my model allows"
	case model.Empty:
		return "my model keeps giving an empty reply"
	case model.NativeCall:
		return "my model keeps trying a tool that it does not have"
	default:
		return "my model declines to reply (" + text.Line(cause.Error(), 200) + ")"
	}
}
