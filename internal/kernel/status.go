package kernel

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/thinkers"
)

// Status is how a home stands.
type Status struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	Paused  bool   `json:"paused"`
	loop.Activity
	Events int64 `json:"events"`
	Disk   Disk  `json:"disk"`
	// Open is the ids of the open messages.
	Open          []int64          `json:"open"`
	Jobs          []jobs.Job       `json:"jobs"`
	Tasks         int              `json:"tasks"`
	Approvals     int              `json:"approvals"`
	SpentTodayUSD float64          `json:"spent_today_usd"`
	CapTodayUSD   float64          `json:"cap_today_usd"`
	Sandbox       SandboxStatus    `json:"sandbox"`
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
func (k *Kernel) Status() (Status, error) {
	today, box := k.Budget.Today(), k.Box.Info()
	approvals, err := k.Decisions.Approvals()
	if err != nil {
		return Status{}, err
	}
	s := Status{
		Name: k.Config().Name, Running: k.Running(), Paused: k.Budget.IsPaused(), Events: k.Stream.Last(),
		Open: []int64{}, Jobs: append([]jobs.Job{}, k.Loop.Jobs.Running()...), Tasks: k.Tasks.Count(), Approvals: len(approvals),
		SpentTodayUSD: today.Spent, CapTodayUSD: today.Cap, Sandbox: SandboxStatus{box.Kind, box.Image, box.Running},
		Sources: []SourceStatus{}, Disk: k.disk(), Warnings: k.warnings(), Notices: []Notice{},
	}
	s.Activity, _ = k.Loop.Activity()
	open, _ := k.Inbox.Open()
	for _, m := range open {
		s.Open = append(s.Open, m.Seq)
	}
	for _, h := range k.Sources.Health() {
		s.Sources = append(s.Sources, SourceStatus{Name: h.Name, Pull: string(h.Pull), Fresh: h.Fresh})
	}
	if k.Shared == nil {
		s.Bridges = k.Hub.Statuses(k.Outbox.Backlogs())
	}
	for i := range s.Bridges {
		s.Bridges[i].Cause = k.Scrub(s.Bridges[i].Cause)
	}
	notices, err := k.Inbox.ForOwner()
	for _, e := range notices {
		s.Notices = append(s.Notices, Notice{e.Seq, e.Time, e.Text})
	}
	return s, err
}

// Bookkeeping lists the types of event that a person reading the stream can do without.
func Bookkeeping() []string {
	return []string{measured, budget.Reserved, budget.Spent, life.Chapter, life.Leave, decision.Asked, thinkers.Record, bridges.Sent, bridges.Read, tasks.Nudged, schedules.Moved}
}

// Describe puts an activity into words.
func (k *Kernel) Describe(a loop.Activity) string {
	if a.Until.IsZero() {
		return cmp.Or(a.Doing, "waking")
	}
	return fmt.Sprintf("%s until %s", a.Doing, a.Until.In(k.Config().Location).Format(time.TimeOnly))
}

// Headlines yields what the mind is doing and has spent, each time that it
// changes, until ctx ends. Unless all is set, it yields only the waits.
func (k *Kernel) Headlines(ctx context.Context, all bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for last := ""; ; {
			activity, changed := k.Loop.Activity()
			today := k.Budget.Today()
			line := fmt.Sprintf("%s · $%.2f of $%.2f today", k.Describe(activity), today.Spent, today.Cap)
			busy := activity.Doing == "" || activity.Doing == loop.Thinking || activity.Doing == loop.Working
			if line != last && (all || !busy) && !yield(line) {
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
