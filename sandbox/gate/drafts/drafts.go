// Package drafts holds the agent's writes to the world until the owner approves them.
//
// What is sent is exactly what was stored and shown. It is sent at most once:
// the intent is in the stream before the request leaves, and a draft that a crash
// left there ends as outcome unknown. A draft's id is that of its decision.
package drafts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

// The types of event in this fold.
const (
	Drafted   = "draft"
	intended  = "sending"
	Receipted = "receipt"
)

const (
	// MaxBody is the size of the largest request.
	MaxBody = 50 << 20
	// maxHeld bounds the bodies of all open drafts together.
	maxHeld     = 250 << 20
	lifetime    = 24 * time.Hour
	keptDenials = 1000
	// decisionKind is the kind of decision that a draft waits for.
	decisionKind = "draft"
	// origin labels what is not evidence that something happened in the world.
	origin = "gate"
)

// Request is a write as the kernel saw it, without its body.
type Request struct {
	Service string      `json:"service"`
	Method  string      `json:"method"`
	URL     string      `json:"url"`
	Header  http.Header `json:"header,omitempty"`
	// Facts are what else the owner should see: unusual headers, a push's refs.
	Facts []string `json:"facts,omitempty"`
	// Pattern is the kind of write, as a rule names it, or "" if no rule may cover it.
	Pattern string `json:"pattern,omitempty"`
}

// Words are the agent's account of a write.
type Words struct {
	Why    string `json:"why,omitempty"`
	Expect string `json:"expect,omitempty"`
}

func (w Words) whole() bool { return w.Why != "" && w.Expect != "" }

// Draft is a stored write.
type Draft struct {
	ID int64 `json:"id"`
	Request
	Words
	Size   int64       `json:"size"`
	Time   time.Time   `json:"time"`
	Branch string      `json:"branch"`
	Cause  event.Cause `json:"cause"`
	// State is "waiting", "approved", "sending" or "closed".
	State string `json:"state"`

	data draftData
	blob string
}

type draftDetail struct {
	Request
	Words
}

type draftData struct {
	ID int64 `json:"id"`
	// Digest covers all that is sent. Same leaves out what may differ between
	// two tries at one request.
	Digest    string `json:"digest"`
	Same      string `json:"same"`
	Size      int64  `json:"size"`
	Explained bool   `json:"explained,omitempty"`
	Rule      int64  `json:"rule,omitempty"`
}

func digest(head, body []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%x %x", sha256.Sum256(head), sha256.Sum256(body))))
}

const (
	waiting  = "waiting"
	approved = "approved"
	sending  = "sending"
	closed   = "closed"
)

type entry struct {
	draftData
	Time  time.Time
	State string
	Told  bool
}

type denial struct {
	Same string
	ID   int64
}

type state struct {
	Open   []entry
	Denied []denial
}

func (s *state) apply(e event.Event) {
	if e.Type == Drafted {
		s.Open = append(s.Open, entry{draftData: event.Unpack[draftData](e.Data), Time: e.Time, State: waiting})
	}
	i := slices.IndexFunc(s.Open, func(open entry) bool { return slices.Contains(e.Re, open.ID) })
	if i < 0 {
		return
	}
	switch open := &s.Open[i]; e.Type {
	case event.Notice:
		open.Told = true
	case intended:
		open.State = sending
	case Receipted:
		if event.Unpack[receiptData](e.Data).Outcome == Denied {
			s.Denied = append(s.Denied[max(len(s.Denied)-keptDenials+1, 0):], denial{open.Same, open.ID})
		}
		s.Open = slices.Delete(s.Open, i, i+1)
	case decision.Decided:
		if choice := event.Unpack[decision.Data](e.Data).Choice; choice != nil && *choice == decision.Approve {
			open.State = approved
		}
	}
}

// Options are what a Store works with.
type Options struct {
	Stream    *stream.Stream
	Index     *index.Index
	Decisions *decision.Pending
	Inbox     *bridges.Inbox
	Rules     *rules.Rules
	// Scrub removes known secrets from text.
	Scrub func(string) string
	// Send makes a request, once. key is its idempotency key.
	Send func(ctx context.Context, r Request, body []byte, key string) Result
}

// Store is the drafts of one stream. It is safe for concurrent use.
type Store struct {
	opts  Options
	state *stream.Fold[state]

	taking sync.Mutex // so that no body is stored for a draft that is then refused
	live   sync.Map   // the ids that this process is sending
}

// New adds the fold to the stream.
func New(opts Options) *Store {
	s := &Store{opts: opts, state: stream.NewFold(opts.Stream, "drafts", (*state).apply)}
	opts.Decisions.Handle(decisionKind, s.decided)
	return s
}

func (s *Store) open() []entry {
	return stream.View(s.state, func(st *state) []entry { return slices.Clone(st.Open) })
}

func (s *Store) stateOf(id int64) string {
	for _, open := range s.open() {
		if open.ID == id {
			return open.State
		}
	}
	return closed
}

// Get returns a draft, open or not.
func (s *Store) Get(id int64) (Draft, error) {
	none := fmt.Errorf("there is no draft %d; `mull drafts` lists those that are open", id)
	if id < 1 || id >= s.opts.Stream.Last() {
		return Draft{}, none
	}
	e, err := s.opts.Stream.Get(id + 1) // it follows its decision, or the use of its rule
	if err != nil {
		return Draft{}, err
	}
	if e.Type != Drafted {
		return Draft{}, none
	}
	detail, data := event.Unpack[draftDetail](e.Detail), event.Unpack[draftData](e.Data)
	d := Draft{
		ID: id, Request: detail.Request, Words: detail.Words, Size: data.Size,
		Time: e.Time, Branch: e.Branch, Cause: e.Cause, State: s.stateOf(id), data: data,
	}
	if len(e.Files) > 0 {
		d.blob = e.Files[0].Blob
	}
	return d, nil
}

// Count is the number of open drafts.
func (s *Store) Count() int { return len(s.open()) }

// List returns the open drafts, oldest first.
func (s *Store) List() (list []Draft, err error) {
	for _, open := range s.open() {
		d, err := s.Get(open.ID)
		if err != nil {
			return nil, err
		}
		list = append(list, d)
	}
	return list, nil
}
