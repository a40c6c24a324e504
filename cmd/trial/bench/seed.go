package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/memory/life"
)

// longRests keeps idle turns out of the measurements.
const longRests = "[loop]\nbackoff_base = '1h'\nbackoff_cap = '1h'\n"

// aged returns a home that has lived through this many events, with its index built, and more tables for its config.
func (b bench) aged(ctx context.Context, events int, tables string) (*trial.Mull, error) {
	home, err := os.MkdirTemp(b.Dir, "home-")
	if err != nil {
		return nil, err
	}
	if b.cache != "" && events > youngEvents {
		home = filepath.Join(b.cache, fmt.Sprint("mull-bench-", events))
	}
	seeded := filepath.Join(home, "seeded")
	if _, err := os.Stat(seeded); err != nil {
		if err := os.RemoveAll(home); err != nil {
			return nil, err
		}
		if err := seed(ctx, filepath.Join(home, "stream"), int64(events)); err != nil {
			return nil, err
		}
	}
	m, err := b.New(home, longRests+tables)
	if err != nil {
		return nil, err
	}
	status := m.Command(ctx, "status")
	status.Stderr = os.Stderr // it shows the index's progress
	if err := errors.Join(status.Run(), os.WriteFile(seeded, nil, 0o600)); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// unsynced makes seeding quick. Nothing is measured on it.
type unsynced struct{ stream.Dir }

type unsyncedFile struct{ stream.File }

func (unsyncedFile) Sync() error { return nil }

func (u unsynced) Open(name string, flag int) (stream.File, error) {
	f, err := u.Dir.Open(name, flag)
	return unsyncedFile{f}, err
}

const (
	eventGap     = 20 * time.Second
	chapterTurns = 100
	keptSpans    = 9
)

// seeder writes a life as the loop would: priced turns, some with a message and
// most with a block, in chapters that are summarised and merged.
type seeder struct {
	*stream.Stream
	life  *life.Life
	dice  *rand.Rand
	words *rand.Zipf
	born  time.Time
	err   error
}

func seed(ctx context.Context, dir string, events int64) error {
	opened, err := stream.Open(stream.Options{FS: unsynced{stream.Dir(dir)}, Clock: clock.System{}})
	if err != nil {
		return err
	}
	dice := rand.New(rand.NewPCG(1, 0))
	s := &seeder{Stream: opened, life: life.New(opened), dice: dice, words: rand.NewZipf(dice, 1.2, 2, 50_000)}
	s.born = time.Now().Add(-time.Duration(events+100) * eventGap)
	// Lives of every length end just after a chapter, so that their prompts are alike.
	for s.Last() < events && s.err == nil {
		for n := 0; n < chapterTurns && s.Last() < events; n++ {
			s.turn(n)
		}
		s.chapter()
		s.err = errors.Join(s.err, ctx.Err())
	}
	for packed := true; packed && s.err == nil; {
		packed, s.err = s.Compress()
	}
	return errors.Join(s.err, s.Close())
}

func (s *seeder) now() time.Time { return s.born.Add(time.Duration(s.Last()) * eventGap) }

// add stores events together, and returns the last one's seq.
func (s *seeder) add(events ...event.Event) int64 {
	for i := range events {
		events[i].Time = s.now()
	}
	s.err = errors.Join(s.err, s.Record(events...))
	return s.Last()
}

// prose has a few common words and many rare ones, as language does.
func (s *seeder) prose(words int) string {
	var out []byte
	for range words/2 + s.dice.IntN(words) {
		for n := s.words.Uint64() + 80; n > 0; n /= 80 {
			out = append(out, "bcdfghklmnprstvz"[n%16], "aeiou"[n/16%5])
		}
		out = append(out, ' ')
	}
	return string(out)
}

func (s *seeder) turn(n int) {
	cause, reply := event.Self, []event.Event{{Type: event.Thought, Text: s.prose(40)}}
	if n%10 == 0 {
		from := fmt.Sprint("p", s.dice.IntN(8))
		in := inbox.TerminalConversation(from)
		seq := s.add(event.Event{Type: event.Message, Actor: from, From: from, Conversation: in, Text: s.prose(30)})
		cause = event.Because(event.Message, seq)
		reply = append(reply, event.Event{
			Type: event.Say, To: from, Conversation: in, Re: []int64{seq}, Text: s.prose(50),
		})
	}
	if n%3 != 0 {
		reply = append(reply, event.Event{Type: event.Command, Text: "grep -r " + s.prose(4)})
	}
	bill := model.Bill{Usage: model.Usage{Input: 15_000, Cached: 14_500, Output: 150}, USD: 0.008}
	entry := event.Pack(budget.Entry{
		Day: s.now().UTC().Format(time.DateOnly), Model: "fake", Thinker: event.Mind, Bill: bill,
	})
	call := s.add(event.Event{Type: budget.Reserved, Cause: cause, Data: entry})
	s.add(event.Event{Type: budget.Spent, Cause: cause, Re: []int64{call}, Data: entry})
	for i := range reply {
		reply[i].Actor, reply[i].Cause = event.Mind, cause
	}
	if command := s.add(reply...); n%3 != 0 {
		s.add(event.Event{Type: event.Output, Cause: cause, Re: []int64{command}, Exit: new(0), Text: s.prose(60)})
	}
}

func summary() string {
	return strings.Repeat("Sam asked for the report, and I sent it on Monday. ", 22)
}

func (s *seeder) chapter() {
	if s.err = errors.Join(s.err, s.life.Close(s.Last())); s.err != nil {
		return
	}
	spans := s.life.Spans()
	s.add(event.Event{Type: life.Summary, Actor: "recap", Data: event.Pack(spans[len(spans)-1]), Text: summary()})
	if len(spans) > keptSpans {
		// Merging neighbours at random leaves summaries of every age in the prompt.
		run := spans[s.dice.IntN(len(spans)-3):]
		merged := life.Span{First: run[0].First, Last: run[2].Last, Since: run[0].Since, Until: run[2].Until}
		s.add(event.Event{
			Type: life.Summary, Actor: "recap", Re: []int64{run[0].ID, run[1].ID, run[2].ID},
			Data: event.Pack(merged), Text: summary(),
		})
	}
	s.err = errors.Join(s.err, s.life.Leave())
}
