// Package drafts holds the agent's writes to the world until the owner approves them.
//
// What is sent is exactly what was stored and shown. It is sent at most once: the
// intent to send is stored before the request leaves, and if mull crashes after that,
// the draft ends with an unknown outcome. A draft's id is that of its decision.
package drafts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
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

// Words are the agent's reasons for a write.
type Words struct {
	Why    string `json:"why,omitempty"`
	Expect string `json:"expect,omitempty"`
}

func (w Words) hasReason() bool { return w.Why != "" }

// Account is what the kernel worked out about a write when it was made.
type Account struct {
	// Agent is the agent's name, and For the person whose request led to the write, if any.
	Agent string `json:"agent,omitempty"`
	For   string `json:"for,omitempty"`
	// Action says what a push does, in words that follow "wants to". Changes are its commits and files, a line each.
	Action  string   `json:"action,omitempty"`
	Changes []string `json:"changes,omitempty"`
}

// IsPush reports whether the request is git's push.
func (r Request) IsPush() bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL, rules.PushPath) && !strings.Contains(r.URL, "?") &&
		r.Header.Get("Content-Type") == "application/x-git-receive-pack-request"
}

func (r Request) forRules() rules.Write { return rules.Write{Pattern: r.Pattern, URL: r.URL} }

// Draft is a stored write.
type Draft struct {
	ID int64 `json:"id"`
	Request
	Words
	Account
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
	Account
}

type draftData struct {
	ID int64 `json:"id"`
	// Digest is a hash of all that is sent. Same is a hash that leaves out whatever
	// may differ between two attempts at one request, so that a repeat is recognised.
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
	Told  bool // the owner has had a notice of it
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
	open := &s.Open[i]
	switch e.Type {
	case event.Notice:
		open.Told = true
	case intended:
		open.State = sending
	case Receipted:
		if event.Unpack[receiptData](e.Data).Outcome == Denied {
			s.Denied = append(s.Denied, denial{open.Same, open.ID})
			excess := max(len(s.Denied)-keptDenials, 0)
			s.Denied = s.Denied[excess:]
		}
		s.Open = slices.Delete(s.Open, i, i+1)
	case decision.Decided:
		choice := event.Unpack[decision.Data](e.Data).Choice
		if choice != nil && *choice == decision.Approve {
			open.State = approved
		}
	}
}

// Sender makes the request of a draft, once. key is its idempotency key.
type Sender interface {
	Send(ctx context.Context, r Request, body []byte, key string) Result
}

// Store is the drafts of one stream. It is safe for concurrent use.
type Store struct {
	k      *kernel.Kernel
	rules  *rules.Rules
	sender Sender
	state  *stream.Fold[state]

	// storing is held from the checks on a draft until it is stored, so that no body is kept for a refused one.
	storing sync.Mutex
	// inFlight holds the ids that this process is sending under a rule.
	inFlight sync.Map
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, rules *rules.Rules, sender Sender) *Store {
	s := &Store{k: k, rules: rules, sender: sender, state: stream.NewFold(k.Stream, "drafts", (*state).apply)}
	k.Decisions.Handle(decisionKind, s.decided)
	k.Decisions.Deputize(decisionKind, func(asked decision.Decision) []string {
		d, err := s.Get(asked.ID)
		k.Report(err) // then only the owner can decide
		return s.Approvers(d)
	})
	return s
}

// Approvers returns who may now decide on a draft, besides the owner.
func (s *Store) Approvers(d Draft) (handles []string) {
	cfg := s.k.Config()
	callsTool := strings.HasPrefix(d.URL, "mcp://")
	for _, service := range cfg.Services {
		if service.Name == d.Service && !callsTool {
			handles = append(handles, service.Approvers...)
		}
	}
	for _, server := range cfg.MCP {
		if server.Name == d.Service && callsTool {
			handles = append(handles, server.Approvers...)
		}
	}
	slices.Sort(handles)
	return slices.DeleteFunc(slices.Compact(handles), func(handle string) bool { return handle == event.Owner })
}

// ErrNotFound is what NotFound wraps.
var ErrNotFound = errors.New("there is no draft")

// NotFound is the error for an id that names no draft.
func NotFound(id int64) error {
	return fmt.Errorf("%w %d; `mull drafts` lists those that are open", ErrNotFound, id)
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
	if id < 1 || id >= s.k.Stream.Last() {
		return Draft{}, NotFound(id)
	}
	e, err := s.k.Stream.Get(id + 1) // the id is the seq of the decision or the rule's use, just before the draft
	if err != nil {
		return Draft{}, err
	}
	if e.Type != Drafted {
		return Draft{}, NotFound(id)
	}
	detail := event.Unpack[draftDetail](e.Detail)
	data := event.Unpack[draftData](e.Data)
	d := Draft{
		ID: id, Request: detail.Request, Words: detail.Words, Account: detail.Account, Size: data.Size,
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
