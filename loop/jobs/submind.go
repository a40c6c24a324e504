package jobs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/sandbox"
)

const (
	// thinker names the calls of sub-minds in the ledger, and is their usual role.
	thinker = "job"
	// waitedFailures is how many failures in a row end a job that someone waits for.
	waitedFailures = 4
	// budgetPoll is how often a job asks again for money that it was refused.
	budgetPoll = time.Minute
)

// think takes a sub-mind's turns until it answers or is ended. If the daemon
// stops first, the job stays running in the stream, and resumes at the next start.
func (s *Supervisor) think(ctx context.Context, started event.Event, at loop.Place) {
	job := From(started)
	past, err := s.pastOf(ctx, started)
	if err == nil {
		err = s.takeTurns(ctx, job, s.branchOf(job, past, at), past)
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	var outcome loop.Outcome
	switch {
	case err == nil, errors.Is(err, context.Canceled) && !job.Waited:
		return
	case errors.Is(err, loop.ErrStopped), errors.Is(err, context.Canceled):
		outcome = loop.Outcome{State: Stopped, Text: loop.StoppedNote}
	case errors.Is(err, sandbox.ErrLost):
		outcome = loop.Outcome{State: Unknown, Text: loop.UnknownNote}
	default:
		outcome = loop.Outcome{State: Failed, Text: "It gave no answer: " + err.Error() + "."}
	}
	outcome = s.withFiles(job.ID, outcome)
	s.k.Report(s.k.Stream.Retry(ctx, func() error { return s.end(job.ID, outcome) }))
}

// branchOf returns the branch that a sub-mind takes its turns on.
func (s *Supervisor) branchOf(job Job, past *past, at loop.Place) *loop.Branch {
	mind := s.mind.Spec
	rules := func() string { return s.opts.Instructions(cmp.Or(at.Dir, mind.Place.Box.Info().Desk)) }
	spec := loop.Spec{
		Name: job.ID, Thinker: thinker, Role: job.ModelRole(), Effort: job.Effort, Instructions: rules,
		Speaker: mind.Speaker, Place: at, ByHand: job.ByHand, Limit: s.table.limit(job.ID),
	}
	options := prompt.Options{Branch: job.ID, Past: past}

	if job.Fork != nil {
		// A fork keeps the mind's instructions and events, so that it shares the mind's cached prefix.
		spec.Instructions = mind.Instructions
		past.life = mind.Life
		past.rules = "From here on you are not the mind but a fork of it, under these rules.\n\n" + rules() + "\n\n"
		options.Fork, options.Preface, options.Parent = job.Seq, past.rules, mind.Builder
	}
	spec.Builder = prompt.NewBuilder(s.k, options)
	s.onErasure(job.ID, spec.Builder.Reset)
	return s.mind.Fork(spec)
}

// takeTurns returns nil once the job has ended with its answer.
func (s *Supervisor) takeTurns(ctx context.Context, job Job, branch *loop.Branch, past *past) error {
	lifted, stop := s.k.Stream.Watch(budget.Lifts()...)
	defer stop()
	malformed := 0 // replies in a row
	for ctx.Err() == nil {
		if wait := branch.RetryIn(); wait > 0 {
			branch.Wait(ctx, min(wait, budgetPoll), lifted)
			continue
		}
		now, running := s.table.Get(job.ID)
		if !running {
			return nil
		}
		if now.Turns >= job.MaxTurns {
			return loop.OverLimit("it reached its limit of " + text.Count(job.MaxTurns, "turn"))
		}

		if err := s.summarise(ctx, job, branch, past); err != nil {
			return err
		}
		turn, err := branch.Turn(ctx, loop.Request{Open: s.table.openFor(job.ID), Cause: job.Cause})
		if err != nil {
			if !mayRetry(ctx, job, branch, turn, err) {
				return err
			}
			continue
		}
		if turn.Stuck {
			return errors.New("it kept running the same command with the same result")
		}
		malformed++
		if !turn.Malformed {
			malformed = 0
		}
		// The answer is a reply with words and no block.
		deservesAnotherTry := turn.Malformed && malformed < loop.MaxIdle
		if turn.Command.Seq != 0 || turn.Reply.Thought == "" || deservesAnotherTry {
			continue
		}
		outcome := s.withFiles(job.ID, loop.Outcome{State: Done, Text: turn.Reply.Thought})
		if err := s.k.Stream.Retry(ctx, func() error { return s.answer(job.ID, turn, outcome) }); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// mayRetry takes note of a job's turn that did not happen, and reports whether the job goes on.
// A job that someone waits for gives up sooner than one that works in the background.
func mayRetry(ctx context.Context, job Job, branch *loop.Branch, turn loop.Result, cause error) bool {
	_, refused := errors.AsType[*budget.Refusal](cause)
	_, overLimit := errors.AsType[loop.OverLimit](cause)
	if overLimit || ctx.Err() != nil || (refused && job.ByHand) {
		return false
	}
	failures := branch.Failed(ctx, turn, cause)
	mended := branch.RetryIn() == 0
	if model.IsUnusable(cause) && !mended {
		return failures < waitedFailures && !loop.IsHopeless(cause) // each is paid for, and waiting mends none
	}
	if mended || refused || !job.Waited {
		return true
	}
	return failures < waitedFailures && !loop.NeedsOwner(cause)
}

// answer ends the job with its reply, unless it has since been told something that it must read first.
func (s *Supervisor) answer(id string, turn loop.Result, outcome loop.Outcome) error {
	_, err := s.k.Stream.Update(func(int64) (events []event.Event, _ error) {
		if job, _ := s.table.Get(id); job.Heard > turn.Prompt.Seen {
			return nil, nil
		}
		// Those on a direct line get the answer with the job's end, so their messages are closed.
		for _, m := range s.table.openFor(id) {
			if s.table.lineOf(m.From, m.Conversation) == id {
				events = append(events, event.Event{
					Type: event.Pass, Branch: id, Cause: turn.Cause, To: m.From,
					Conversation: m.Conversation, Re: []int64{m.Seq},
				})
			}
		}
		return append(events, s.endEvents(id, outcome)...), nil
	})
	return err
}
