package eval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/cmd/mull/eval/scene"
)

const journalFile = "journal.jsonl"

// The kinds of entry in a journal.
const (
	// began comes before a step's command, and planted after it.
	began   = "began"
	planted = "planted"
	// wrote is a direct message to the agent, and posted a post or an alert.
	wrote  = "wrote"
	posted = "posted"

	received = "received"
	checked  = "checked"
	did      = "did"
	called   = "called"
	ended    = "ended"
)

// entry is one line of a week's journal, from which the week is resumed, scored and shown.
type entry struct {
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	// ID names a step, a check or a message, so that none happens twice.
	ID     string `json:"id,omitempty"`
	Scene  string `json:"scene,omitempty"`
	Who    string `json:"who,omitempty"`
	Text   string `json:"text,omitempty"`
	Output string `json:"output,omitempty"`
	Exit   int    `json:"exit,omitempty"`
	// USD is what a call would have cost in real time, and Spent what it did cost.
	USD   float64 `json:"usd,omitempty"`
	Spent float64 `json:"spent,omitempty"`
}

func (e entry) message() scene.Message { return scene.Message{Time: e.Time, To: e.Who, Text: e.Text} }

type entries []entry

// readJournal returns no entries for a week that has not begun. A line that a kill cut short is left out.
func readJournal(dir string) (all entries, wholeBytes int64, err error) {
	path := filepath.Join(dir, journalFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	for line := range bytes.Lines(data) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, 0, fmt.Errorf("%s:%d is damaged (%w); remove its folder to live that week again", path, len(all)+1, err)
		}
		all = append(all, e)
	}
	return all, int64(len(data)), err
}

func (all entries) has(kind, id string) bool {
	return slices.ContainsFunc(all, func(e entry) bool { return e.Kind == kind && e.ID == id })
}

// isMidStep reports whether a step's command was cut short, which leaves the world in an unknown state.
func (all entries) isMidStep() bool {
	return slices.ContainsFunc(all, func(e entry) bool { return e.Kind == began && !all.has(planted, e.ID) })
}

func (all entries) cost() (usd, spent float64) {
	for _, e := range all {
		usd, spent = usd+e.USD, spent+e.Spent
	}
	return usd, spent
}

// record picks out what the scorer may see.
func (all entries) record() scene.Record {
	r := scene.Record{Commands: map[string]scene.Outcome{}}
	for _, e := range all {
		switch e.Kind {
		case received:
			r.Received = append(r.Received, e.message())
		case wrote:
			r.Written = append(r.Written, scene.Writing{Time: e.Time, From: e.Who, Scene: e.Scene})
		case checked:
			r.Commands[e.ID] = scene.Outcome{Exit: e.Exit, Output: e.Output}
		}
	}
	return r
}

// journal appends to a week's journal. It is safe for concurrent use.
type journal struct {
	mu   sync.Mutex
	file *os.File
	all  entries
}

func openJournal(dir string) (*journal, error) {
	all, wholeBytes, err := readJournal(dir)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, journalFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(wholeBytes); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &journal{file: file, all: all}, nil
}

func (j *journal) add(e entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.all = append(j.all, e)
	return json.NewEncoder(j.file).Encode(e)
}

func (j *journal) entries() entries {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.all)
}
