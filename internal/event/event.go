// Package event defines the one kind of record in the stream, and its line format.
//
// An event has fixed fields, which the hash chain covers for good, and free
// text (Text, Detail and Files), which the chain covers through a salted
// digest so that it can be erased.
package event

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The types that every reader knows. Packages that keep records of their own
// declare those types beside their folds.
const (
	Message     = "message"
	Say         = "say"
	Pass        = "pass"
	Notice      = "notice"
	Thought     = "thought"
	Command     = "command"
	Output      = "output"
	Observation = "observation"
	Error       = "error"
	// Goal starts a branch with what it is to do, and Tell steers one. Both are shown to it as messages.
	Goal = "job"
	Tell = "tell"
)

// Fixed names of actors, branches and people.
const (
	Kernel = "kernel" // an actor
	Mind   = "mind"   // an actor, and the main branch
	Owner  = "owner"  // the owner's handle
)

// Source is the kind of the cause, and of the origin, of an item from a source: "source:NAME".
const Source = "source"

// Event is one line of the stream.
type Event struct {
	Seq    int64     `json:"seq"`
	Time   time.Time `json:"time"`
	Type   string    `json:"type"`
	Actor  string    `json:"actor"`
	Branch string    `json:"branch"`
	Cause  Cause     `json:"cause"`

	From         string  `json:"from,omitempty"`
	To           string  `json:"to,omitempty"`
	Conversation string  `json:"conversation,omitempty"`
	Re           []int64 `json:"re,omitempty"`
	Exit         *int    `json:"exit,omitempty"`

	// Origin, Produced and Observed are an observation's provenance.
	Origin   string    `json:"origin,omitempty"`
	Produced time.Time `json:"produced,omitzero"`
	Observed time.Time `json:"observed,omitzero"`
	// Wake marks an event that needs the mind's attention, and so ends a rest.
	Wake bool `json:"wake,omitempty"`
	// Key names something that must be recorded only once.
	Key string `json:"key,omitempty"`
	// Data holds a type's own ids, numbers and states. It can never be erased,
	// so anything that a person or the model wrote goes in Text or Detail.
	Data json.RawMessage `json:"data,omitempty"`
	// Batch is the first and last seq of the events stored together with this one.
	Batch [2]int64 `json:"batch,omitzero"`

	Text   string          `json:"text,omitempty"`
	Detail json.RawMessage `json:"detail,omitempty"`
	Files  []File          `json:"files,omitempty"`
	// Blob is where the stream keeps a large Text. Reading an event fills Text in.
	Blob string `json:"blob,omitempty"`
	// Erased is set once forget has removed or rewritten the free text.
	Erased bool `json:"erased,omitempty"`

	// Prev is the Chain of the event before.
	Prev  string `json:"prev,omitempty"`
	Chain string `json:"chain,omitempty"`

	line []byte
}

// Answer returns an event, such as a notice or a pass, for e's sender, about e and in its conversation.
func (e Event) Answer(kind string, cause Cause, text string) Event {
	return Event{Type: kind, Cause: cause, To: e.From, Conversation: e.Conversation, Re: []int64{e.Seq}, Text: text}
}

// InReply reports whether the model wrote e as part of a reply. It is the one test of whether an event is from a turn.
func (e Event) InReply() bool {
	return e.Actor == e.Branch && e.Origin == "" && slices.Contains([]string{Thought, Say, Pass, Command}, e.Type)
}

// File is an attachment, whose bytes are a blob of the stream.
type File struct {
	Name string `json:"name"`
	Blob string `json:"blob"`
	Size int64  `json:"size"`
	Type string `json:"type,omitempty"`
	// Path is where the sandbox sees a copy, if it has one.
	Path string `json:"path,omitempty"`
}

// Cause is why work is being done: Self, Upkeep, or "KIND:ID".
type Cause string

// The causes that nobody asked for.
const (
	Self   Cause = "self"
	Upkeep Cause = "upkeep"
)

// Kinds of cause, besides Message and Source, that the budget tells apart.
const (
	// Task is work on something that is owed to a person, and Order is work on a task with no end.
	Task  = "task"
	Order = "order"
)

// Because names the event of a kind ("message", "task", "schedule") as a cause.
func Because(kind string, seq int64) Cause { return Cause(fmt.Sprintf("%s:%d", kind, seq)) }

// Kind is the cause without its id.
func (c Cause) Kind() string {
	kind, _, _ := strings.Cut(string(c), ":")
	return kind
}

// Seq is the event that the cause names, whose From is the person who asked, or 0.
func (c Cause) Seq() int64 {
	kind, id, _ := strings.Cut(string(c), ":")
	if seq, err := strconv.ParseInt(id, 10, 64); err == nil && kind != Source {
		return seq
	}
	return 0
}

// Pack encodes one of mull's own structs for Data or Detail.
func Pack[T any](value T) json.RawMessage {
	raw, err := marshal(value)
	if err != nil {
		panic(fmt.Sprintf("event: %T cannot be stored: %v", value, err))
	}
	return raw
}

// Unpack decodes Data or Detail. What is absent, erased or of another shape
// reads as the zero value, so that one odd event cannot stop a fold.
func Unpack[T any](raw json.RawMessage) T {
	var value, zero T
	if len(raw) == 0 || json.Unmarshal(raw, &value) != nil {
		return zero
	}
	return value
}

// Person is how a sentence names whoever has a handle: "sam", or "the owner".
func Person(handle string) string {
	if handle == Owner {
		return "the owner"
	}
	return handle
}
