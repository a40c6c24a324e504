// Package schedules fires things at their due times.
//
// A due time and what it brings about are stored together, so it fires once
// across restarts and clock changes. Times that were missed fire once, marked late.
package schedules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
)

// The types of event in this fold. Moved and Removed name their schedule in Re.
const (
	Added = "schedule"
	// Moved sets the next due time. It has a Due if the schedule fired.
	Moved   = "schedule-next"
	Removed = "schedule-end"
)

// What a schedule does with its text.
const (
	Note    = "note"    // wakes the mind with it
	Command = "command" // runs it as a job
	Remind  = "remind"  // sends it to a person, with no model
)

const (
	maxSchedules = 200
	lateAfter    = time.Minute
	// If the clock is this far behind the last firing, it was wrong back then, and the next due time is too.
	clockWasWrong = 24 * time.Hour
	layout        = "Mon 2006-01-02 15:04 MST"
)

// Schedule is something that will fire.
type Schedule struct {
	ID   int64  `json:"id,omitempty"`
	Kind string `json:"kind"`
	When
	Next time.Time `json:"next"`
	// For is the person who asked for it, if anyone did. To and Conversation are where a reminder goes.
	For          string    `json:"for,omitempty"`
	To           string    `json:"to,omitempty"`
	Conversation string    `json:"conversation,omitempty"`
	Moved        time.Time `json:"moved,omitzero"`
	// Task, if not 0, is the task whose work it is. It ends with that task.
	Task int64  `json:"task,omitempty"`
	Text string `json:"text,omitempty"`
}

// move is the Data of a Moved event.
type move struct {
	Due  time.Time `json:"due,omitzero"`
	Late bool      `json:"late,omitempty"`
	Next time.Time `json:"next,omitzero"`
}

// Schedules is the fold of schedules that have a due time ahead.
type Schedules struct {
	k          *kernel.Kernel
	jobs       *jobs.Table
	supervisor *jobs.Supervisor
	state      *stream.Fold[[]Schedule]
	firing     sync.Mutex // keeps a schedule from firing after it has been removed
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, table *jobs.Table, supervisor *jobs.Supervisor) *Schedules {
	return &Schedules{k: k, jobs: table, supervisor: supervisor, state: stream.NewFold(k.Stream, "schedules", apply)}
}

// Part fires the schedules.
func (ss *Schedules) Part() kernel.Part {
	return kernel.Part{Name: "schedules", Run: []func(context.Context){ss.run}, Bookkeeping: []string{Moved}}
}

func apply(all *[]Schedule, e event.Event) {
	switch e.Type {
	case Added:
		s := event.Unpack[Schedule](e.Data)
		s.ID = e.Seq
		*all = append(*all, s)
	case Moved, Removed:
		for i, s := range *all {
			if slices.Contains(e.Re, s.ID) {
				(*all)[i].Next = event.Unpack[move](e.Data).Next
				(*all)[i].Moved = e.Time
			}
		}
		*all = slices.DeleteFunc(*all, func(s Schedule) bool { return s.Next.IsZero() })
	}
}

func (ss *Schedules) all() []Schedule {
	return stream.View(ss.state, func(all *[]Schedule) []Schedule { return slices.Clone(*all) })
}

// Add checks and stores a caller's schedule.
func (ss *Schedules) Add(by kernel.Caller, s Schedule) (_ Schedule, err error) {
	if err := s.check(); err != nil {
		return s, err
	}
	if by, err = ss.k.ForTask(by, s.Task); err != nil {
		return s, err
	}
	if s, err = ss.address(by, s); err != nil {
		return s, err
	}
	if s.Next, err = s.first(ss.k.Clock.Now()); err != nil {
		return s, err
	}
	if s.Kind == Remind && s.For == "" {
		return s, errors.New("only a person can ask for a reminder; leave a note for yourself instead")
	}
	origin, err := ss.k.Budget.Origin(by.Cause)
	if err != nil {
		return s, err
	}
	// A schedule that makes the next one must not lead ever further from the request.
	cause := cmp.Or(ss.k.Parts.CauseOf(origin.Task), origin.Request, by.Cause)
	_, err = ss.k.Stream.Update(func(next int64) ([]event.Event, error) {
		if len(ss.all()) >= maxSchedules {
			return nil, fmt.Errorf("there are %d schedules, which is the most; remove some", maxSchedules)
		}
		s.ID = next
		return []event.Event{s.added(by.Actor(), cause)}, nil
	})
	return s, err
}

// check says what is wrong with a schedule's text or kind.
func (s Schedule) check() error {
	switch {
	case strings.TrimSpace(s.Text) == "":
		return errors.New("write what should happen")
	case len(s.Text) > cli.MaxText:
		return fmt.Errorf("the text is over the limit of %d KiB; shorten it", cli.MaxText>>10)
	case s.Kind != Note && s.Kind != Command && s.Kind != Remind:
		return errors.New("choose what is to be done with the text")
	}
	return nil
}

// added is the event that stores a schedule.
func (s Schedule) added(by string, cause event.Cause) event.Event {
	facts := s
	facts.ID, facts.Text = 0, ""
	return event.Event{
		Type: Added, Actor: by, From: s.For, Cause: cause,
		Conversation: s.Conversation, Text: s.Text, Data: event.Pack(facts),
	}
}

// reach returns the conversation in which a person can be reminded.
func (ss *Schedules) reach(person string) (conversation string, err error) {
	conversation, err = ss.k.Inbox.Address(person)
	return conversation, cmp.Or(err, ss.k.Inbox.Alone(person))
}

// address sets whom a schedule is for, and where a reminder goes: to the conversation
// in which it was asked for, unless it is for someone else.
func (ss *Schedules) address(by kernel.Caller, s Schedule) (_ Schedule, err error) {
	if s.For, err = ss.jobs.Person(by); err != nil {
		return s, err
	}
	asked, err := ss.k.Request(by.Cause)
	if err != nil {
		return s, err
	}
	if s.Task != 0 {
		s.For = asked.From
	}
	s.Conversation = asked.Conversation
	if s.Kind == Remind && (s.To != asked.From || s.Conversation == "") {
		s.Conversation, err = ss.reach(s.To)
	}
	return s, err
}

// Remove ends a schedule.
func (ss *Schedules) Remove(by string, id int64) error {
	ss.firing.Lock()
	defer ss.firing.Unlock()
	if !slices.ContainsFunc(ss.all(), func(s Schedule) bool { return s.ID == id }) {
		return fmt.Errorf("there is no schedule %d; `mull schedule list` shows them", id)
	}
	return ss.k.Stream.Record(event.Event{Type: Removed, Actor: by, Re: []int64{id}})
}

// List returns the schedules, the next to fire first.
func (ss *Schedules) List() ([]Schedule, error) {
	all := slices.DeleteFunc(ss.all(), ss.outlivesTask)
	for i := range all {
		e, err := ss.k.Stream.Get(all[i].ID)
		if err != nil {
			return nil, err
		}
		all[i].Text = e.Text
	}
	slices.SortStableFunc(all, func(a, b Schedule) int { return a.Next.Compare(b.Next) })
	return all, nil
}

// outlivesTask reports whether a schedule's task has ended. It is then removed when it falls due, and does not fire.
func (ss *Schedules) outlivesTask(s Schedule) bool {
	return s.Task != 0 && ss.k.Parts.CauseOf(s.Task) == ""
}

// run fires schedules as they fall due, until ctx ends.
func (ss *Schedules) run(ctx context.Context) {
	ss.k.Stream.OnEvents(ctx, func(ctx context.Context) (next time.Time, err error) {
		ss.firing.Lock()
		defer ss.firing.Unlock()
		now := ss.k.Clock.Now()
		for _, s := range ss.all() {
			if !s.Next.After(now) {
				err = errors.Join(err, ss.fire(ctx, s, now))
				continue
			}
			next = clock.Earliest(next, s.Next)
			if s.Moved.Sub(now) > clockWasWrong {
				err = errors.Join(err, ss.restart(s, now))
			}
		}
		// Looking again now and then notices a clock that was set back.
		return clock.Earliest(next, now.Add(time.Hour)), err
	}, Added, Moved, Removed)
}

// restart makes a schedule count from now, without firing it.
func (ss *Schedules) restart(s Schedule, now time.Time) error {
	next, err := s.after(now, now)
	if err != nil {
		return err
	}
	return ss.k.Stream.Record(ss.moved(s, move{Next: next}))
}

func (ss *Schedules) cause(s Schedule) event.Cause {
	if task := ss.k.Parts.CauseOf(s.Task); task != "" {
		return task
	}
	if s.For == "" {
		return event.Self
	}
	return event.Because("schedule", s.ID)
}

func (ss *Schedules) moved(s Schedule, m move) event.Event {
	return event.Event{Type: Moved, Re: []int64{s.ID}, Cause: ss.cause(s), Data: event.Pack(m)}
}

func (ss *Schedules) fire(ctx context.Context, s Schedule, now time.Time) error {
	if ss.outlivesTask(s) {
		return ss.k.Stream.Record(event.Event{Type: Removed, Re: []int64{s.ID}})
	}
	for _, person := range []string{s.To, s.For} {
		if ss.k.Inbox.IsRemoved(person) {
			return ss.k.Stream.Record(event.Event{Type: Removed, Re: []int64{s.ID}}, event.Event{
				Type: event.Observation, Origin: "schedule", Re: []int64{s.ID},
				Text: fmt.Sprintf("Schedule %d has ended, since the owner has removed %s.", s.ID, person),
			})
		}
	}
	added, err := ss.k.Stream.Get(s.ID)
	if err != nil {
		return err
	}
	step := move{Due: s.Next, Late: now.Sub(s.Next) > lateAfter}
	if step.Next, err = s.after(s.Next, now); err != nil {
		return err
	}
	late := ""
	if zone, err := time.LoadLocation(s.Zone); step.Late && err == nil {
		due := s.Next.In(zone).Format(layout)
		if s.Kind == Remind {
			due = text.When(s.Next, now, ss.k.Inbox.ZoneOf(s.To, zone))
		}
		late = " (late: it was due " + due + ")"
	}
	effect := event.Event{
		Type: event.Observation, Origin: "schedule", Re: []int64{s.ID},
		Cause: ss.cause(s), Produced: s.Next.UTC(), Wake: true,
	}
	switch s.Kind {
	case Remind:
		effect = event.Event{
			Type: event.Notice, To: s.To, Conversation: s.Conversation, Re: effect.Re, Cause: ss.cause(s),
		}
		effect.Text = "Reminder" + late + ": " + added.Text
	case Command:
		err := ss.startJob(ctx, s, added.Text, ss.moved(s, step))
		if err == nil || errors.Is(err, stream.ErrDisk) {
			return err
		}
		effect.Text = fmt.Sprintf("Schedule %d was due%s, but its command did not run: %v", s.ID, late, err)
	default:
		effect.Text = fmt.Sprintf("Schedule %d is due%s: %s", s.ID, late, added.Text)
	}
	return ss.k.Stream.Record(ss.moved(s, step), effect)
}

// startJob runs a schedule's command, and stores moved together with the job's start.
func (ss *Schedules) startJob(ctx context.Context, s Schedule, command string, moved event.Event) error {
	for _, job := range ss.jobs.Running() {
		if job.Block == s.ID {
			return fmt.Errorf("its last run, job %s, has not ended", job.ID)
		}
	}
	_, err := ss.supervisor.Start(ctx, jobs.Request{
		Spec: jobs.Spec{Kind: jobs.Command, Parent: event.Mind, Block: s.ID, Quiet: true},
		Text: command, Cause: ss.cause(s), With: []event.Event{moved},
	})
	return err
}
