package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/thinkers"
)

const (
	// queuedEvents is how many events may wait for a slow terminal.
	queuedEvents = 64
	// noteLabel labels what mull says of itself, when nothing is wrong.
	noteLabel = "note"
)

// liveView is the stream as it happens, and a line that says what the mind is doing.
type liveView struct {
	events chan event.Event
	footer chan string
}

// printOr returns a log that shows its lines among the events, since stderr would
// break up the screen. A line that finds the view full goes to fallback.
func (v liveView) printOr(label string, fallback func(string)) func(string) {
	return func(line string) {
		e := event.Event{Type: label, Actor: event.Kernel, Branch: event.Mind, Time: time.Now(), Text: line}
		select {
		case v.events <- e:
		default:
			fallback(line)
		}
	}
}

func (v liveView) fill(ctx context.Context, h *app.Home, from int64, everyChange bool) {
	go func() {
		for line := range h.Headlines(ctx, everyChange) {
			deliver(ctx, v.footer, line)
		}
	}()
	skip := h.Bookkeeping()
	for e, err := range h.Stream.Follow(ctx, from) {
		if err != nil {
			h.Report(err)
		} else if plain, shown := inWords(e, h.Zone()); shown && !slices.Contains(skip, e.Type) {
			deliver(ctx, v.events, plain)
		}
	}
}

func deliver[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

// inWords rewrites an event for someone who is watching, with sentences in place of names and JSON.
// A record that has nothing to tell them is not shown. `mull log` has every event as it is stored.
func inWords(e event.Event, zone *time.Location) (plain event.Event, shown bool) {
	plain = e
	plain.Data = nil
	plain.Branch = ""
	if isJob := e.Branch != "" && strings.TrimRight(e.Branch, "0123456789") == "j"; isJob {
		plain.Branch = "background job " + e.Branch
	}
	switch e.Type {
	case event.Message, inbox.ChatCommand, event.Say, event.Pass, event.Notice,
		event.Thought, event.Command, event.Output, event.Error:
		return plain, true
	case event.Observation:
		plain.Origin = originInWords(e.Origin)
		return plain, true
	case jobs.Started, jobs.Ended: // whose sentences name the job
		plain.Branch = ""
		plain.Exit = nil
	}
	plain.Re = nil
	plain.Type, plain.Text = recordInWords(e, zone)
	return plain, plain.Text != ""
}

// originInWords says where an observation came from. It is "" for mull's own news, whose text says enough.
func originInWords(origin string) string {
	own := []string{
		event.Kernel, thinkers.News, "thinkers", "budget", "disk", "forget", "gate", "held", "history",
		"memory", "outbox", "project", "repair", "settings", "task",
	}
	switch kind, name, _ := strings.Cut(origin, ":"); {
	case slices.Contains(own, origin):
		return ""
	case origin == "schedule":
		return "a schedule"
	case kind == "job":
		return "background job " + name
	case kind == event.Source || kind == "thinker":
		return "the " + kind + " " + name
	}
	return origin
}

// recordInWords gives a label and a sentence for something that mull noted for itself.
func recordInWords(e event.Event, zone *time.Location) (label, sentence string) {
	switch e.Type {
	case tasks.Changed:
		return "task", taskInWords(e)
	case jobs.Started:
		return "job", fmt.Sprintf("Started background job %s: %s", jobs.From(e).ID, e.Text)
	case jobs.Ended:
		return "job", fmt.Sprintf("Background job %s has ended (%s).", e.Branch, event.Unpack[jobs.Ending](e.Data).State)
	case schedules.Added:
		s := event.Unpack[schedules.Schedule](e.Data)
		next := text.When(s.Next, e.Time, zone)
		return "schedule", fmt.Sprintf("Set for %s (%s): %s", next, s.Describe(zone), e.Text)
	case schedules.Removed:
		return "schedule", "A schedule was removed or replaced."
	case memory.Added:
		return "memory", "Saved a memory."
	case memory.Forgotten:
		return "memory", "Erased a memory."
	case budget.Raised:
		return "budget", fmt.Sprintf("Today's limit is now $%.2f.", event.Unpack[budget.Entry](e.Data).USD)
	case budget.Paused:
		return "budget", "Paused: no model is called until you resume."
	case budget.Resumed:
		return "budget", "Resumed."
	}
	if e.Text == "" {
		return "", ""
	}
	return noteLabel, strings.ReplaceAll(e.Type, "-", " ") + ": " + e.Text
}

// taskInWords starts with what has just happened to a task.
func taskInWords(e event.Event) string {
	t := tasks.From(e)
	change := cmp.Or(map[tasks.State]string{
		tasks.Blocked: "Held up on", tasks.Done: "Finished", tasks.Dropped: "Ended", tasks.Merged: "Merged",
	}[t.State], "Updated")
	if t.ID == e.Seq {
		change = "Opened"
	}
	kind := "task"
	if t.Standing {
		kind = "standing order"
	}
	return fmt.Sprintf("%s %s %d for %s: %s", change, kind, t.ID, event.Person(t.Requester), t.DoneWhen)
}
