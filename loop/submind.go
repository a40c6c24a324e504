package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/memory/life"
)

// waitedFailures is how many failures in a row end a job that someone waits for.
const waitedFailures = 4

// think takes a sub-mind's turns until it answers or is ended. If the daemon
// stops first, the job stays running in the stream, and resumes.
func (l *Loop) think(ctx context.Context, started event.Event, at place) {
	job := jobs.From(started)
	b := l.jobBranch(started, at)
	err := b.pursue(ctx, job)
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	o := outcome{state: jobs.Failed}
	switch {
	case err == nil, errors.Is(err, context.Canceled) && !job.Waited:
		return
	case errors.Is(err, errStopped), errors.Is(err, context.Canceled):
		o = outcome{state: jobs.Stopped, text: stoppedNote}
	default:
		o.text = "It gave no answer: " + err.Error() + "."
	}
	l.Stream.Report(l.Stream.Retry(ctx, func() error { return l.endJob(job.ID, o) }))
}

func (l *Loop) jobBranch(started event.Event, at place) *branch {
	job := jobs.From(started)
	b := &branch{Loop: l, name: job.ID, thinker: l.JobThinker, role: cmp.Or(job.Role, "job"), spec: job.Spec, place: at}
	past := &jobPast{started: started, place: life.Place{Left: job.Seq - 1, Closed: job.Seq - 1}}
	b.builder = &prompt.Builder{Source: &l.Source, Branch: job.ID, Past: past}
	b.instructions = func() string { return l.JobInstructions(at.dir) }
	if job.Fork != nil {
		past.place = life.Place{Left: job.Fork.Left, Closed: job.Fork.Left, LeftAt: job.Fork.LeftAt}
		past.life = l.Life
		b.role, b.instructions = cmp.Or(job.Role, event.Mind), l.Instructions
		past.rules = "From here on you are not the mind but a fork of it, under these rules.\n\n" + l.JobInstructions(at.dir) + "\n\n"
		b.builder.Fork, b.builder.Preface = job.Seq, past.rules
		b.builder.Inherit(l.mind.builder)
	}
	return b
}

// pursue returns nil once the job has ended with its answer.
func (b *branch) pursue(ctx context.Context, job jobs.Job) error {
	var failures, malformed int // in a row
	for ctx.Err() == nil {
		now, running := b.Jobs.Get(job.ID)
		if !running {
			return nil
		}
		if now.Turns >= job.MaxTurns {
			return jobs.OverLimit("it reached its limit of " + text.Count(job.MaxTurns, "turn"))
		}
		a := attempt{began: b.Stream.Last(), cause: job.Cause}
		err := b.attempt(ctx, &a, b.openFor(job.ID))
		if refusal, ok := errors.AsType[*budget.Refusal](err); ok && !job.ByHand {
			b.sitOut(ctx, refusal)
			continue
		}
		if err != nil {
			failures++
			if err := b.bear(ctx, a, err, failures); err != nil {
				return err
			}
			continue
		}
		failures = 0
		if a.faulted {
			malformed++
		} else {
			malformed = 0
		}
		switch {
		case a.stuck:
			return errors.New("it kept running the same command with the same result")
		case a.command.Seq != 0, a.reply.Thought == "", a.faulted && malformed < maxIdle: // no answer yet
		default:
			if err := b.Stream.Retry(ctx, func() error { return b.answer(a) }); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// answer ends the job with its reply, unless it has since been told something that it must read first.
func (b *branch) answer(a attempt) error {
	_, err := b.Stream.Update(func(int64) (events []event.Event, _ error) {
		if job, _ := b.Jobs.Get(b.name); job.Heard > a.prompt.Seen {
			return nil, nil
		}
		// Those on a direct line get the answer with the job's end.
		for _, m := range b.openFor(b.name) {
			if b.lineOf(m.From, m.Conversation) == b.name {
				events = append(events, event.Event{Type: event.Pass, Branch: b.name, Cause: a.cause, To: m.From, Conversation: m.Conversation, Re: []int64{m.Seq}})
			}
		}
		return append(events, b.ending(b.name, outcome{state: jobs.Done, text: a.reply.Thought})...), nil
	})
	return err
}

// sitOut waits until the budget may have changed its mind. That is no failure of the job's.
func (b *branch) sitOut(ctx context.Context, refusal *budget.Refusal) {
	lifted, stop := b.Stream.Watch(budget.Lifts()...)
	defer stop()
	wait := time.Minute
	if !refusal.Until.IsZero() {
		wait = min(wait, max(refusal.Until.Sub(b.clock().Now()), firstRetry))
	}
	clock.Wait(ctx, b.clock(), wait, lifted)
}

// bear waits out a failed turn of a job, or returns why the job cannot go on.
func (b *branch) bear(ctx context.Context, a attempt, cause error, failures int) error {
	_, refused := errors.AsType[*budget.Refusal](cause)
	_, limited := errors.AsType[jobs.OverLimit](cause)
	if refused || limited || ctx.Err() != nil {
		return cause
	}
	wait, mended := b.mend(ctx, a, cause, failures)
	if mended {
		return nil
	}
	if b.spec.Waited && (failures >= waitedFailures || needsOwner(cause)) {
		return cause
	}
	clock.Wait(ctx, b.clock(), wait, nil)
	return nil
}

// jobPast lets a long job's old events leave its prompt. They are not
// summarised: the goal stays, and the log has the rest.
type jobPast struct {
	started event.Event
	place   life.Place
	life    *life.Life // the mind's, for a fork
	rules   string     // which a fork has in place of instructions of its own
}

func (p *jobPast) Place() life.Place { return p.place }

func (p *jobPast) Close(last int64) error {
	p.place.Closed = last
	return nil
}

func (p *jobPast) Leave() error {
	p.place.Left = p.place.Closed
	return nil
}

func (p *jobPast) Prompt(tokens int, zone *time.Location) (string, error) {
	switch {
	case p.place.Left >= p.started.Seq:
		return p.rules + quote.Wrap("message", text.Clip(p.started.Text, tokens), "id", quote.IDs(p.started.Seq), "from", p.started.Actor) +
			fmt.Sprintf("\n<life>That is your goal. Your work on it up to event %d has left the prompt; `mull log --branch %s` shows it.</life>",
				p.place.Left, p.started.Branch), nil
	case p.life != nil:
		return p.life.Prompt(tokens, zone)
	}
	return "<life>You began with the message below, which is your goal.</life>", nil
}
