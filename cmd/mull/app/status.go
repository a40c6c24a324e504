package app

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/upkeep"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox/worker"
)

// Status is how a home stands.
type Status struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	Paused  bool   `json:"paused"`
	loop.Activity
	Events int64       `json:"events"`
	Disk   upkeep.Size `json:"disk"`
	// Open is the ids of the open messages.
	Open          []int64          `json:"open"`
	Jobs          []jobs.Job       `json:"jobs"`
	Tasks         int              `json:"tasks"`
	Approvals     int              `json:"approvals"`
	SpentTodayUSD float64          `json:"spent_today_usd"`
	CapTodayUSD   float64          `json:"cap_today_usd"`
	Sandbox       SandboxStatus    `json:"sandbox"`
	Workers       []worker.Status  `json:"workers,omitempty"`
	Sources       []SourceStatus   `json:"sources"`
	Bridges       []bridges.Status `json:"bridges"`
	Warnings      []string         `json:"warnings"`
	// Notices are the latest that were meant for the owner.
	Notices []Notice `json:"notices"`
}

// SandboxStatus is the sandbox's part of Status.
type SandboxStatus struct {
	Kind    string `json:"kind"`
	Image   string `json:"image,omitempty"`
	Running bool   `json:"running"`
}

// InWords says where commands run.
func (s SandboxStatus) InWords() string {
	switch {
	case s.Image == "host":
		return s.Kind + ", with this machine's own programs (the image `host`)"
	case s.Image != "":
		return s.Kind + ", with the image " + s.Image
	case s.Running:
		return s.Kind
	case s.Kind == "auto":
		return "not started; mull will pick a kind that works here"
	}
	return s.Kind + ", not started"
}

// SourceStatus is one source's part of Status.
type SourceStatus struct {
	Name  string `json:"name"`
	Pull  string `json:"pull"`
	Fresh bool   `json:"fresh"`
}

// Notice is something that the kernel told the owner.
type Notice struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// Status reads only folds and a bounded number of events, however long the stream is.
func (h *Home) Status() (Status, error) {
	approvals, err := h.Decisions.Approvals()
	if err != nil {
		return Status{}, err
	}
	notices, err := h.Inbox.ForOwner()
	if err != nil {
		return Status{}, err
	}
	today, box := h.Budget.Today(), h.Box.Info()
	activity, _ := h.Loop.Activity()
	s := Status{
		Name: h.Config().Name, Running: h.Running(), Paused: h.Budget.IsPaused(), Activity: activity,
		Events: h.Stream.Last(), Disk: h.Disk.Size(), Tasks: h.Tasks.Count(), Approvals: len(approvals),
		SpentTodayUSD: today.Spent, CapTodayUSD: today.Cap,
		Sandbox: SandboxStatus{box.Kind, box.Image, box.Running},
		Bridges: h.bridgeStatuses(), Warnings: h.Warnings(),
		// JSON shows these as empty lists, not as null.
		Open: []int64{}, Jobs: []jobs.Job{}, Sources: []SourceStatus{}, Notices: []Notice{},
	}
	s.Jobs = append(s.Jobs, h.Jobs.Running()...)
	if h.Workers != nil {
		s.Workers = h.Workers.Statuses()
	}
	open, _ := h.Inbox.Open()
	for _, m := range open {
		s.Open = append(s.Open, m.Seq)
	}
	for _, source := range h.Sources.Health() {
		s.Sources = append(s.Sources, SourceStatus{Name: source.Name, Pull: string(source.Pull), Fresh: source.Fresh})
	}
	for _, e := range notices {
		mended := strings.HasPrefix(e.Key, settingsKey) && !slices.Contains(s.Warnings, e.Text)
		if !mended && !h.Budget.IsOutdated(e) {
			s.Notices = append(s.Notices, Notice{e.Seq, e.Time, e.Text})
		}
	}
	return s, nil
}

func (h *Home) bridgeStatuses() []bridges.Status {
	if h.Hub == nil {
		return nil
	}
	statuses := h.Hub.Statuses(h.Outbox.Backlogs())
	for i := range statuses {
		statuses[i].Cause = h.Scrub(statuses[i].Cause)
	}
	return statuses
}

// Headlines yields what the mind is doing and has spent, each time that it
// changes, until ctx ends. Unless all is set, it yields only the waits.
// The first line of each pair is exact, for programs and logs. The second is for a chat.
func (h *Home) Headlines(ctx context.Context, all bool) iter.Seq2[string, string] {
	return func(yield func(exact, plain string) bool) {
		var last string
		for {
			activity, changed := h.Loop.Activity()
			today := h.Budget.Today()
			spent := fmt.Sprintf(" · $%.2f of $%.2f today", today.Spent, today.Cap)
			line := activity.Describe(h.Zone()) + spent
			wanted := line != last && (all || activity.IsWait())
			if wanted && !yield(line, h.activityInWords(activity, event.Owner)+spent) {
				return
			}
			last = line
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}
