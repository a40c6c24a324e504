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
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

const (
	maxWords = 500
	// maxOpen is below the limit on pending decisions, because explaining a draft needs one more for a moment.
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
	// Gist, if set, is compared in place of the body to tell whether two requests are the same.
	Gist []byte
	// Inspect, if set, works out the Action and Changes of an Account. It is called only if the write will wait.
	Inspect func(context.Context) Account
	Branch  string
	Cause   event.Cause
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
		if s.k.Scrub(part) != part {
			return Answer{}, Refusal("the request holds one of the owner's keys, so it was not taken")
		}
	}
	if w.Gist == nil {
		w.Gist = w.Body
	}
	d := Draft{Request: w.Request, Words: w.tidy(), Size: int64(len(w.Body)), Branch: w.Branch, Cause: w.Cause}
	const sameLength = 32 // the fold keeps many of these, so they are cut short
	d.data = draftData{
		Digest: digest(event.Pack(w.Request), w.Body),
		Same:   digest([]byte(w.Method+" "+w.URL), w.Gist)[:sameLength],
		Size:   d.Size,
	}
	if rule, _ := s.rules.Use(d.forRules()); rule == 0 && w.Inspect != nil {
		d.Account = w.Inspect(ctx)
	}
	origin, err := s.k.Budget.Origin(w.Cause)
	if err != nil {
		return Answer{}, err
	}
	d.Agent, d.For = s.k.Config().Name, origin.Person
	d, err = s.store(d, w.Body)
	if err != nil {
		return Answer{}, err
	}
	alreadyOpen := d.State != ""
	if d.data.Rule == 0 || alreadyOpen {
		return Answer{ID: d.ID, Text: d.heldText()}, nil
	}
	result, err := s.send(ctx, d)
	return Answer{ID: d.ID, Result: &result}, err
}

func (w Words) tidy() Words { return Words{text.Line(w.Why, maxWords), text.Line(w.Expect, maxWords)} }

// store adds a draft to the stream. If the same request is open already, it
// returns that draft instead. Only such a draft has a State.
func (s *Store) store(d Draft, body []byte) (Draft, error) {
	s.storing.Lock()
	defer s.storing.Unlock()
	duplicate, err := s.admit(d)
	switch {
	case err != nil:
		return Draft{}, err
	case duplicate.ID != 0 && duplicate.State == waiting && !duplicate.Explained && d.hasReason():
		return s.explain(duplicate.ID, d.Words)
	case duplicate.ID != 0:
		return s.Get(duplicate.ID)
	}
	if d.blob, err = s.storeBody(body); err != nil {
		return Draft{}, err
	}
	_, err = s.k.Stream.Update(func(next int64) ([]event.Event, error) {
		d.ID, d.data.ID = next, next
		rule, count := s.rules.Use(d.forRules())
		if rule == 0 {
			asked, err := s.ask(d, body)
			return []event.Event{asked, d.draftedEvent(), d.observation(d.Branch, rules.Origin, d.heldText())}, err
		}
		d.data.Rule = rule
		s.inFlight.Store(d.ID, true)
		return []event.Event{count, d.draftedEvent(), d.newEvent(intended)}, nil
	})
	if err != nil {
		s.inFlight.Delete(d.ID)
	}
	return d, err
}

// admit returns the open draft of the same request, if there is one. It refuses
// a request that was denied before, or that there is no room for.
func (s *Store) admit(d Draft) (duplicate entry, err error) {
	s.state.Read(func(st *state) {
		held := d.Size
		for _, open := range st.Open {
			if open.Same == d.data.Same {
				duplicate = open
				return
			}
			held += open.Size
		}
		i := slices.IndexFunc(st.Denied, func(old denial) bool { return old.Same == d.data.Same })
		if i >= 0 {
			err = Refusal(fmt.Sprintf("the owner denied this same request as draft %d, so it is not put again; "+
				"`mull receipts` has the reason", st.Denied[i].ID))
		} else if len(st.Open) >= maxOpen || held > maxHeld {
			err = Refusal("too many drafts wait for the owner already; try again once some are settled")
		}
	})
	return duplicate, err
}

func (s *Store) storeBody(body []byte) (blob string, err error) {
	if len(body) > 0 {
		blob, _, err = s.k.Stream.PutBlob(bytes.NewReader(body))
	}
	return blob, err
}

// Body returns a draft's body, once it has checked the whole draft against its digest.
func (s *Store) Body(d Draft) (body []byte, err error) {
	if d.blob != "" {
		var blob stream.Blob
		if blob, err = s.k.Stream.OpenBlob(d.blob); err != nil {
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

// ask returns the event that asks for a draft's approval. It leaves out the notice, which Announce gives later.
func (s *Store) ask(d Draft, body []byte) (event.Event, error) {
	_, events, err := s.k.Decisions.Put(d.ID, decision.Decision{
		Kind: decisionKind, Cause: d.Cause, Text: d.Describe(body), Expires: s.k.Clock.Now().Add(lifetime),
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
	s.storing.Lock()
	defer s.storing.Unlock()
	d, err := s.explain(id, words.tidy())
	return Answer{ID: d.ID, Text: d.heldText()}, err
}

func (s *Store) explain(id int64, words Words) (Draft, error) {
	old, err := s.Get(id)
	if err != nil {
		return Draft{}, err
	}
	d := old
	settled := Refusal(fmt.Sprintf("draft %d no longer waits, and cannot be changed", id))
	d.Words = Words{cmp.Or(words.Why, old.Why), cmp.Or(words.Expect, old.Expect)}
	switch {
	case old.State != waiting:
		return Draft{}, settled
	case old.hasReason() && old.Expect != "":
		return Draft{}, Refusal(fmt.Sprintf("draft %d has its reasons already, and cannot be changed", id))
	case !d.hasReason():
		return Draft{}, errors.New("give the reason with --why")
	}
	body, err := s.Body(old)
	if err != nil {
		return Draft{}, err
	}
	d.blob, err = s.storeBody(body) // its own copy, so that forgetting the old draft leaves this one whole
	if err != nil {
		return Draft{}, err
	}
	_, err = s.k.Stream.Update(func(next int64) ([]event.Event, error) {
		if s.stateOf(id) != waiting {
			return nil, settled
		}
		d.ID, d.data.ID = next, next
		asked, err := s.ask(d, body)
		withdrawn := old.newEvent(decision.Decided)
		withdrawn.Data = event.Pack(decision.Data{Kind: decisionKind, Choice: new(decision.Expired)})
		replaced := old.receipt(Replaced, 0, fmt.Sprintf("by draft %d, which has the agent's reasons", next))
		return []event.Event{asked, d.draftedEvent(), withdrawn, replaced}, err
	})
	return d, err
}

func (d Draft) draftedEvent() event.Event {
	d.data.Explained = d.hasReason()
	e := event.Event{
		Type: Drafted, Branch: d.Branch, Cause: d.Cause, Text: d.line(),
		Data: event.Pack(d.data), Detail: event.Pack(draftDetail{d.Request, d.Words, d.Account}),
	}
	if d.blob != "" {
		e.Files = []event.File{{Name: "body", Blob: d.blob, Size: d.Size}}
	}
	return e
}

func (d Draft) newEvent(kind string) event.Event {
	return event.Event{Type: kind, Branch: d.Branch, Cause: d.Cause, Re: []int64{d.ID}}
}

func (d Draft) observation(branch, from, words string) event.Event {
	return event.Event{
		Type: event.Observation, Actor: event.Kernel, Branch: branch, Cause: d.Cause, Origin: from, Text: words,
	}
}
