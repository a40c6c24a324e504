// Package tasks keeps promises in view until they are kept.
//
// A task closes only on evidence that is not the model's own word. One that
// makes no progress wakes the mind at growing intervals, and then its requester
// is told, so that none is silently forgotten.
package tasks

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/prompt"
)

// The types of event in this fold.
const (
	// Changed holds a whole task: its Facts as Data, its condition as Text and its Words as Detail.
	Changed = "task"
	// Nudged records that the task in its Re woke the mind.
	Nudged = "task-nudge"
)

// State is how a task stands.
type State string

// The states of a task. Only the first two are kept in view.
const (
	Open    State = "open"
	Blocked State = "blocked"
	Done    State = "done"
	Dropped State = "dropped"
	Merged  State = "merged"
)

func (s State) inView() bool { return s == Open || s == Blocked }

// Facts are the parts of a task that hold no free text.
type Facts struct {
	// ID is the seq of the event that opened it.
	ID           int64     `json:"id,omitempty"`
	State        State     `json:"state"`
	Requester    string    `json:"requester"`
	Conversation string    `json:"conversation,omitempty"`
	Assignee     string    `json:"assignee"`
	Evidence     []int64   `json:"evidence,omitempty"`
	Due          time.Time `json:"due,omitzero"`
	// After is when the task's wait ends. It is not stalled before then.
	After time.Time `json:"after,omitzero"`
	// Standing marks an order with no end, such as "review every new branch".
	Standing bool `json:"standing,omitempty"`
	// Into is the task that a merged one became part of.
	Into int64 `json:"into,omitempty"`
}

// Words are the free text of a task, besides its condition.
type Words struct {
	Next   string `json:"next,omitempty"`
	Urgent string `json:"urgent,omitempty"`
	// Check is a command that must succeed before the task can close.
	Check string `json:"check,omitempty"`
	// Note says what the newest change was.
	Note string `json:"note,omitempty"`
}

// Task is something owed to a person.
type Task struct {
	Facts
	// DoneWhen is the condition for being done, and the task's name.
	DoneWhen string `json:"done_when"`
	Words
	Changed time.Time `json:"changed"`
}

// tracked is a task in the fold.
type tracked struct {
	Facts
	Latest int64
	// Moved is when it last made progress or woke the mind. Nudges counts the wakes since its last progress.
	Moved   time.Time
	Nudges  int
	Overdue bool
	// Heard is when its requester was last told about it.
	Heard time.Time
	// Untold is set while word of a stall waits for the requester's quiet hours to end.
	Untold bool
	// ByMind is set if the mind opened it, and not the owner or a job.
	ByMind bool
	// InTurn is set while the mind is reading the output of a block for it.
	InTurn bool
	// LastRun is when something last set a standing order off.
	LastRun time.Time
}

// Tasks is the fold of tasks that are in view.
type Tasks struct {
	k    *kernel.Kernel
	jobs *jobs.Table
	open *stream.Fold[[]tracked]
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, table *jobs.Table) *Tasks {
	return &Tasks{k, table, stream.NewFold(k.Stream, "tasks", apply)}
}

// Part keeps tasks in the prompt, wakes the mind for those that stall, and adds /tasks.
func (ts *Tasks) Part() kernel.Part {
	const help = "see what I have promised to do for you; `/tasks end 12` cancels number 12"
	return kernel.Part{
		Name:        "tasks",
		Run:         []func(context.Context){ts.watchStalls},
		Now:         []kernel.Section{ts.section},
		Chat:        []inbox.Command{{Name: "tasks", Help: help, Run: ts.chat}},
		CauseOf:     ts.causeOf,
		Bookkeeping: []string{Nudged},
	}
}

func apply(open *[]tracked, e event.Event) {
	if e.Type == Changed {
		change(open, e)
		return
	}
	for i := range *open {
		t := &(*open)[i]
		about := slices.ContainsFunc(e.Re, t.involves) || t.involves(e.Cause.Seq())
		if t.Standing && (e.Wake || e.Type == jobs.Started) && e.Cause == t.cause() {
			t.LastRun = e.Time
		}
		if t.InTurn && e.Branch == event.Mind && e.InReply() {
			t.Moved, t.InTurn = e.Time, false
		}
		switch {
		case e.Type == Nudged && slices.Contains(e.Re, t.ID):
			t.Moved = e.Time
			t.Nudges++
			t.Untold = t.Untold || event.Unpack[nudgeData](e.Data).Untold
			t.Overdue = !t.Due.IsZero() && !e.Time.Before(t.Due)
		case e.Type == event.Output && e.Branch == event.Mind && about:
			// Work puts the next wake off, but proves no progress.
			t.Moved, t.InTurn = e.Time, !event.Unpack[prompt.BlockData](e.Data).Rest
		case e.Type == jobs.Ended && about && event.Unpack[jobs.Ending](e.Data).State == jobs.Done:
			t.Moved, t.Nudges = e.Time, 0
		case (e.Type == event.Say || e.Type == event.Notice) && about && e.To == t.Requester:
			t.Heard, t.Untold = e.Time, false
		}
	}
}

// involves reports whether an event is the task or some of its evidence.
func (t *tracked) involves(seq int64) bool { return seq == t.ID || slices.Contains(t.Evidence, seq) }

func change(open *[]tracked, e event.Event) {
	t := tracked{Facts: From(e).Facts, Latest: e.Seq, Moved: e.Time, Heard: e.Time}
	i := slices.IndexFunc(*open, func(old tracked) bool { return old.ID == t.ID })
	switch {
	case i < 0 && t.State.inView():
		t.ByMind = e.Branch == event.Mind && (e.Actor == event.Mind || e.Actor == event.Kernel)
		*open = append(*open, t)
	case t.State.inView():
		t.Heard, t.LastRun = (*open)[i].Heard, (*open)[i].LastRun
		t.Overdue = (*open)[i].Overdue && t.Due.Equal((*open)[i].Due)
		// A change is progress, so a stall is no longer news. A due time that was missed still is.
		t.Untold = (*open)[i].Untold && t.Overdue
		(*open)[i] = t
	case i >= 0:
		*open = slices.Delete(*open, i, i+1)
	}
}

// From reads a Changed event.
func From(e event.Event) Task {
	t := Task{event.Unpack[Facts](e.Data), e.Text, event.Unpack[Words](e.Detail), e.Time}
	t.ID = cmp.Or(t.ID, e.Seq)
	return t
}

func (t Task) event(by string) event.Event {
	return event.Event{
		Type: Changed, Actor: by, From: t.Requester, Conversation: t.Conversation,
		Text: t.DoneWhen, Data: event.Pack(t.Facts), Detail: event.Pack(t.Words),
	}
}

func (ts *Tasks) tracked() []tracked {
	return stream.View(ts.open, func(open *[]tracked) []tracked { return slices.Clone(*open) })
}

// Count is the number of tasks in view.
func (ts *Tasks) Count() int { return len(ts.tracked()) }

// Pressing reports whether there is a task that the mind itself can work on now.
func (ts *Tasks) Pressing() bool {
	now := ts.k.Clock.Now()
	return slices.ContainsFunc(ts.tracked(), func(t tracked) bool {
		return t.State == Open && t.Assignee == event.Mind && !t.Standing && !t.waitsUntil().After(now)
	})
}

// Owed reports whether a person has a task in view that will end.
func (ts *Tasks) Owed(person string) bool {
	return slices.ContainsFunc(ts.tracked(), func(t tracked) bool { return t.Requester == person && !t.Standing })
}

// Get returns a task that is in view.
func (ts *Tasks) Get(id int64) (Task, error) {
	for _, t := range ts.tracked() {
		if t.ID == id {
			e, err := ts.k.Stream.Get(t.Latest)
			return From(e), err
		}
	}
	return Task{}, fmt.Errorf("task %d is not open; `mull task list` shows those that are", id)
}

// List returns the tasks in view that a person asked for or was handed, or with
// "" all of them. Those that are due come first, the soonest first.
func (ts *Tasks) List(person string) ([]Task, error) { return ts.first(person, maxOpen) }

func (ts *Tasks) first(person string, n int) (list []Task, err error) {
	open := ts.tracked()
	due := func(t tracked) int64 {
		if t.Due.IsZero() {
			return math.MaxInt64
		}
		return t.Due.Unix()
	}
	slices.SortStableFunc(open, func(a, b tracked) int { return cmp.Compare(due(a), due(b)) })
	for _, t := range open {
		if len(list) < n && (person == "" || person == t.Requester || person == t.Assignee) {
			e, err := ts.k.Stream.Get(t.Latest)
			if err != nil {
				return nil, err
			}
			list = append(list, From(e))
		}
	}
	return list, nil
}

// Closed returns the tasks that were closed among the newest changes, oldest first.
func (ts *Tasks) Closed(ctx context.Context) (list []Task, err error) {
	changes, err := ts.k.Index.Find(ctx, index.Query{Types: []string{Changed}, Limit: 300})
	for _, e := range changes {
		if t := From(e); !t.State.inView() {
			list = append(list, t)
		}
	}
	return list, err
}

// Describe is a task in one line of about width characters.
func (t Task) Describe(zone *time.Location, width int) string {
	line := fmt.Sprintf("Task %d for %s", t.ID, t.Requester)
	add := func(show bool, part string) {
		if show {
			line += part
		}
	}
	add(t.Assignee != event.Mind, ", with "+t.Assignee)
	if !t.State.inView() {
		return fmt.Sprintf("%s is %s: %s", line, t.State, quote.Line(t.DoneWhen, width))
	}
	add(t.State == Blocked, ", blocked")
	add(!t.Due.IsZero(), ", due "+t.Due.In(zone).Format("Mon 2 Jan 15:04"))
	add(!t.After.IsZero(), ", waiting until "+t.After.In(zone).Format("Mon 2 Jan 15:04"))
	add(t.Standing, ", a standing order: ")
	add(!t.Standing, ": done when ")
	line += quote.Line(t.DoneWhen, width/2)
	add(t.Next != "", " | next: "+quote.Line(t.Next, width/3))
	add(t.Urgent != "", " | urgent: "+quote.Line(t.Urgent, width/4))
	return line
}

// section is the part of <now> that keeps tasks in view.
func (ts *Tasks) section(_ context.Context, s kernel.Situation) string {
	if s.Branch != event.Mind {
		return ""
	}
	const tokensEach, narrowest = 70, 200
	list, err := ts.first("", max(s.Tokens/tokensEach, 1))
	ts.k.Report(err)
	var lines []string
	for _, t := range list {
		width := max(narrowest, 2*s.Tokens/len(list))
		lines = append(lines, t.Describe(ts.k.Zone(), width))
	}
	if more := ts.Count() - len(list); more > 0 {
		lines = append(lines, fmt.Sprintf("%d more are in `mull task list`.", more))
	}
	return strings.Join(lines, "\n")
}
