package prompt

import (
	"context"
	"iter"
	"slices"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/memory/life"
)

// maxReplay is the most events that are read one after another to fill the window.
const maxReplay = 3000

// restart empties the window, so that it is read again from where the prompt begins.
func (b *Builder) restart(set Settings) {
	b.settings = set
	b.place = b.opts.Past.Place()
	b.window = window{}
	b.read = b.place.Left
	b.aside = map[int64]bool{}
	b.settled = false
}

// catchUp brings the window up to the end of the stream.
func (b *Builder) catchUp(set Settings) error {
	if set != b.settings {
		b.restart(set)
	}
	last := b.k.Stream.Last()
	events, err := b.unread(last)
	if err != nil {
		return err
	}
	place := b.opts.Past.Place()
	if place.Left != b.place.Left {
		b.window.keep(slices.Clone(b.window.after(place.Left)))
		b.settled = false
	}
	b.place = place
	if err := b.add(events); err != nil {
		b.settings = Settings{} // the window may end halfway through a reply
		return err
	}
	b.read = max(b.read, last)
	return nil
}

// unread yields the events that the window lacks. When the mind is far behind,
// it reads only the newest of those that it is shown, and the rest leave.
func (b *Builder) unread(last int64) (iter.Seq2[event.Event, error], error) {
	if b.opts.Branch != event.Mind || last-b.read <= maxReplay {
		return b.k.Stream.Scan(b.read + 1), nil
	}
	shown := []string{
		event.Message, event.Say, event.Pass, event.Notice, event.Thought, event.Command,
		event.Output, event.Observation, event.Error, life.Summary, life.Aside,
	}
	events, err := b.k.Index.Find(context.Background(), index.Query{
		Branch: event.Mind, After: b.read, Before: last + 1, Types: shown,
	})
	if err == nil && len(events) == index.MaxLimit {
		err = b.skipTo(events[0].Seq - 1)
	}
	return func(yield func(event.Event, error) bool) {
		for _, e := range events {
			if e.Seq > b.place.Left && !yield(e, nil) {
				return
			}
		}
	}, err
}

func (b *Builder) skipTo(last int64) error {
	if b.opts.Past.Place().Closed < last {
		if err := b.opts.Past.Close(last); err != nil {
			return err
		}
	}
	return b.opts.Past.Leave()
}

// add puts this branch's events in the window: each reply as one piece, and each other event as its own.
func (b *Builder) add(events iter.Seq2[event.Event, error]) error {
	var reply []event.Event
	for e, err := range events {
		if err != nil {
			return err
		}
		b.read = e.Seq
		inherited := e.Branch == event.Mind && e.Seq <= b.opts.Fork
		if e.Branch != b.opts.Branch && !inherited {
			continue
		}
		if len(reply) > 0 && (!e.InReply() || e.Seq > reply[0].Batch[1]) {
			b.addTurn(reply)
			reply = nil
		}
		if e.InReply() {
			reply = append(reply, e)
		} else if err := b.addEvent(e); err != nil {
			return err
		}
	}
	if len(reply) > 0 {
		b.addTurn(reply)
	}
	return nil
}

// addTurn adds a reply. Speakers must alternate, so a line with the time keeps two replies apart.
func (b *Builder) addTurn(reply []event.Event) {
	piece := turn(reply)
	b.missed = nil
	if b.shown > 0 { // or else the reply is from before a restart
		b.missed = b.window.needingTurn(b.shown)
	}
	if n := len(b.window.pieces); n > 0 && b.window.pieces[n-1].Assistant {
		at := reply[0].Time.In(b.settings.Zone).Format("15:04")
		b.window.add(Piece{Seq: piece.Seq, Text: `<later time="` + at + `"/>` + "\n"})
	}
	b.window.add(piece)
}

func (b *Builder) addEvent(e event.Event) error {
	if e.Type == life.Aside && len(e.Re) > 0 {
		if !b.window.holds(e.Re[0]) {
			b.settled = false // it may be a summary in the life so far
		}
		b.window.setAside(e.Re[0])
		b.aside[e.Re[0]] = true
	}
	piece, err := b.renderEvent(e)
	if err == nil && piece.Text != "" {
		b.window.add(piece)
	}
	return err
}

// Wake is what has come since a turn.
type Wake struct {
	// Cause is that of the next turn, or "" if nothing calls for one.
	Cause event.Cause
	// Continues is set if that is a block's output, so that a run of blocks goes on.
	Continues bool
	// News is set if anything was observed, even if it can wait.
	News bool
	// Orders are the standing orders that something has set off.
	Orders []event.Cause
}

// Waking looks among the events after seen for a block's output or something that needs attention.
// With seen 0 it looks after the last turn. Work that a person caused is preferred to unprompted work.
func (b *Builder) Waking(set Settings, seen int64, skip func(event.Cause) bool) (wake Wake, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.catchUp(set); err != nil {
		return Wake{}, err
	}
	for _, p := range b.window.after(seen) {
		if p.Assistant && seen == 0 {
			wake = Wake{}
		}
		wake.News = wake.News || p.news
		if p.wakes == "" || skip(p.wakes) {
			continue
		}
		cause := p.wakes
		if cause.Kind() == event.Order && !p.output {
			wake.Orders = append(wake.Orders, cause)
		}
		if cause == event.Upkeep {
			cause = event.Self
		}
		if wake.Cause == "" || wake.Cause == event.Self || (p.output && cause != event.Self) {
			wake.Cause, wake.Continues = cause, p.output
		}
	}
	return wake, nil
}
