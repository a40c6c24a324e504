package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
)

// launch runs a job that has been recorded, and then calls cleanUp.
func (s *Supervisor) launch(ctx context.Context, started event.Event, at loop.Place, cleanUp func()) {
	job := From(started)
	ctx, release := s.register(ctx, job.ID, at)
	s.group.Go(func() {
		defer cleanUp()
		defer release()
		if job.On != "" {
			s.runOnWorker(ctx, job)
		} else {
			s.run(ctx, started, at)
		}
	})
}

// run sees a job to its end in the place that it has.
func (s *Supervisor) run(ctx context.Context, started event.Event, at loop.Place) {
	job := From(started)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s.group.Go(func() { s.enforceLimits(ctx, job.ID, stop) })
	if job.Kind == SubMind {
		s.endOnPanic(ctx, job.ID, func() { s.think(ctx, started, at) })
		return
	}
	// The sandbox's own timeout comes later, so that the job's limit is what is reported.
	p := loop.Start(ctx, s.k, at, started, job.Time()+time.Minute, s.stdinOf(ctx, job))
	s.finish(ctx, job.ID, p)
}

// endOnPanic fails a job whose work panics. Left running, it would be resumed and panic again at every start.
func (s *Supervisor) endOnPanic(ctx context.Context, id string, work func()) {
	panicked := supervise.Catch(func() error {
		work()
		return nil
	})
	if panicked != nil {
		s.k.Report(panicked)
		outcome := loop.Outcome{State: Failed, Text: "It gave no answer: " + panicked.Error() + "."}
		s.k.Report(s.k.Stream.Retry(ctx, func() error { return s.end(id, outcome) }))
	}
}

// Adopt implements loop.Adopter. It lets one of the mind's blocks carry on as a job.
func (s *Supervisor) Adopt(
	ctx context.Context, p *loop.Process, command event.Event, after []event.Event,
) (last int64, err error) {
	asked, err := s.k.Request(command.Cause)
	if err != nil {
		return 0, err
	}
	var stored []event.Event
	err = s.k.Stream.Retry(ctx, func() (err error) {
		stored, err = s.k.Stream.Update(func(next int64) ([]event.Event, error) {
			// It is read again, since some of its text may have been forgotten while it ran.
			if current, err := s.k.Stream.Get(command.Seq); err == nil {
				command.Text = current.Text
			}
			started := event.Event{
				Type: Started, Branch: ID(next), Cause: command.Cause, From: asked.From, Re: []int64{command.Seq},
				Text: command.Text, Data: event.Pack(Spec{Kind: Command, Parent: command.Branch, Block: command.Seq}),
			}
			note := fmt.Sprintf(
				"Still running, now as job %s. Its result will come as an observation; do not wait for it.", ID(next))
			output := loop.OutputOf(command, loop.WithNote(p.Output(), note))
			return append([]event.Event{started, output}, after...), nil
		})
		return err
	})
	if err != nil {
		return 0, err
	}
	id := stored[0].Branch
	ctx, release := s.register(ctx, id, s.mind.Spec.Place)
	s.group.Go(func() {
		defer release()
		s.finish(ctx, id, p)
	})
	return stored[len(stored)-1].Seq, nil
}

// enforceLimits stops a job when its time or its money is used up.
func (s *Supervisor) enforceLimits(ctx context.Context, id string, stop context.CancelCauseFunc) {
	job, _ := s.table.Get(id)
	// Time that passed while mull was stopped is not held against a job that resumes,
	// and it gets at least a moment in which to finish.
	used := job.Active.Sub(cmp.Or(job.Placed, job.Started)) // nor is the wait for a worker
	moment := min(job.Time(), time.Minute)
	deadline := s.k.Clock.Now().Add(max(job.Time()-used, moment))

	s.k.Stream.OnEvents(ctx, func(context.Context) (time.Time, error) {
		if err := overspent(s.table.Lineage(id)); err != nil {
			stop(err)
		} else if !s.k.Clock.Now().Before(deadline) {
			stop(loop.OverLimit(fmt.Sprintf("job %s reached its limit of %s", id, job.Time())))
		}
		return deadline, nil
	}, budget.Spent)
}

// finish ends a command's job when the command does.
func (s *Supervisor) finish(ctx context.Context, id string, p *loop.Process) {
	defer p.StopWith(ctx)()
	outcome := s.withFiles(id, p.Wait())
	s.k.Report(s.k.Stream.Retry(ctx, func() error { return s.end(id, outcome) }))
}

func (s *Supervisor) end(id string, o loop.Outcome) error {
	_, err := s.k.Stream.Update(func(int64) ([]event.Event, error) { return s.endEvents(id, o), nil })
	return err
}

// endInWords says how a job ended, after its name.
func endInWords(state loop.State) string {
	switch state {
	case Done:
		return "has finished"
	case Failed:
		return "has failed"
	case Stopped:
		return "was stopped"
	}
	return "has ended (" + string(state) + ")"
}

// endEvents returns the events that end a job: its end, word to those on a direct
// line, and a short observation for the branch that started it.
func (s *Supervisor) endEvents(id string, o loop.Outcome) []event.Event {
	job, running := s.table.Get(id)
	if !running {
		return nil
	}
	ending := Ending{State: o.State, Worker: job.Worker, Progress: job.Progress}
	events := []event.Event{
		{Type: Ended, Branch: id, Cause: job.Cause, Exit: o.Exit, Text: o.Text, Data: event.Pack(ending)},
	}

	how := string(o.State)
	if o.Exit != nil {
		how += fmt.Sprintf(", exit %d", *o.Exit)
	}
	summary := fmt.Sprintf("Job %s ended: %s.", id, how)
	for _, line := range s.table.Lines() {
		if line.Job != id {
			continue
		}
		words := fmt.Sprintf("Job %s %s, so you are talking to %s again.\n\n%s",
			id, endInWords(o.State), s.k.Config().Name, text.Clip(o.Text, 3000))
		events = append(events, event.Event{
			Type: event.Notice, Branch: id, To: line.Person, Conversation: line.Conversation,
			Cause: job.Cause, Text: strings.TrimSpace(words),
		})
		summary += fmt.Sprintf(" %s had a direct line to it, and has been sent this.", line.Person)
	}
	if job.Waited || (job.Quiet && o.State == Done && o.Text == "") {
		return events
	}

	shownTokens := 800
	if job.Kind == Command && job.Block != 0 && !job.Quiet {
		shownTokens = 3500 // it may be a block that was interrupted while it read a file
	}
	short := text.Clip(o.Text, shownTokens)
	if short != o.Text || job.Kind == SubMind {
		short += fmt.Sprintf("\n[`mull job show %s` has the whole result, and `mull log --branch %[1]s` the work]", id)
	}
	return append(events, event.Event{
		Type: event.Observation, Branch: job.Parent, Cause: job.Cause,
		Origin: origin(id), Re: []int64{job.Seq}, Exit: o.Exit,
		Wake: o.State != Stopped, Text: strings.TrimSpace(summary + "\n" + short),
	})
}

// origin labels the observations that come from a job.
func origin(id string) string { return "job:" + id }

// Stop ends a job and its descendants. One that has ended is left as it is.
func (s *Supervisor) Stop(id string) error {
	if job := s.liveJob(id); job != nil {
		job.stop(loop.ErrStopped)
		return nil
	}
	var errs []error
	for _, job := range s.table.Running() {
		if job.Parent == id {
			errs = append(errs, s.Stop(job.ID))
		}
	}
	errs = append(errs, s.end(id, loop.Outcome{State: Stopped, Text: loop.StoppedNote}))
	return errors.Join(errs...)
}

// StopFor ends the jobs that a person asked for, or for the owner all. It reports whether there were any.
func (s *Supervisor) StopFor(person string) (stopped bool, err error) {
	var errs []error
	for _, job := range s.table.Running() {
		if person == event.Owner || job.For == person {
			stopped = true
			errs = append(errs, s.Stop(job.ID))
		}
	}
	return stopped, errors.Join(errs...)
}

// starting makes this process the daemon, whose jobs last until ctx ends. It deals with
// what the last process left before the mind's first turn, so that the turn sees the result.
func (s *Supervisor) starting(ctx context.Context) {
	s.k.Report(s.dropInputs())
	s.mu.Lock()
	s.daemon = ctx
	s.mu.Unlock()

	inherited := s.k.Stream.Last()
	takeOver := func() error { return s.takeOver(ctx, inherited) }
	if err := takeOver(); errors.Is(err, stream.ErrDisk) {
		// A full disk must not keep the daemon from starting.
		s.group.Go(func() { s.k.Report(s.k.Stream.Retry(ctx, takeOver)) })
	} else {
		s.k.Report(err)
	}
}

// takeOver resumes or ends the jobs that began up to the event inherited. It runs no command again.
func (s *Supervisor) takeOver(ctx context.Context, inherited int64) error {
	for _, seq := range s.table.blocks() {
		if seq > inherited {
			break
		}
		if err := loop.CloseInterrupted(s.k, seq); err != nil {
			return err
		}
	}
	var errs []error
	for _, job := range s.table.Running() {
		if job.Seq <= inherited && s.liveJob(job.ID) == nil {
			errs = append(errs, s.resume(ctx, job))
		}
	}
	return errors.Join(errs...)
}

func (s *Supervisor) resume(ctx context.Context, job Job) error {
	if job.Worker != "" {
		return s.end(job.ID, loop.Outcome{State: Unknown, Text: loop.UnknownNote + " " + goneWithKernel})
	}
	if job.Kind != SubMind && !job.Waiting() {
		return s.end(job.ID, loop.Outcome{State: Unknown, Text: loop.UnknownNote})
	}
	ctx, at, orphaned := s.inherit(ctx, job.Spec)
	if job.Waited || orphaned != nil {
		return s.end(job.ID, loop.Outcome{State: Stopped, Text: "Whatever waited for it was interrupted."})
	}
	started, err := s.k.Stream.Get(job.Seq)
	if err != nil {
		return err
	}
	s.launch(ctx, started, at, func() {})
	return nil
}
