package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

// Record is any job, running or ended, with its words.
type Record struct {
	Job
	State State  `json:"state"`
	Text  string `json:"text"`
	// Result is its answer or output once it has ended, and its newest thought until then.
	Result string    `json:"result,omitempty"`
	Exit   *int      `json:"exit,omitempty"`
	Ended  time.Time `json:"ended,omitzero"`
	// EndSeq is the event that ended it.
	EndSeq int64 `json:"end_seq,omitempty"`
}

// Find returns one job, running or ended.
func (t *Table) Find(ctx context.Context, id string) (Record, error) {
	seq, err := SeqOf(id)
	if err != nil {
		return Record{}, err
	}
	started, err := t.k.Stream.Get(seq)
	if err != nil && seq > 0 && seq <= t.k.Stream.Last() {
		return Record{}, err
	}
	if started.Type != Started {
		return Record{}, fmt.Errorf("there is no job %s; `mull job list --all` shows them", id)
	}
	r := Record{Job: From(started), State: Running, Text: started.Text}
	if job, running := t.Get(r.ID); running {
		var thought event.Event
		r.Job = job
		if job.Thought != 0 {
			thought, err = t.k.Stream.Get(job.Thought)
		}
		r.Result = thought.Text
		return r, err
	}
	ends, err := t.k.Index.Find(ctx, index.Query{Branch: r.ID, Types: []string{Ended}, Limit: 1})
	r.State = Unknown
	for _, end := range ends {
		ending := event.Unpack[Ending](end.Data)
		r.State, r.Worker, r.Progress = ending.State, ending.Worker, ending.Progress
		r.Result, r.Exit = end.Text, end.Exit
		r.Ended, r.EndSeq = end.Time, end.Seq
	}
	return r, err
}

// List returns the running jobs, or with n above 0 the newest n of all jobs, oldest first.
func (t *Table) List(ctx context.Context, n int) (records []Record, err error) {
	var seqs []int64
	if n > 0 {
		seqs, err = t.k.Index.Seqs(ctx, index.Query{Types: []string{Started}, Limit: n})
	} else {
		for _, job := range t.Running() {
			seqs = append(seqs, job.Seq)
		}
	}
	if err != nil {
		return nil, err
	}
	records = make([]Record, len(seqs))
	for i, seq := range seqs {
		if records[i], err = t.Find(ctx, ID(seq)); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Wait returns a job once it has ended.
func (t *Table) Wait(ctx context.Context, id string) (Record, error) {
	ended, stop := t.k.Stream.Watch(Ended)
	defer stop()
	for {
		r, err := t.Find(ctx, id)
		if err != nil || r.State != Running {
			return r, err
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return r, ctx.Err()
		}
	}
}

// Node is a job in a tree.
type Node struct {
	Record
	Depth int `json:"depth"`
}

// Tree orders records so that each is followed by its descendants.
func Tree(records []Record) (nodes []Node) {
	known, children := map[string]bool{}, map[string][]Record{}
	for _, r := range records {
		parent := r.Parent
		known[r.ID] = true
		if !known[parent] {
			parent = event.Mind
		}
		children[parent] = append(children[parent], r)
	}
	var walk func(parent string, depth int)
	walk = func(parent string, depth int) {
		for _, r := range children[parent] {
			nodes = append(nodes, Node{r, depth})
			walk(r.ID, depth+1)
		}
	}
	walk(event.Mind, 0)
	return nodes
}

// section is the part of <now> with one line for each job that the branch started.
func (t *Table) section(ctx context.Context, s kernel.Situation) string {
	var lines []string
	if job, isJob := t.Get(s.Branch); isJob {
		lines = append(lines,
			fmt.Sprintf("You are job %s, on turn %d of at most %d.", job.ID, job.Turns+1, job.MaxTurns))
		if job.Worker != "" {
			lines = append(lines, "You are on another machine, with only the files that you were given. "+
				"Only what you leave in out/ comes back.")
		}
	}
	mine := slices.DeleteFunc(t.Running(), func(job Job) bool { return job.Parent != s.Branch })
	for _, job := range mine {
		r, err := t.Find(ctx, job.ID)
		t.k.Report(err)
		age := t.k.Clock.Now().Sub(job.Started).Round(time.Second)
		line := fmt.Sprintf("Job %s for %s, running %s", job.ID, cmp.Or(job.For, "yourself"), age)
		if job.Kind == SubMind {
			line += ", " + text.Count(job.Turns, "turn")
		}
		if job.On != "" {
			line += ", " + job.whereabouts()
		}
		width := quotationWidth(s.Tokens, len(mine))
		line += ": " + quote.Line(r.Text, width)
		if r.Result != "" {
			line += " | last thought: " + quote.Line(r.Result, width)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// quotationWidth is how many characters a job's goal, or its last thought, gets when some lines share the section.
func quotationWidth(tokens, lines int) int {
	const charsAToken, fixedChars, narrowest, widest = 4, 60, 20, 120
	forBoth := tokens*charsAToken/lines - fixedChars
	width := max(forBoth/2, narrowest)
	return min(width, widest)
}
