// Package jobs is work that runs beside the mind: a command, or a sub-mind with a
// branch of its own. The Table is the fold of the jobs that have not ended, and the
// Supervisor starts, steers, stops and resumes them.
//
// Jobs form trees. Depth, fan-out and money are bounded over a whole tree, and
// a job that would exceed a bound is refused rather than queued, so parents that
// wait for children cannot deadlock. Only a job for a worker waits, and none on a worker can ask for another.
package jobs

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/memory/life"
)

// The types of event in this fold. All are on the job's own branch.
const (
	// Started has a Spec as its Data, and the command or goal as its Text.
	Started = event.Goal
	// Ended has an Ending as its Data, and the output or answer as its Text.
	Ended = "job-end"
	// Placed says that a job has its worker, and so may have begun. Its Data names the worker.
	Placed = "job-placed"
	// Told steers a job while it runs.
	Told = event.Tell
	// Attached and Detached open and close a person's direct line to a job.
	Attached = "attach"
	Detached = "detach"
)

// The kinds of job.
const (
	Command = "command"
	SubMind = "mind"
)

// Spec is what a job is started with.
type Spec struct {
	Kind string `json:"kind"`
	// Parent is the branch that started it, and Block the command there, or the schedule, that did.
	Parent string `json:"parent"`
	Block  int64  `json:"block,omitempty"`
	// Waited is set when a caller waits for the answer, and so nobody else is told.
	Waited bool `json:"waited,omitempty"`
	// ByHand is set throughout a tree that the owner waits for.
	ByHand bool `json:"by_hand,omitempty"`
	// Quiet keeps a command that succeeds with no output from waking anyone.
	Quiet bool `json:"quiet,omitempty"`
	// Listens gives a command what it is told, as JSON Lines on stdin.
	Listens bool `json:"listens,omitempty"`
	// On is the worker that it asked for, or "any".
	On string `json:"on,omitempty"`
	// Fork, if set, is where the mind's prompt stood when the job began from it.
	Fork   *life.Place `json:"fork,omitempty"`
	Role   string      `json:"role,omitempty"`
	Effort string      `json:"effort,omitempty"`
	Limits
}

// Limits end a job. MaxUSD covers its descendants too. A zero is no limit.
type Limits struct {
	MaxTurns   int     `json:"max_turns,omitempty"`
	MaxSeconds float64 `json:"max_seconds,omitempty"`
	MaxUSD     float64 `json:"max_usd,omitempty"`
}

// Time is MaxSeconds as a duration.
func (l Limits) Time() time.Duration { return time.Duration(l.MaxSeconds * float64(time.Second)) }

// State is how a job stands.
type State = loop.State

// The states of a job.
const (
	Running State = "running"
	Done          = loop.Done
	Failed        = loop.Failed
	Stopped       = loop.Stopped
	Unknown       = loop.Unknown
)

// Progress is what a job has done so far. USD includes its descendants.
type Progress struct {
	Turns int     `json:"turns"`
	USD   float64 `json:"usd"`
}

// Ending is how a job ended.
type Ending struct {
	State State `json:"state"`
	// Worker is where it ran, if not at home.
	Worker string `json:"worker,omitempty"`
	Progress
}

// Job is a job that has not ended.
type Job struct {
	// ID is also the name of its branch.
	ID  string `json:"id"`
	Seq int64  `json:"seq"`
	Spec
	Cause event.Cause `json:"cause"`
	// For is the person who asked for it, if anyone did.
	For     string    `json:"for,omitempty"`
	Started time.Time `json:"started"`
	Progress
	// Worker is where it runs, once it has a slot, and Placed since when.
	Worker string    `json:"worker,omitempty"`
	Placed time.Time `json:"placed,omitzero"`
	// Active is the time of its newest event, and Thought the seq of its newest thought.
	Active  time.Time `json:"active"`
	Thought int64     `json:"thought,omitempty"`
	// Heard is the newest event that told it something.
	Heard int64 `json:"heard,omitempty"`
	// Notes counts the observations that it has sent.
	Notes int `json:"notes,omitempty"`
	// Descendants counts every job that was ever started below it.
	Descendants int `json:"descendants,omitempty"`
}

// Waiting reports whether the job has yet to get its worker.
func (j Job) Waiting() bool { return j.On != "" && j.Worker == "" }

// ID names the job that the event with this seq starts.
func ID(seq int64) string { return fmt.Sprintf("j%d", seq) }

// SeqOf is the reverse of ID. It takes the number alone too.
func SeqOf(id string) (int64, error) {
	seq, err := strconv.ParseInt(strings.TrimPrefix(id, "j"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a job's id; ids look like j42", id)
	}
	return seq, nil
}

// From reads a Started event.
func From(e event.Event) Job {
	return Job{
		ID: e.Branch, Seq: e.Seq, Spec: event.Unpack[Spec](e.Data),
		Cause: e.Cause, For: e.From, Started: e.Time, Active: e.Time,
	}
}

// Line is a person's direct line to a job.
type Line struct{ Job, Person, Conversation string }

// Message is an open message that went straight to a job.
type Message struct {
	Job string
	inbox.Open
}
