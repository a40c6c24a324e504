package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// Report is a task with what has come of it.
type Report struct {
	Task
	// LastRun is when something last set a standing order off.
	LastRun  time.Time `json:"last_run,omitzero"`
	TodayUSD float64   `json:"today_usd"`
	TotalUSD float64   `json:"total_usd"`
	// Paused is set while it has had its share of the budget.
	Paused bool `json:"paused,omitempty"`

	made time.Time
}

// Report returns a task that is in view, or was lately closed, with its last run and its cost.
func (ts *Tasks) Report(ctx context.Context, id int64) (r Report, err error) {
	if r.Task, err = ts.Get(id); err != nil {
		closed, unread := ts.Closed(ctx)
		i := slices.IndexFunc(closed, func(t Task) bool { return t.ID == id })
		if i < 0 {
			return r, errors.Join(err, unread)
		}
		r.Task = closed[i]
	}
	for _, t := range ts.tracked() {
		if t.ID == id {
			r.LastRun, r.Paused = t.LastRun, ts.k.Budget.Held(t.cause())
		}
	}
	r.made = ts.k.Clock.Now()
	r.TodayUSD, r.TotalUSD, err = ts.k.Budget.TaskCost(ctx, id)
	return r, err
}

// Record says in a sentence or two when a task last ran, and what it has cost.
func (r Report) Record(zone *time.Location) string {
	words := fmt.Sprintf("It has cost $%.2f today, and $%.2f in all.", r.TodayUSD, r.TotalUSD)
	switch {
	case !r.Standing:
	case r.LastRun.IsZero():
		words = "It has not run yet. " + words
	default:
		words = "Last run: " + text.When(r.LastRun, r.made, zone) + ". " + words
	}
	if r.Paused {
		words += " It has had its share of the budget, and waits for the owner."
	}
	return words
}

func (c commands) taskShowCommand() *cobra.Command {
	show := func(ctx context.Context, args []string) error {
		id, err := cli.ParseID(args[0])
		if err != nil {
			return err
		}
		r, err := c.tasks.Report(ctx, id)
		if err != nil {
			return err
		}
		lines := []string{r.Describe(c.Kernel.Zone(), 4*maxWords), r.Record(c.Kernel.Zone())}
		if r.Check != "" {
			lines = append(lines, "Its check: "+r.Check)
		}
		for _, seq := range r.Evidence {
			e, err := c.Kernel.Stream.Get(seq)
			if err != nil {
				return err
			}
			lines = append(lines, fmt.Sprintf("Event %d, %s: %s", seq, cmp.Or(e.From, e.Type), text.Clip(e.Text, 1000)))
		}
		return c.One(r, "%s", strings.Join(lines, "\n"))
	}
	const short = "Show a task with the words that it rests on, its last run and its cost"
	return c.WithJSON(cli.ForAgent(c.Command("show ID", short, cobra.ExactArgs(1), show)))
}

// chat is /tasks.
func (ts *Tasks) chat(ctx context.Context, m inbox.Incoming, args string) (string, error) {
	if verb, id, _ := strings.Cut(args, " "); strings.EqualFold(verb, "end") {
		return ts.chatEnd(m.From, id)
	}
	list, err := ts.List(m.From)
	if err != nil {
		return "", err
	}
	reply, err := ts.bullets(ctx, list, m.From)
	others := ts.Count() - len(list)
	if err != nil || m.From != event.Owner || others <= 0 {
		return reply, err
	}
	// What someone asked for in a direct message is not for a whole channel to read.
	if !m.Direct {
		return reply + fmt.Sprintf("\n\nTasks and standing orders for other people: %d. "+
			"Send me `/tasks` in a direct message to see them.", others), nil
	}
	all, err := ts.List("")
	if err != nil {
		return "", err
	}
	isOwn := func(t Task) bool { return t.Requester == m.From || t.Assignee == m.From }
	theirs, err := ts.bullets(ctx, slices.DeleteFunc(all, isOwn), m.From)
	return reply + "\n\nFor other people:\n" + theirs, err
}

// Remaining tells a person who has stopped the running work which of their tasks go on. It is "" if none does.
func (ts *Tasks) Remaining(person string) (string, error) {
	const width = 150
	list, err := ts.List(person)
	var lines []string
	for _, t := range list {
		what := strings.TrimSuffix(text.Line(t.DoneWhen, width), ".")
		line := fmt.Sprintf("Task %d is still open: done when %s.", t.ID, what)
		if t.Standing {
			line = fmt.Sprintf("Standing order %d goes on: %s.", t.ID, what)
		}
		if t.Requester == person {
			lines = append(lines, fmt.Sprintf("%s To end it, send `/tasks end %d`.", line, t.ID))
		}
	}
	if person == event.Owner && ts.Count() > len(list) {
		lines = append(lines, "Other people's tasks and standing orders go on. `/tasks` shows them.")
	}
	return inbox.Bullets(lines, ""), err
}

// bullets lists tasks for a reader in a chat.
func (ts *Tasks) bullets(ctx context.Context, list []Task, reader string) (string, error) {
	var lines []string
	for _, t := range list {
		line := ts.inWords(t, reader)
		if t.Standing {
			r, err := ts.Report(ctx, t.ID)
			if err != nil {
				return "", err
			}
			line += " " + r.Record(ts.k.ZoneOf(reader))
		}
		lines = append(lines, line)
	}
	return inbox.Bullets(lines, "You have no open tasks."), nil
}

// inWords is a task in a few short sentences, for the person who asked for it or was handed it.
func (ts *Tasks) inWords(t Task, reader string) string {
	const width = 150
	var sentences []string
	add := func(show bool, sentence string) {
		if show {
			sentences = append(sentences, strings.TrimSuffix(sentence, ".")+".")
		}
	}
	what := text.Line(t.DoneWhen, width)
	withPerson := t.Assignee != event.Mind && ts.k.Inbox.Knows(t.Assignee)
	add(t.Standing, fmt.Sprintf("Standing order %d: %s", t.ID, what))
	add(!t.Standing, fmt.Sprintf("Task %d: done when %s", t.ID, what))
	add(t.Requester != reader, "It is for "+event.Person(t.Requester))
	add(t.Assignee == reader, "It is with you")
	add(withPerson && t.Assignee != reader, "It is with "+event.Person(t.Assignee))
	add(ts.jobs.IsRunning(t.Assignee), "It is running in the background")
	add(t.State == Blocked, "It is held up")
	add(!t.Due.IsZero(), "Due: "+ts.k.When(t.Due, reader))
	add(t.After.After(ts.k.Clock.Now()), "It waits until "+ts.k.When(t.After, reader))
	add(t.Next != "", "Next: "+text.Line(t.Next, width))
	add(t.Urgent != "", "Urgent: "+text.Line(t.Urgent, width))
	return strings.Join(sentences, " ")
}

func (ts *Tasks) chatEnd(person, number string) (string, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil {
		return "", errors.New("name the task by its number, as in /tasks end 42")
	}
	return fmt.Sprintf("Task %d has ended.", id), ts.End(person, id)
}

// End drops a task at the wish of its requester or the owner, and tells the mind.
func (ts *Tasks) End(person string, id int64) error {
	if ts.causeOf(id) == "" {
		return fmt.Errorf("task %d is not open; /tasks shows those that are", id)
	}
	_, err := ts.update(person, id, func(t *Task) (events []event.Event, _ error) {
		if person != t.Requester && person != event.Owner {
			return nil, fmt.Errorf("only %s or the owner can end task %d", t.Requester, id)
		}
		t.State, t.Note = Dropped, person+" ended it"
		events = append(events, event.Event{
			Type: event.Observation, Origin: "task",
			Text: fmt.Sprintf("%s ended task %d. Do no more for it, and remove any thinker that served it.", person, id),
		})
		if person != t.Requester {
			events = append(events, t.notice(fmt.Sprintf("The owner ended task %d: %s", id, text.Line(t.DoneWhen, 200))))
		}
		return events, nil
	})
	return err
}
