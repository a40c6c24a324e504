package drafts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const (
	maxWords = 500
	// maxOpen leaves room, under the bound on decisions, to explain the last one.
	maxOpen = 99
)

// Refusal is a write that is not taken, with its cause and remedy.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Write is a request that the agent wants sent.
type Write struct {
	Request
	Words
	Body []byte
	// Gist, if set, stands for the body when two requests are compared.
	Gist   []byte
	Branch string
	Cause  event.Cause
}

// Answer is what became of a Write.
type Answer struct {
	ID int64
	// Text tells the agent that the draft waits, and what to do about it.
	Text string
	// Result is set instead if a rule let the write through.
	Result *Result
}

// Submit holds a write for the owner, or sends it if a rule covers it. A write
// that is open already gets the same id.
func (s *Store) Submit(ctx context.Context, w Write) (Answer, error) {
	for _, part := range []string{string(event.Pack(w.Request)), string(w.Body)} {
		if s.opts.Scrub(part) != part {
			return Answer{}, Refusal("the request holds one of the owner's keys, so it was not taken")
		}
	}
	if w.Gist == nil {
		w.Gist = w.Body
	}
	d := Draft{Request: w.Request, Words: w.tidy(), Size: int64(len(w.Body)), Branch: w.Branch, Cause: w.Cause}
	d.data = draftData{Digest: digest(event.Pack(w.Request), w.Body), Same: digest([]byte(w.Method+" "+w.URL), w.Gist)[:32], Size: d.Size}
	d, err := s.take(d, w.Body)
	if err != nil {
		return Answer{}, err
	}
	if d.data.Rule == 0 || d.State != "" {
		return Answer{ID: d.ID, Text: d.held()}, nil
	}
	result, err := s.send(ctx, d)
	return Answer{ID: d.ID, Result: &result}, err
}

func (w Words) tidy() Words { return Words{text.Line(w.Why, maxWords), text.Line(w.Expect, maxWords)} }

// take stores a draft. If its like is open it returns that, which has a State.
func (s *Store) take(d Draft, body []byte) (Draft, error) {
	s.taking.Lock()
	defer s.taking.Unlock()
	like, err := s.admit(d)
	switch {
	case err != nil:
		return Draft{}, err
	case like.ID != 0 && like.State == waiting && !like.Explained && d.whole():
		return s.explain(like.ID, d.Words)
	case like.ID != 0:
		return s.Get(like.ID)
	}
	if d.blob, err = s.keep(body); err != nil {
		return Draft{}, err
	}
	_, err = s.opts.Stream.Update(func(next int64) ([]event.Event, error) {
		d.ID, d.data.ID = next, next
		rule, count := s.opts.Rules.Use(d.Pattern)
		if rule == 0 {
			asked, err := s.ask(d, body)
			return []event.Event{asked, d.event(), d.observation(d.Branch, origin, d.held())}, err
		}
		d.data.Rule = rule
		s.live.Store(d.ID, true)
		return []event.Event{count, d.event(), d.mark(intended)}, nil
	})
	if err != nil {
		s.live.Delete(d.ID)
	}
	return d, err
}

// admit refuses what was denied or has no room, and finds an open draft of the same request.
func (s *Store) admit(d Draft) (like entry, err error) {
	s.state.Read(func(st *state) {
		held := d.Size
		for _, open := range st.Open {
			if open.Same == d.data.Same {
				like = open
				return
			}
			held += open.Size
		}
		if i := slices.IndexFunc(st.Denied, func(old denial) bool { return old.Same == d.data.Same }); i >= 0 {
			err = Refusal(fmt.Sprintf("the owner denied this same request as draft %d, so it is not put again; `mull receipts` has the reason", st.Denied[i].ID))
		} else if len(st.Open) >= maxOpen || held > maxHeld {
			err = Refusal("too many drafts wait for the owner already; try again once some are settled")
		}
	})
	return like, err
}

func (s *Store) keep(body []byte) (blob string, err error) {
	if len(body) > 0 {
		blob, _, err = s.opts.Stream.PutBlob(bytes.NewReader(body))
	}
	return blob, err
}

// Body returns a draft's body, once it has checked the whole draft against its digest.
func (s *Store) Body(d Draft) (body []byte, err error) {
	if d.blob != "" {
		var blob stream.Blob
		if blob, err = s.opts.Stream.OpenBlob(d.blob); err != nil {
			return nil, err
		}
		body = make([]byte, min(blob.Size(), MaxBody))
		_, err = io.ReadFull(blob, body)
		err = errors.Join(err, blob.Close())
	}
	if err == nil && digest(event.Pack(d.Request), body) != d.data.Digest {
		return nil, fmt.Errorf("draft %d is no longer as it was stored: it was erased or altered", d.ID)
	}
	return body, err
}

// ask returns a draft's decision without its notice, which Announce gives in its own time.
func (s *Store) ask(d Draft, body []byte) (event.Event, error) {
	_, events, err := s.opts.Decisions.Put(d.ID, decision.Decision{
		Kind: decisionKind, Cause: d.Cause, Text: d.Describe(body), Expires: s.opts.Stream.Clock().Now().Add(lifetime),
	})
	if errors.Is(err, decision.ErrTooMany) {
		return event.Event{}, Refusal(err.Error())
	} else if err != nil {
		return event.Event{}, err
	}
	return events[0], nil
}

// Explain adds the agent's words to a draft that lacks them. Nothing may change
// under an id that the owner could approve, so the draft gets a new one.
func (s *Store) Explain(id int64, words Words) (Answer, error) {
	s.taking.Lock()
	defer s.taking.Unlock()
	d, err := s.explain(id, words.tidy())
	return Answer{ID: d.ID, Text: d.held()}, err
}

func (s *Store) explain(id int64, words Words) (Draft, error) {
	old, err := s.Get(id)
	if err != nil {
		return Draft{}, err
	}
	d, settled := old, Refusal(fmt.Sprintf("draft %d no longer waits, and cannot be changed", id))
	d.Words = Words{cmp.Or(words.Why, old.Why), cmp.Or(words.Expect, old.Expect)}
	switch {
	case old.State != waiting:
		return Draft{}, settled
	case old.whole():
		return Draft{}, Refusal(fmt.Sprintf("draft %d has its reasons already, and cannot be changed", id))
	case !d.whole():
		return Draft{}, errors.New("give both --why and --expect")
	}
	body, err := s.Body(old)
	if err == nil {
		d.blob, err = s.keep(body) // its own copy, so that forgetting the old draft leaves this one whole
	}
	if err != nil {
		return Draft{}, err
	}
	_, err = s.opts.Stream.Update(func(next int64) ([]event.Event, error) {
		if s.stateOf(id) != waiting {
			return nil, settled
		}
		d.ID, d.data.ID = next, next
		asked, err := s.ask(d, body)
		withdrawn := old.mark(decision.Decided)
		withdrawn.Data = event.Pack(decision.Data{Kind: decisionKind, Choice: new(decision.Expired)})
		return []event.Event{asked, d.event(), withdrawn, old.receipt(Replaced, 0, fmt.Sprintf("by draft %d, which has the agent's reasons", next))}, err
	})
	return d, err
}

func (d Draft) event() event.Event {
	d.data.Explained = d.whole()
	e := event.Event{Type: Drafted, Branch: d.Branch, Cause: d.Cause, Text: d.line(), Data: event.Pack(d.data), Detail: event.Pack(draftDetail{d.Request, d.Words})}
	if d.blob != "" {
		e.Files = []event.File{{Name: "body", Blob: d.blob, Size: d.Size}}
	}
	return e
}

func (d Draft) mark(kind string) event.Event {
	return event.Event{Type: kind, Branch: d.Branch, Cause: d.Cause, Re: []int64{d.ID}}
}

func (d Draft) observation(branch, from, words string) event.Event {
	return event.Event{Type: event.Observation, Actor: event.Kernel, Branch: branch, Cause: d.Cause, Origin: from, Text: words}
}
