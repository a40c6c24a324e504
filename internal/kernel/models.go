package kernel

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/reply"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/thinkers"
)

// transcribeTimeout is short because the sender's later messages wait for it.
const transcribeTimeout = 45 * time.Second

// ConfigError is a config that loads, but that the mind cannot run on.
type ConfigError struct{ error }

// check reports why the mind could not think under these settings.
func (k *Kernel) check(s *settings) error {
	if err := s.models.Check(); err != nil {
		return err
	}
	need := text.Tokens(k.instructions()) + prompt.MinRoom
	if have := s.config.Loop.PromptTokens; have < need {
		return ConfigError{fmt.Errorf("loop.prompt_tokens is %d, but the instructions and a little history need %d; raise it", have, need)}
	}
	if limits := s.models.Limits(event.Mind); limits.Input() < need {
		return ConfigError{fmt.Errorf("the mind's model has a window of %d tokens, but needs %d for its instructions, a little history and %d of output; "+
			"use a larger model, or correct context_tokens", limits.Context, need*10/9+limits.MaxOutput+1, limits.MaxOutput)}
	}
	return nil
}

func (k *Kernel) inputWindow(role string) int { return k.Models().Limits(role).Input() }

// Ask makes one model call outside the loop, under the budget and with bounded
// retries, and returns the reply without its reasoning.
func (k *Kernel) Ask(ctx context.Context, role string, charge budget.Charge, instructions string, input ...model.Part) (string, error) {
	req := model.Request{Thinker: charge.Thinker, Session: k.Loop.Session + "-" + charge.Thinker}
	if instructions != "" {
		req.Messages = append(req.Messages, model.Message{Role: model.System, Parts: []model.Part{{Text: instructions}}})
	}
	req.Messages = append(req.Messages, model.Message{Role: model.User, Parts: input})
	written, err := k.Models().Retry(ctx, role, req, k.Budget.For(charge))
	return reply.Strip(written.Text), err
}

// charge says whom a caller's model call is for. It goes under the name given, unless a thinker makes it.
func (k *Kernel) charge(by Caller, name string) (budget.Charge, error) {
	if thinker, _ := thinkers.Calling(by.Branch); thinker != "" {
		if err := k.Thinkers.MaySpend(thinker); err != nil {
			return budget.Charge{}, err
		}
		name = thinker
	}
	job, _ := k.Loop.Jobs.Get(by.Branch)
	return budget.Charge{Thinker: name, Branch: by.Branch, Cause: by.Cause, ByHand: by.Owner || job.ByHand}, nil
}

// Complete makes one model call for a caller, under the budget.
func (k *Kernel) Complete(ctx context.Context, by Caller, role, instructions string, input []model.Part) (string, error) {
	charge, err := k.charge(by, "llm")
	if err != nil {
		return "", err
	}
	tokens := text.Tokens(instructions)
	for i := range input {
		if input[i].Image != nil && !k.Models().Limits(role).Vision {
			return "", fmt.Errorf("the model for the role %q cannot see images; name another with --role", role)
		}
		input[i].Text = k.Scrub(input[i].Text)
		tokens += text.Tokens(input[i].Text)
	}
	if most := k.inputWindow(role); tokens > most {
		return "", fmt.Errorf("the input is about %d tokens, and this model takes %d; send it in parts", tokens, most)
	}
	return k.Ask(ctx, role, charge, k.Scrub(instructions), input...)
}

func (k *Kernel) delegateMeter(r *http.Request) (model.Meter, error) {
	charge, err := k.charge(k.Agent(gate.Token(r)), model.Delegate)
	if err != nil {
		return nil, err
	}
	return k.Budget.For(charge), nil
}

func (k *Kernel) transcribe(ctx context.Context, name string, audio []byte, seconds int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, transcribeTimeout)
	defer cancel()
	meter := k.Budget.For(budget.Charge{Thinker: model.Transcribe, Branch: bridges.Branch, Cause: event.Upkeep, Answering: true})
	return k.Models().Transcribe(ctx, model.Audio{Name: name, Data: audio, Seconds: seconds}, meter)
}
