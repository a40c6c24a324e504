// Package memory keeps what the agent knows, and says when it does not know.
//
// A memory is a Markdown file that names its source. The agent can write any
// such file, so whatever makes a memory trusted is an event in the stream: that
// its source was checked, who linked it to another, and whose words a directive
// is. Recall needs no model and no network, and its text reaches a prompt only
// as a quotation.
package memory

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

// The kinds of memory.
const (
	Fact      = "fact"
	Directive = "directive"
	Workflow  = "workflow"
	Reference = "reference"
)

// IsKind reports whether a word is one of them.
func IsKind(word string) bool {
	return slices.Contains([]string{Fact, Directive, Workflow, Reference}, word)
}

// Everyone is the widest scope. The others are "person:HANDLE" and "project:NAME".
const Everyone = "everyone"

// The types of event that the package writes. Each has a Ref as its Data.
const (
	Added     = "memory"
	Linked    = "memory-link"
	Worked    = "memory-worked"
	Forgotten = "forgotten"
)

// Ref names a memory, and for a link how it bears on another.
type Ref struct {
	ID   string `json:"id"`
	Link string `json:"link,omitempty"`
	To   string `json:"to,omitempty"`
}

// Why a match is left out of recall.
const (
	Superseded = "superseded"
	Falsified  = "falsified"
	Expired    = "expired"
	Unsourced  = "unsourced"
)

// Text is recalled text. However it is formatted, it comes out as a quotation.
type Text struct{ words string }

// String quotes the text for a prompt.
func (t Text) String() string { return quote.Wrap("memory", t.words) }

// MarshalJSON gives the text to a program.
func (t Text) MarshalJSON() ([]byte, error) { return json.Marshal(t.words) }

// Print writes the text for a person to read, with each line indented.
func (t Text) Print(w io.Writer) error {
	_, err := io.WriteString(w, "    "+strings.ReplaceAll(text.Harmless(t.words), "\n", "\n    ")+"\n")
	return err
}

// Memory is a memory, or an event, as recall gives it.
type Memory struct {
	// ID is the file's name without ".md", or "event:SEQ".
	ID string `json:"id"`
	// In is "memory" or "stream". For an event, Kind is its type.
	In      string    `json:"in"`
	Kind    string    `json:"kind"`
	Scope   string    `json:"scope,omitempty"`
	Text    Text      `json:"text"`
	Source  string    `json:"source"`
	From    string    `json:"from,omitempty"`
	Time    time.Time `json:"time"`
	Age     string    `json:"age"`
	Expires time.Time `json:"expires,omitzero"`
	// Check is what the kernel knew of the source when the memory was added.
	Check string `json:"check,omitempty"`
	// Flags are reasons for care, such as SourceChanged.
	Flags []string `json:"flags,omitempty"`
	// Worked is when a workflow was last confirmed.
	Worked time.Time `json:"last_worked,omitzero"`
	// Excluded is why recall leaves it out, and ReplacedBy what stands in its place.
	Excluded   string   `json:"excluded,omitempty"`
	ReplacedBy []string `json:"replaced_by,omitempty"`
	// Unmatched holds, for what is only nearby, the question's words that it lacks.
	Unmatched []string `json:"unmatched,omitempty"`
	// Passage is the part of Text that Ask found to answer.
	Passage Text `json:"passage,omitzero"`

	item    int64 // its id in package search
	event   int64 // the event that is its source, or 0
	proof   Proof
	problem string // what is wrong with its file
}

func containsID(memories []Memory, id string) bool {
	return slices.ContainsFunc(memories, func(m Memory) bool { return m.ID == id })
}

// The flags of a memory.
const (
	SourceChanged = "source changed"
	SourceGone    = "source gone"
	NotRechecked  = "source not rechecked"
	Edited        = "edited since it was added"
	Doubtful      = "derives from a falsified memory"
	OwnWords      = "the agent's own words"
	Untried       = "not yet confirmed"
	NoAnswer      = "not an answer"
)

// Store is the memories of one home. It is safe for concurrent use.
type Store struct {
	k *kernel.Kernel
	// watched is set if something calls Changed for each change to the folder, while the daemon watches files.
	watched bool

	embedder embedder

	writing sync.Mutex // makes looking for a duplicate and adding one step

	sweeping sync.Mutex
	swept    time.Time    // the folder's modification time at the last sweep
	clean    atomic.Bool  // Changed has not been called since the last sweep
	changes  atomic.Int64 // how often it has been called

	listed   atomic.Pointer[[]string] // the memories that the prompt's index shows whole
	standing atomic.Pointer[[]string] // the directives that the prompt shows
}

// New adds the store's tables to the index. watched promises that something calls
// Changed for each change to the folder, while the daemon runs and files are watched.
func New(k *kernel.Kernel, watched bool) *Store {
	k.Index.Add(index.Table{Schema: schema, Add: addEvent})
	return &Store{k: k, watched: watched, embedder: embedder{reloaded: make(chan struct{}, 1)}}
}

// Part lists memories in the prompt, keeps their index and its vectors current, and warns of broken files.
func (s *Store) Part() kernel.Part {
	return kernel.Part{
		Name:     "memory",
		Run:      []func(context.Context){s.k.After(s.Refresh, Added, Linked), s.keepEmbedding},
		Reloaded: s.embedder.wake,
		Index:    []kernel.Section{s.Section},
		Warnings: s.warnings,
	}
}

func (s *Store) warnings() []string {
	problems, err := s.Problems(context.Background(), problemsShown)
	s.k.Report(err)
	return append(problems, s.embedder.warnings()...)
}

// Zone is the time zone of a date that is written without one.
func (s *Store) Zone() *time.Location { return s.k.Zone() }

func (s *Store) now() time.Time { return s.k.Clock.Now().In(s.Zone()) }

// digest is the same for texts that differ only in case, spacing or a closing full stop.
func digest(words string) string {
	return fingerprint(strings.TrimRight(strings.Join(strings.Fields(strings.ToLower(words)), " "), ".。"))
}

func fingerprint(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:12])
}
