package kernel

import (
	"context"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model"
)

// CacheKey tells this home's cached prompts from every other's, at the provider.
func (k *Kernel) CacheKey() string { return "mull-" + k.Home.ID() }

// Window is how many tokens the model of a role can be sent.
func (k *Kernel) Window(role string) int { return k.Models().Limits(role).Input() }

// Charge says who pays for a model call that a caller asks for. The call is
// listed under name, unless a part knows better.
func (k *Kernel) Charge(by Caller, name string) (budget.Charge, error) {
	charge := budget.Charge{Thinker: name, Branch: by.Branch, Cause: by.Cause, ByHand: by.Owner}
	err := k.Parts.charge(by, &charge)
	return charge, err
}

// Ask makes one model call outside any turn, under the budget and with bounded
// retries. It returns the reply without its reasoning.
func (k *Kernel) Ask(
	ctx context.Context, role string, charge budget.Charge, instructions string, input ...model.Part,
) (string, error) {
	req := model.Request{Thinker: charge.Thinker, Session: k.CacheKey() + "-" + charge.Thinker}
	if instructions != "" {
		req.Messages = append(req.Messages, model.Message{
			Role: model.System, Parts: []model.Part{{Text: instructions}},
		})
	}
	req.Messages = append(req.Messages, model.Message{Role: model.User, Parts: input})
	written, err := k.Models().Retry(ctx, role, req, k.Budget.For(charge))
	return k.stripReasoning(written.Text), err
}

// transcribeTimeout is short because the sender's later messages wait for it.
const transcribeTimeout = 45 * time.Second

// Door returns where messages to this home are stored. deskPath is where blocks see the desk.
func (k *Kernel) Door(deskPath string) inbox.Door {
	return inbox.Door{
		Inbox: k.Inbox,
		Files: inbox.Files{Stream: k.Stream, Desk: k.Desk, DeskPath: deskPath, Transcribe: k.transcribe},
	}
}

func (k *Kernel) transcribe(ctx context.Context, name string, audio []byte, seconds int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, transcribeTimeout)
	defer cancel()
	charge := budget.Charge{Thinker: model.Transcribe, Branch: inbox.Branch, Cause: event.Upkeep, Answering: true}
	return k.Models().Transcribe(ctx, model.Audio{Name: name, Data: audio, Seconds: seconds}, k.Budget.For(charge))
}
