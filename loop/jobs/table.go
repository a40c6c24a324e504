package jobs

import (
	"maps"
	"slices"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// Table is the fold of the jobs that have not ended.
type Table struct {
	k        *kernel.Kernel
	state    *stream.Fold[state]
	underWay underWay
}

type state struct {
	Running []Job
	// Blocks has, for each branch, the command that waits for its output.
	Blocks   map[string]int64
	Lines    []Line
	Messages []Message
}

// NewTable adds the fold to the stream.
func NewTable(k *kernel.Kernel) *Table {
	return &Table{
		k:        k,
		state:    stream.NewFold(k.Stream, "jobs/2", (*state).apply),
		underWay: underWay{calls: map[*call]bool{}, settled: make(chan struct{})},
	}
}

// Part shows each branch its jobs, sends a message on a direct line to its job, and
// holds the calls that a job's blocks make to the job's money.
func (t *Table) Part() kernel.Part {
	return kernel.Part{Name: "job table", Now: []kernel.Section{t.section}, Intake: t.intake, Charge: t.charge}
}

func (s *state) apply(e event.Event) {
	switch e.Type {
	case event.Command:
		if s.Blocks == nil {
			s.Blocks = map[string]int64{}
		}
		s.Blocks[e.Branch] = e.Seq
	case event.Output:
		delete(s.Blocks, e.Branch)
	case Started:
		s.Running = append(s.Running, From(e))
		for _, above := range s.lineage(e.Branch)[1:] {
			above.Descendants++
		}
	case Ended:
		s.Running = slices.DeleteFunc(s.Running, func(j Job) bool { return j.ID == e.Branch })
		s.Lines = slices.DeleteFunc(s.Lines, func(l Line) bool { return l.Job == e.Branch })
		delete(s.Blocks, e.Branch)
	case budget.Spent:
		for _, job := range s.lineage(e.Branch) {
			job.USD += event.Unpack[budget.Entry](e.Data).USD
		}
	case event.Observation:
		if job := s.find(e.Actor); job != nil {
			job.Notes++
		}
	default:
		s.talk(e)
	}
	if job := s.find(e.Branch); job != nil {
		job.note(e)
	}
}

func (j *Job) note(e event.Event) {
	j.Active = e.Time
	switch e.Type {
	case event.Thought:
		j.Thought = e.Seq
	case Placed:
		j.Worker, j.Placed = event.Unpack[placement](e.Data).Worker, e.Time
	case Told, event.Message:
		j.Heard = e.Seq
	}
	startsBatch := e.Batch[0] == 0 || e.Batch[0] == e.Seq
	if startsBatch && e.InReply() {
		j.Turns++
	}
}

func (s *state) talk(e event.Event) {
	switch e.Type {
	case Attached, Detached:
		s.Lines = slices.DeleteFunc(s.Lines, func(l Line) bool {
			return l.Person == e.From && l.Conversation == e.Conversation
		})
		if e.Type == Attached && s.find(e.Branch) != nil {
			s.Lines = append(s.Lines, Line{e.Branch, e.From, e.Conversation})
		}
	case event.Message:
		if _, err := SeqOf(e.Branch); err == nil {
			open := inbox.Open{Seq: e.Seq, From: e.From, Conversation: e.Conversation, Time: e.Time}
			s.Messages = append(s.Messages, Message{e.Branch, open})
		}
	case event.Say, event.Pass:
		s.Messages = slices.DeleteFunc(s.Messages, func(m Message) bool { return slices.Contains(e.Re, m.Seq) })
	}
}

func (s *state) find(id string) *Job {
	if i := slices.IndexFunc(s.Running, func(j Job) bool { return j.ID == id }); i >= 0 {
		return &s.Running[i]
	}
	return nil
}

// lineage is a job and then its ancestors, as far as they run.
func (s *state) lineage(id string) (jobs []*Job) {
	for job := s.find(id); job != nil && len(jobs) <= maxDepth; job = s.find(job.Parent) {
		jobs = append(jobs, job)
	}
	return jobs
}

// Lineage returns a running job and then its ancestors. For any other branch it is empty.
func (t *Table) Lineage(id string) (jobs []Job) {
	t.state.Read(func(s *state) {
		for _, job := range s.lineage(id) {
			jobs = append(jobs, *job)
		}
	})
	return jobs
}

// Get returns a job if it is running.
func (t *Table) Get(id string) (Job, bool) {
	if lineage := t.Lineage(id); len(lineage) > 0 {
		return lineage[0], true
	}
	return Job{}, false
}

// Running returns the jobs that have not ended, oldest first.
func (t *Table) Running() []Job {
	return stream.View(t.state, func(s *state) []Job { return slices.Clone(s.Running) })
}

// blocks returns the jobs' commands that have no output, oldest first. The mind sees to its own.
func (t *Table) blocks() (seqs []int64) {
	t.state.Read(func(s *state) {
		for branch, seq := range s.Blocks {
			if branch != event.Mind {
				seqs = append(seqs, seq)
			}
		}
	})
	slices.Sort(seqs)
	return seqs
}

// Unfinished reads the whole of a stream that no home has open. It returns the commands
// that have no output, the mind's included, and the jobs that have not ended.
func Unfinished(from *stream.Stream) (blocks []int64, running []Job, err error) {
	var s state
	for e, err := range from.Scan(1) {
		if err != nil {
			return nil, nil, err
		}
		s.apply(e)
	}
	return slices.Sorted(maps.Values(s.Blocks)), s.Running, nil
}

// Lines returns the direct lines that are open.
func (t *Table) Lines() []Line {
	return stream.View(t.state, func(s *state) []Line { return slices.Clone(s.Lines) })
}

// Messages returns the messages to jobs that have no answer.
func (t *Table) Messages() []Message {
	return stream.View(t.state, func(s *state) []Message { return slices.Clone(s.Messages) })
}

// Any reports whether a job is running.
func (t *Table) Any() bool {
	return stream.View(t.state, func(s *state) bool { return len(s.Running) > 0 })
}

// IsRunning reports whether a branch is that of a running job.
func (t *Table) IsRunning(branch string) bool {
	_, running := t.Get(branch)
	return running
}

// Requester returns the person who asked for a running job, or "" if nobody did.
func (t *Table) Requester(branch string) (person string, running bool) {
	job, running := t.Get(branch)
	return job.For, running
}

// Person is the handle of whoever a caller acts for, or "" if nobody asked.
func (t *Table) Person(by kernel.Caller) (string, error) {
	if person, isJob := t.Requester(by.Branch); isJob {
		return person, nil
	}
	if by.Owner {
		return event.Owner, nil
	}
	asked, err := t.k.Request(by.Cause)
	return asked.From, err
}
