// Package rules lets the agent send some kinds of write unasked.
//
// Only the owner makes a rule, by writing it or by approving an offer. It has a
// daily limit, and is suspended by the first failure or denial.
package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// Origin labels the gate's own events. Unlike a service's reply, they are
// no evidence that something happened in the world.
const Origin = "gate"

const (
	// changed is the type of every event in this fold. Its Text is the pattern.
	changed = "rule"
	// offerKind is the kind of decision that offers a rule.
	offerKind = "rule"

	earnedAfter = 3
	// DailyLimit is the limit of an earned rule, and the usual one of a written rule.
	DailyLimit = 10
	// keptKinds bounds the kinds that are remembered without having a rule.
	keptKinds = 200
)

// The steps of a changed event.
const (
	succeeded = "succeeded"
	broken    = "broken"
	declined  = "declined"
	made      = "made"
	used      = "used"
	revoked   = "revoked"
)

type change struct {
	Kind    string `json:"kind"`
	Step    string `json:"step"`
	Day     string `json:"day,omitempty"`
	Limit   int    `json:"limit,omitempty"`
	Written bool   `json:"written,omitempty"`
}

// record is what is known of one kind of write.
type record struct {
	Kind     string
	Seq      int64 // of an event that holds the pattern
	Streak   int
	Declined bool

	Rule      int64 // or 0
	Limit     int
	Day       string
	Used      int
	Suspended bool
	// Written is set if the owner wrote the rule, whose pattern may then cover many kinds.
	Written bool
}

func apply(records *[]record, e event.Event) {
	if e.Type != changed {
		return
	}
	c := event.Unpack[change](e.Data)
	r := record{Kind: c.Kind}
	if i := slices.IndexFunc(*records, func(r record) bool { return r.Kind == c.Kind }); i >= 0 {
		r = (*records)[i]
		*records = slices.Delete(*records, i, i+1) // it moves to the end, as the newest
	}
	switch c.Step {
	case succeeded:
		r.Seq = e.Seq
		r.Streak++
	case broken:
		r.Streak = 0
		r.Suspended = r.Rule != 0
	case declined:
		r.Declined = true
	case made:
		r = record{Kind: c.Kind, Rule: e.Seq, Limit: c.Limit, Written: c.Written}
	case used:
		r.Used = r.usedOn(c.Day) + 1
		r.Day = c.Day
	case revoked:
		r = record{Kind: c.Kind}
	}
	oldestWithoutRule := slices.IndexFunc(*records, func(r record) bool { return r.Rule == 0 })
	if oldestWithoutRule >= 0 && len(*records) >= keptKinds {
		*records = slices.Delete(*records, oldestWithoutRule, oldestWithoutRule+1)
	}
	*records = append(*records, r)
}

// usedOn returns how often the rule was used on a day. An earlier day counts as
// the latest one, so that setting the clock back does not reset the count.
func (r record) usedOn(day string) int {
	if day > r.Day {
		return 0
	}
	return r.Used
}

// Rules holds the rules, and the approvals that lead to them. Its methods that
// return events are for a caller inside stream.Update.
type Rules struct {
	k     *kernel.Kernel
	state *stream.Fold[[]record]
}

// New adds the fold to the stream.
func New(k *kernel.Kernel) *Rules {
	rs := &Rules{k: k, state: stream.NewFold(k.Stream, "rules", apply)}
	k.Decisions.Handle(offerKind, rs.answered)
	return rs
}

// NotFound is the error for an id that names no rule.
func NotFound(id int64) error { return fmt.Errorf("there is no rule %d; `mull rules` lists them", id) }

func kindOf(pattern string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(pattern))) }

func (rs *Rules) find(match func(record) bool) record {
	return stream.View(rs.state, func(records *[]record) record {
		if i := slices.IndexFunc(*records, match); i >= 0 {
			return (*records)[i]
		}
		return record{}
	})
}

func (rs *Rules) of(kind string) record {
	return rs.find(func(r record) bool { return r.Kind == kind })
}

func (rs *Rules) today() string { return rs.k.Clock.Now().In(rs.k.Zone()).Format(time.DateOnly) }

func (c change) event(pattern string) event.Event {
	return event.Event{Type: changed, Text: pattern, Data: event.Pack(c)}
}

// Use returns the rule that lets a write through and the event that counts it, or 0.
func (rs *Rules) Use(w Write) (rule int64, count event.Event) {
	day := rs.today()
	for _, r := range rs.covering(w) {
		if r.active() && r.usedOn(day) < r.Limit {
			return r.Rule, change{Kind: r.Kind, Step: used, Day: max(day, r.Day)}.event("")
		}
	}
	return 0, count
}

func (r record) active() bool { return r.Rule != 0 && !r.Suspended }

// Succeeded counts an approved write that went well, and may offer a rule. The
// first event must get seq next.
func (rs *Rules) Succeeded(next int64, w Write) []event.Event {
	pattern := w.Pattern
	kind := kindOf(pattern)
	r := rs.of(kind)
	if pattern == "" || r.Declined || slices.ContainsFunc(rs.covering(w), record.active) {
		return nil
	}
	events := []event.Event{change{Kind: kind, Step: succeeded}.event(pattern)}
	if r.Streak+1 < earnedAfter {
		return events
	}
	question := fmt.Sprintf(
		"The last %d requests of this kind were approved, and each went well:\n\n    %s\n\n"+
			"May I send up to %d a day without asking, whatever they contain? A * stands for a number or an id. "+
			"If one fails I will ask again, and you can take this back on the dashboard or with `mull rules revoke`.",
		r.Streak+1, pattern, DailyLimit)
	_, offer, err := rs.k.Decisions.Put(next+1, decision.Decision{
		Kind: offerKind, Subject: kind, Cause: event.Upkeep, Text: question,
	})
	rs.k.Report(err) // the next success offers it again
	return append(events, offer...)
}

// Broken records a denial or a failure. The count of approvals starts again, and each rule for it is suspended.
func (rs *Rules) Broken(w Write) (events []event.Event) {
	for _, r := range rs.covering(w) {
		events = append(events, change{Kind: r.Kind, Step: broken}.event(""))
		if !r.active() {
			continue
		}
		words := fmt.Sprintf("A request of this kind failed or was denied:\n\n    %s\n\n"+
			"So the rule that let me send it is suspended, and I will ask again about all that it covered.", w.Pattern)
		if r.Written {
			words += " The same `mull rules add` puts it back in force."
		}
		events = append(events, rs.k.Inbox.Notice(event.Owner, words))
	}
	return events
}

func (rs *Rules) answered(o decision.Outcome) ([]event.Event, error) {
	r := rs.of(o.Subject)
	switch {
	case o.Choice == decision.Expired:
		return nil, nil
	case o.Choice == decision.Deny:
		return []event.Event{change{Kind: o.Subject, Step: declined}.event("")}, nil
	case r.Streak < earnedAfter:
		const why = "I will keep asking after all: since I offered, a request of that kind has failed or was denied."
		return []event.Event{rs.k.Inbox.Notice(event.Owner, why)}, nil
	}
	last, err := rs.k.Stream.Get(r.Seq)
	return []event.Event{
		change{Kind: r.Kind, Step: made, Limit: DailyLimit}.event(last.Text),
		madeNews(DailyLimit, last.Text),
	}, err
}

// Rule is a kind of write that needs no approval.
type Rule struct {
	ID        int64     `json:"id"`
	Pattern   string    `json:"pattern"`
	Made      time.Time `json:"made"`
	Limit     int       `json:"daily_limit"`
	UsedToday int       `json:"used_today"`
	Suspended bool      `json:"suspended"`
}

// List returns the rules, oldest first.
func (rs *Rules) List() (rules []Rule, err error) {
	for _, r := range stream.View(rs.state, func(records *[]record) []record { return slices.Clone(*records) }) {
		if r.Rule == 0 {
			continue
		}
		e, err := rs.k.Stream.Get(r.Rule)
		if err != nil {
			return nil, err
		}
		rules = append(rules, Rule{
			ID: r.Rule, Pattern: e.Text, Made: e.Time,
			Limit: r.Limit, UsedToday: r.usedOn(rs.today()), Suspended: r.Suspended,
		})
	}
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Compare(a.ID, b.ID) })
	return rules, nil
}

// Revoke ends a rule.
func (rs *Rules) Revoke(id int64) error {
	_, err := rs.k.Stream.Update(func(int64) ([]event.Event, error) {
		r := rs.find(func(r record) bool { return r.Rule == id })
		if r.Rule == 0 {
			return nil, NotFound(id)
		}
		e, err := rs.k.Stream.Get(id)
		words := "The owner revoked a rule, so these are drafts again: " + e.Text
		return []event.Event{
			change{Kind: r.Kind, Step: revoked}.event(""),
			{Type: event.Observation, Origin: Origin, Text: words},
		}, err
	})
	return err
}
