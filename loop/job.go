package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/prompt"
)

// The limits of a job that names none. Its money is a share of the daily cap, but
// at least that of a few full calls, since one whose worst case does not fit is not made.
const (
	defaultTurns = 50
	defaultTime  = time.Hour
	defaultShare = 0.25
	leastCalls   = 3
)

// JobRequest asks for a job.
type JobRequest struct {
	jobs.Spec
	// Text is the command or the goal.
	Text  string
	Actor string
	Cause event.Cause
	// FromMind makes a sub-mind begin from the mind's prompt.
	FromMind bool
	// Dir is a host folder for the job to work in. Only the owner may name one.
	Dir string
	// With are stored together with the job's start, or not at all.
	With []event.Event
}

// outcome is how a command or a job went. exit is nil if there is none, or it is not known.
type outcome struct {
	state jobs.State
	exit  *int
	text  string
}

// StartJob starts a job. One that is Waited ends with ctx; any other outlives it.
func (l *Loop) StartJob(ctx context.Context, r JobRequest) (jobs.Job, error) {
	life, at, err := l.under(ctx, r.Spec)
	if err != nil {
		return jobs.Job{}, err
	}
	started, err := l.jobEvent(ctx, r)
	if err != nil {
		return jobs.Job{}, err
	}
	stored, err := l.Stream.Update(func(next int64) ([]event.Event, error) {
		started.Branch = jobs.ID(next)
		return append([]event.Event{started}, r.With...), l.Jobs.Admit(r.Parent)
	})
	if err != nil {
		return jobs.Job{}, err
	}
	job, done := jobs.From(stored[0]), func() {}
	if r.Dir != "" {
		at.box, at.dir, done = l.Workspace(r.Dir)
	}
	if r.Waited {
		var stop context.CancelCauseFunc
		life, stop = context.WithCancelCause(life)
		context.AfterFunc(ctx, func() { stop(errStopped) })
	}
	l.launch(life, stored[0], at, done)
	return job, nil
}

// under returns the context and the place that a job takes from its parent, so
// that it ends when the parent does.
func (l *Loop) under(caller context.Context, spec jobs.Spec) (context.Context, place, error) {
	if parent := l.work.get(spec.Parent); parent != nil && spec.Parent != event.Mind {
		return parent.ctx, parent.place, nil
	}
	switch life := l.work.daemon(); {
	case spec.Parent != event.Mind:
		return nil, place{}, fmt.Errorf("%w: %s, which asked for it, is not a running job", jobs.ErrRefused, spec.Parent)
	case life != nil:
		return life, place{box: l.Sandbox}, nil
	case spec.Waited:
		return context.WithoutCancel(caller), place{box: l.Sandbox}, nil
	}
	return nil, place{}, errors.New("mull is not running; start it with `mull run`, or use `mull do`, which needs no daemon")
}

// jobEvent completes a request from the defaults and the parent.
func (l *Loop) jobEvent(ctx context.Context, r JobRequest) (event.Event, error) {
	asked, err := l.Asker(r.Cause)
	if err != nil {
		return event.Event{}, err
	}
	if r.Actor == event.Owner {
		asked.From = event.Owner
	}
	if parent, nested := l.Jobs.Get(r.Parent); nested {
		r.ByHand, asked.From = parent.ByHand, parent.For
	} else {
		fullCall := model.Typical(l.Config().Models, l.PromptTokens(), l.Models().Limits(event.Mind).MaxOutput)
		r.MaxUSD = cmp.Or(r.MaxUSD, max(l.Budget.Today().Cap*defaultShare, leastCalls*fullCall))
	}
	r.MaxSeconds = cmp.Or(r.MaxSeconds, defaultTime.Seconds())
	if r.Kind == jobs.SubMind {
		r.MaxTurns = cmp.Or(r.MaxTurns, defaultTurns)
	}
	if r.FromMind {
		open, _ := l.open()
		if _, err := l.mind.build(ctx, open); err != nil { // which settles the prefix to begin from
			return event.Event{}, err
		}
		r.Fork = new(l.Life.Place())
	}
	return event.Event{Type: jobs.Started, Actor: r.Actor, From: asked.From, Cause: r.Cause, Text: r.Text, Data: event.Pack(r.Spec)}, nil
}

// launch runs a job that has been recorded, and then calls done.
func (l *Loop) launch(ctx context.Context, started event.Event, at place, done func()) {
	job := jobs.From(started)
	ctx, release := l.work.begin(ctx, job.ID, job.Cause, at)
	l.work.group.Go(func() {
		defer done()
		defer release()
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		l.work.group.Go(func() { l.enforce(ctx, job.ID, stop) })
		if job.Kind == jobs.SubMind {
			l.think(ctx, started, at)
			return
		}
		p := l.start(ctx, at, started, job.Time()+time.Minute, l.stdinOf(ctx, job))
		l.finish(ctx, job.ID, p)
	})
}

// enforce stops a job when its time or its money is used up.
func (l *Loop) enforce(ctx context.Context, id string, stop context.CancelCauseFunc) {
	job, _ := l.Jobs.Get(id)
	// Time that passed while mull was stopped is not held against a job that resumes.
	deadline := l.clock().Now().Add(max(job.Time()-job.Active.Sub(job.Started), min(job.Time(), time.Minute)))
	l.Stream.OnEvents(ctx, func(context.Context) (time.Time, error) {
		if err := jobs.Overspent(l.Jobs.Lineage(id)); err != nil {
			stop(err)
		} else if !l.clock().Now().Before(deadline) {
			stop(jobs.OverLimit(fmt.Sprintf("job %s reached its limit of %s", id, job.Time())))
		}
		return deadline, nil
	}, budget.Spent)
}

// finish ends a command's job when the command does.
func (l *Loop) finish(ctx context.Context, id string, p *process) {
	defer context.AfterFunc(ctx, func() { p.stop(context.Cause(ctx)) })()
	<-p.done.Done()
	l.Stream.Report(l.Stream.Retry(ctx, func() error { return l.endJob(id, p.outcome()) }))
}

func (l *Loop) endJob(id string, o outcome) error {
	_, err := l.Stream.Update(func(int64) ([]event.Event, error) { return l.ending(id, o), nil })
	return err
}

// ending returns the events that end a job: its end, word to those on a direct
// line, and a short observation for the branch that started it.
func (l *Loop) ending(id string, o outcome) []event.Event {
	job, running := l.Jobs.Get(id)
	if !running {
		return nil
	}
	ending := jobs.Ending{State: o.state, Progress: job.Progress}
	events := []event.Event{{Type: jobs.Ended, Branch: id, Cause: job.Cause, Exit: o.exit, Text: o.text, Data: event.Pack(ending)}}
	how := string(o.state)
	if o.exit != nil {
		how += fmt.Sprintf(", exit %d", *o.exit)
	}
	summary := fmt.Sprintf("Job %s ended: %s.", id, how)
	for _, line := range l.Jobs.Lines() {
		if line.Job == id {
			events = append(events, event.Event{
				Type: event.Notice, Branch: id, To: line.Person, Conversation: line.Conversation, Cause: job.Cause,
				Text: strings.TrimSpace(fmt.Sprintf("Job %s ended (%s), so you are talking to %s again.\n\n%s", id, how, l.Config().Name, text.Clip(o.text, 3000))),
			})
			summary += fmt.Sprintf(" %s had a direct line to it, and has been sent this.", line.Person)
		}
	}
	if job.Waited || (job.Quiet && o.state == jobs.Done && o.text == "") {
		return events
	}
	short := text.Clip(o.text, 800)
	if short != o.text || job.Kind == jobs.SubMind {
		short += fmt.Sprintf("\n[`mull job show %s` has the whole result, and `mull log --branch %[1]s` the work]", id)
	}
	return append(events, event.Event{
		Type: event.Observation, Branch: job.Parent, Cause: job.Cause, Origin: "job:" + id, Re: []int64{job.Seq}, Exit: o.exit,
		Wake: o.state != jobs.Stopped, Text: strings.TrimSpace(summary + "\n" + short),
	})
}

// History reads jobs back, ended ones too.
func (l *Loop) History() jobs.History {
	return jobs.History{Jobs: l.Jobs, Stream: l.Stream, Index: l.Index}
}

// jobLines is the section of <now> with one line for each job that the branch started.
func (l *Loop) jobLines(ctx context.Context, s prompt.Situation) string {
	var lines []string
	if job, isJob := l.Jobs.Get(s.Branch); isJob {
		lines = append(lines, fmt.Sprintf("You are job %s, on turn %d of at most %d.", job.ID, job.Turns+1, job.MaxTurns))
	}
	mine := slices.DeleteFunc(l.Jobs.Running(), func(job jobs.Job) bool { return job.Parent != s.Branch })
	width := min(max(4*s.Tokens/max(len(mine), 1)-60, 40), 240) / 2
	for _, job := range mine {
		r, err := l.History().Get(ctx, job.ID)
		l.Stream.Report(err)
		line := fmt.Sprintf("Job %s for %s, running %s", job.ID, cmp.Or(job.For, "yourself"), l.clock().Now().Sub(job.Started).Round(time.Second))
		if job.Kind == jobs.SubMind {
			line += ", " + text.Count(job.Turns, "turn")
		}
		line += ": " + quote.Line(r.Text, width)
		if r.Result != "" {
			line += " | last thought: " + quote.Line(r.Result, width)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
