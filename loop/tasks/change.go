package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/prompt"
)

const (
	maxOpen     = 200
	maxEvidence = 50
	maxWords    = 4000 // bytes in each of a task's texts
)

// Review implements loop.Reviewer. It opens a task for each say that makes a promise.
func (ts *Tasks) Review(speech *loop.Speech) {
	for _, say := range speech.Events {
		doneWhen := event.Unpack[prompt.SayDetail](say.Detail).Task
		if doneWhen == "" {
			continue
		}
		facts := Facts{Requester: say.To, Conversation: say.Conversation, Evidence: say.Re}
		t, err := ts.prepare(Task{DoneWhen: doneWhen, Facts: facts})
		if err != nil {
			speech.Problems = append(speech.Problems, fmt.Sprintf("Your <say> went out, but opened no task: %v.", err))
			continue
		}
		opened := t.event(event.Kernel)
		if len(say.Re) > 0 {
			opened.Cause = ts.countsAgainst(speech.Cause, say.Re[0])
		}
		speech.Added = append(speech.Added, opened)
	}
}

// countsAgainst returns the cause of a task that rests on a message, and is opened during some work.
// An old message does not take it away from that work's request, or any would lift the request's limit.
func (ts *Tasks) countsAgainst(work event.Cause, message int64) event.Cause {
	const fresh = 10 * time.Minute
	origin, err := ts.k.Budget.Origin(work)
	ts.k.Report(err)
	asked, err := ts.k.Stream.Get(message)
	ts.k.Report(err)
	open, _ := ts.k.Inbox.Open()
	isOpen := slices.ContainsFunc(open, func(m inbox.Open) bool { return m.Seq == message })
	isNewer := message > origin.Request.Seq() && ts.k.Clock.Now().Sub(asked.Time) < fresh
	if origin.Request == "" || isOpen || isNewer {
		return event.Because(event.Message, message)
	}
	return origin.Request
}

// Add opens a task. Unless the owner adds it, its evidence must show that
// somebody asked: something that was merely overheard is nobody's duty.
func (ts *Tasks) Add(by kernel.Caller, t Task) (Task, error) {
	// The requester hears of it where they asked. If nobody did, it is the owner's.
	t.Conversation = ts.k.Inbox.Notice(event.Owner, "").Conversation
	cause := by.Cause
	asked := by.Owner
	for _, seq := range t.Evidence {
		e, err := ts.k.Stream.Get(seq)
		if err != nil {
			return t, err
		}
		if e.Type == event.Message && t.Requester == "" {
			t.Requester, t.Conversation = e.From, e.Conversation
			cause = ts.countsAgainst(by.Cause, seq)
		}
		asked = asked || e.Type == event.Message || (fromOutside(e) && e.Wake && !t.Standing)
	}
	switch {
	case !asked && t.Standing:
		return t, errors.New("a standing order needs --evidence: the message in which its requester gave it")
	case !asked:
		return t, errors.New(
			"a task needs --evidence that someone asked for it: a message, or an item that was addressed to them")
	}
	t.Requester = cmp.Or(t.Requester, event.Owner)
	stored, err := ts.k.Stream.Update(func(next int64) ([]event.Event, error) {
		t, err := ts.prepare(t)
		events := []event.Event{t.event(by.Actor())}
		events[0].Cause = cause
		if isNew := t.ID == 0; isNew && t.Standing && t.Requester != by.Actor() {
			t.ID = next
			events = append(events, t.notice(fmt.Sprintf(
				"I have taken this as a standing order from you: %s. "+
					"`/tasks` shows what it costs, and `/tasks end %d` ends it.",
				text.Line(t.DoneWhen, 300), t.ID)))
		}
		if t.Standing && by.Owner {
			events = append(events, orderNews("The owner has given you a standing order, task %d.", cmp.Or(t.ID, next)))
		}
		return events, err
	})
	if err != nil {
		return t, err
	}
	return From(stored[0]), nil
}

// prepare returns what to store for a new task. If it repeats an open task, that is
// the open one with the new one merged in.
func (ts *Tasks) prepare(t Task) (Task, error) {
	theirs, err := ts.List(t.Requester)
	if err != nil {
		return t, err
	}
	for _, old := range theirs {
		sameKind := old.Requester == t.Requester && old.Standing == t.Standing
		if sameKind && slices.Equal(wordsOf(old.DoneWhen), wordsOf(t.DoneWhen)) {
			old.Note = "a duplicate was merged into it"
			return old.absorb(t), nil
		}
	}
	if ts.Count() >= maxOpen {
		return t, fmt.Errorf("%d tasks are open, which is the most; close or drop some", maxOpen)
	}
	t.State = Open
	if t.Assignee == "" {
		t.Assignee = event.Mind
	}
	return t, t.check()
}

func wordsOf(s string) []string {
	return strings.FieldsFunc(strings.ToLower(s), func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N, unicode.M)
	})
}

func (t Task) check() error {
	blank := strings.TrimSpace(t.DoneWhen) == ""
	if blank && t.Standing {
		return errors.New("write the order first")
	}
	if blank {
		return errors.New("a task needs a condition for being done")
	}
	if max(len(t.DoneWhen), len(t.Next), len(t.Urgent), len(t.Check), len(t.Note)) > maxWords {
		return fmt.Errorf("each text of a task may be %d bytes; put details in a file", maxWords)
	}
	return nil
}

func (t Task) absorb(other Task) Task {
	t.AddEvidence(other.Evidence...)
	if t.Due.IsZero() || (!other.Due.IsZero() && other.Due.Before(t.Due)) {
		t.Due = other.Due
	}
	return t
}

// AddEvidence keeps the first events, which show who asked, and the newest.
func (t *Task) AddEvidence(seqs ...int64) {
	t.Evidence = slices.Concat(t.Evidence, seqs)
	slices.Sort(t.Evidence)
	t.Evidence = slices.Compact(t.Evidence)
	if len(t.Evidence) > maxEvidence {
		t.Evidence = slices.Delete(t.Evidence, maxEvidence/2, len(t.Evidence)-maxEvidence/2)
	}
}

// Update changes a task that is in view. Restating it is no progress, and is refused.
func (ts *Tasks) Update(by string, id int64, edit func(*Task) error) (t Task, err error) {
	return ts.update(by, id, func(t *Task) ([]event.Event, error) { return nil, edit(t) })
}

func (ts *Tasks) update(by string, id int64, edit func(*Task) ([]event.Event, error)) (t Task, err error) {
	_, err = ts.k.Stream.Update(func(next int64) ([]event.Event, error) {
		if t, err = ts.Get(id); err != nil {
			return nil, err
		}
		t.Note = ""
		before := string(event.Pack(t))
		check, doneWhen := t.Check, t.DoneWhen
		more, err := edit(&t)
		switch {
		case err != nil:
			return nil, err
		case string(event.Pack(t)) == before:
			return nil, fmt.Errorf("that changes nothing in task %d", id)
		case check != "" && t.Check != check && by != event.Owner:
			return nil, errors.New(
				"only the owner can replace a task's check; if it is wrong, drop the task and say why")
		case len(t.Evidence) > 0 && slices.Max(t.Evidence) >= next:
			return nil, fmt.Errorf("there is no event %d", slices.Max(t.Evidence))
		}
		if t.Standing && t.DoneWhen != doneWhen && by != t.Requester {
			words := fmt.Sprintf("Your standing order %d now reads: %s", id, text.Line(t.DoneWhen, 300))
			more = append(more, t.notice(words))
		}
		if t.Standing && t.DoneWhen != doneWhen && by == event.Owner {
			more = append(more, orderNews("The owner has reworded a standing order, task %d.", id))
		}
		return append([]event.Event{t.event(by)}, more...), t.check()
	})
	return t, err
}

// Hand gives a task to the mind, a running job or a person, and tells a person so.
func (ts *Tasks) Hand(by string, id int64, to string) (Task, error) {
	toPerson := to != event.Mind && !ts.jobs.IsRunning(to)
	if toPerson {
		if _, err := ts.k.Inbox.Address(to); err != nil {
			return Task{}, fmt.Errorf("a task goes to mind, a running job or a person, and %w", err)
		}
	}
	return ts.update(by, id, func(t *Task) (events []event.Event, _ error) {
		t.Assignee = to
		if toPerson && to != by {
			words := fmt.Sprintf("A task for %s has been handed to you (task %d). It is done when %s",
				event.Person(t.Requester), t.ID, t.DoneWhen)
			events = append(events, ts.k.Inbox.Notice(to, words))
		}
		return events, nil
	})
}

// Finish closes a task on an event, or on a check command that is run in the sandbox
// now. A check that the task already has must pass, unless the owner closes it.
func (ts *Tasks) Finish(
	ctx context.Context, supervisor *jobs.Supervisor, by kernel.Caller, id, evidence int64, check string,
) (Task, error) {
	t, err := ts.Get(id)
	if err != nil {
		return t, err
	}
	if t.Standing && !by.Owner {
		return t, fmt.Errorf("task %d is a standing order, so one run does not close it; "+
			"if its requester wants it ended, use `mull task drop`", id)
	}
	if t.Check != "" && !by.Owner {
		check = t.Check
	}
	if check == "" {
		return ts.close(by.Actor(), id, evidence)
	}
	job, err := supervisor.StartFor(ctx, by, jobs.Request{
		Text: check, Spec: jobs.Spec{Kind: jobs.Command, Waited: true},
	})
	if err != nil {
		return t, err
	}
	ended, err := ts.jobs.Wait(ctx, job.ID)
	if err != nil {
		return t, err
	}
	if ended.State != jobs.Done {
		return t, fmt.Errorf("task %d stays open, since its check failed: %s\n%s",
			id, check, text.Clip(ended.Result, 500))
	}
	return ts.close(by.Actor(), id, ended.EndSeq)
}

// close marks a task done. Only the owner may do so with no evidence.
func (ts *Tasks) close(by string, id, evidence int64) (Task, error) {
	return ts.Update(by, id, func(t *Task) error {
		t.State = Done
		if evidence == 0 && by == event.Owner {
			return nil
		}
		if evidence == 0 {
			return errors.New("closing needs --evidence ID, an event that shows it is done, or --check COMMAND")
		}
		e, err := ts.k.Stream.Get(evidence)
		if err != nil {
			return err
		}
		t.AddEvidence(evidence)
		return checkEvidence(e, *t)
	})
}

func checkEvidence(e event.Event, t Task) error {
	ran := e.Exit != nil && slices.Contains([]string{event.Output, event.Observation, jobs.Ended}, e.Type)
	switch {
	case e.Seq <= t.ID:
		return fmt.Errorf("event %d is older than the task, so it cannot show that it is done", e.Seq)
	case ran && *e.Exit != 0:
		return fmt.Errorf("event %d is a command that failed, with exit %d", e.Seq, *e.Exit)
	case ran, e.Type == event.Message, fromOutside(e):
		return nil
	}
	return fmt.Errorf("event %d (%s) is no evidence: your own word is not enough. "+
		"Name an <output> that succeeded or a person's message, or use --check COMMAND", e.Seq, e.Type)
}

// fromOutside reports whether the kernel itself saw e happen in the world, and showed it to the mind.
func fromOutside(e event.Event) bool {
	kind, _, _ := strings.Cut(e.Origin, ":")
	return e.Type == event.Observation && e.Branch == event.Mind &&
		e.Actor == event.Kernel && (kind == event.Source || kind == "service")
}

// Drop gives a task up, and tells its requester why.
func (ts *Tasks) Drop(by string, id int64, reason string) (Task, error) {
	return ts.update(by, id, func(t *Task) ([]event.Event, error) {
		t.State = Dropped
		t.Note = reason
		words := fmt.Sprintf("I am no longer working on this: %s. The reason: %s",
			strings.TrimSuffix(text.Line(t.DoneWhen, 200), "."), reason)
		return []event.Event{t.notice(words)}, nil
	})
}

// Merge makes one task part of another for the same person.
func (ts *Tasks) Merge(by string, id, into int64) (Task, error) {
	return ts.update(by, id, func(t *Task) ([]event.Event, error) {
		other, err := ts.Get(into)
		if err == nil && (into == id || other.Requester != t.Requester) {
			err = errors.New(
				"only two different tasks for the same person can be merged, so that each person hears of theirs")
		}
		if err == nil && (other.Standing || t.Standing) {
			err = errors.New("a standing order cannot be merged, since its watchers name it; drop the one that is not needed")
		}
		t.State = Merged
		t.Into = into
		other.Note = fmt.Sprintf("task %d was merged into it", id)
		return []event.Event{other.absorb(*t).event(by)}, err
	})
}

func (f Facts) cause() event.Cause {
	if f.Standing {
		return event.Because(event.Order, f.ID)
	}
	return event.Because(event.Task, f.ID)
}

func (t Task) notice(words string) event.Event {
	return event.Event{
		Type: event.Notice, To: t.Requester, Conversation: t.Conversation,
		Re: []int64{t.ID}, Cause: t.cause(), Text: words,
	}
}
