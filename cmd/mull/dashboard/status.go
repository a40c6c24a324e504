package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/memory/forget"
)

// chatStatus is how one person's chat stands.
type chatStatus struct {
	Person  string `json:"person"`
	Private bool   `json:"private"`
	// Doing is the activity of the mind that they are talking to, and Busy whether that is work or a wait.
	Doing string `json:"doing"`
	Busy  bool   `json:"busy"`
	// Headline is for the chat's header. It tells of jobs as well.
	Headline string `json:"headline"`
	// Progress is the line about their own work, while there is any to stop.
	Progress string `json:"progress,omitempty"`
	// Waiting counts their messages that the mind has not answered.
	Waiting int `json:"waiting"`
	// Decisions are those that wait for them, named as in chatEvent.
	Decisions []string `json:"decisions"`
	// Erased changes whenever something has been forgotten, so that a browser drops what it holds.
	Erased string `json:"erased"`

	// changed closes when the mind's activity changes, and next is when time alone changes the status.
	changed <-chan struct{}
	next    time.Time
}

// statusTypes lists the types of event after which a chat, or its status, may differ.
func statusTypes() []string {
	return slices.Concat(chatTypes(), budget.Lifts(), []string{
		decision.Asked, private.Switched, forget.Finished, event.Command, event.Output, jobs.Started, jobs.Ended,
	})
}

func (s *server) chatStatus(ctx context.Context, device web.Device) (status chatStatus, err error) {
	homes, conversation := s.homesOf(device), web.Conversation(device.Account)
	status = chatStatus{Person: device.Person, Private: s.home.Private.IsOn(device.Person), Decisions: []string{}}
	if status.Erased, err = lastErasures(ctx, homes); err != nil {
		return status, err
	}
	now := work{paused: s.home.Budget.IsPaused()}
	for _, h := range homes {
		for _, id := range h.Decisions.For(device.Person) {
			status.Decisions = append(status.Decisions, h.decisionName(id))
		}
		for _, job := range h.Jobs.Running() {
			now.jobs++
			if job.For == device.Person && !h.Jobs.IsRunning(job.Parent) {
				now.theirJobs++
			}
		}
		lines, next, err := h.Progress.Lines()
		if err != nil {
			return status, err
		}
		status.Progress = cmp.Or(lines[conversation].Text, status.Progress)
		status.next = clock.Earliest(status.next, next)
	}

	mind := s.mindOf(device)
	now.activity, status.changed = mind.Loop.Activity()
	open, _ := mind.Inbox.Open()
	for _, m := range open {
		if m.Conversation == conversation {
			status.Waiting++
		}
	}
	status.Doing, status.Busy, status.Headline = now.doing(), now.mindIsBusy(), now.headline()
	switch {
	case status.Progress != "":
	case status.Waiting > 0 && status.Busy:
		status.Progress = status.Headline
	case now.theirJobs > 0:
		status.Progress = "Working on it"
	}
	return status, nil
}

// work is what goes on in the homes that a person can see.
type work struct {
	activity        loop.Activity
	paused          bool
	jobs, theirJobs int
}

func (w work) mindIsBusy() bool {
	return !w.paused && (w.activity.Doing == loop.Thinking || w.activity.Doing == loop.Working)
}

func (w work) doing() string {
	if w.paused {
		return "paused"
	}
	return cmp.Or(w.activity.Doing, "waking")
}

func (w work) headline() string {
	switch doing := w.doing(); {
	case w.paused && w.jobs > 0:
		return "Paused, with work still running"
	case w.paused:
		return "Paused"
	case doing == loop.Thinking:
		return "Thinking"
	case doing == loop.Working:
		return "Working"
	case doing == loop.Retrying:
		return "Hit a problem, and will try again"
	case w.activity.IsWait() && doing != loop.Resting: // such as "waiting for budget"
		return strings.ToUpper(doing[:1]) + doing[1:]
	case w.theirJobs > 1:
		return fmt.Sprintf("Working on %d things for you", w.theirJobs)
	case w.theirJobs == 1:
		return "Working for you"
	case w.jobs > 0:
		return "Working in the background"
	}
	return "Ready"
}

// lastErasures names the latest time that each home finished forgetting something.
func lastErasures(ctx context.Context, homes []chatHome) (string, error) {
	var last cursor
	for i, h := range homes {
		seqs, err := h.Index.Seqs(ctx, index.Query{Types: []string{forget.Finished}, Limit: 1})
		if err != nil {
			return "", err
		}
		if len(seqs) > 0 {
			last[i] = seqs[0]
		}
	}
	return last.String(), nil
}
