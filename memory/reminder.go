package memory

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/life"
)

// RecallName is the name of the thinker that brings up memories, and the origin of its observations.
const RecallName = "recall"

// newsOrigin is the origin of the observations that tell the mind of a change that it did not make.
const newsOrigin = "memory"

// repeats reports whether an event only repeats a memory, and so is no evidence.
func repeats(e event.Event) bool { return e.Origin == RecallName || e.Origin == newsOrigin }

// Tells reports whether an event is one that showed the mind a memory, perhaps cut in mid-word.
func Tells(e event.Event, id string) bool {
	if id == "" || !repeats(e) {
		return false
	}
	return strings.Contains(e.Text, " "+id+": ") || strings.HasPrefix(e.Text, "Memory "+id+" (")
}

// Thinkers holds the definitions of the built-in thinkers.
type Thinkers interface {
	// Builtin returns a thinker's instructions, the role of its model, and whether it may run.
	Builtin(name string) (prompt, role string, on bool)
	// Setting decodes a key of a thinker's front matter, and leaves to alone if the key is absent.
	Setting(name, key string, to any) error
}

// Reminder is the recall thinker. It makes no model call, and never waits for the index.
type Reminder struct {
	k        *kernel.Kernel
	store    *Store
	life     *life.Life
	thinkers Thinkers
	// recalled holds the memories that observations have lately shown the mind.
	recalled *stream.Fold[[]recalled]
	// observed holds the newest few observations that the mind was given.
	observed *stream.Fold[[]int64]
	// The newest message and observation that it has looked at.
	lastMessage, lastObservation int64
}

// recalled is a memory, and the observation that showed it.
type recalled struct {
	ID  string
	Seq int64
}

func noteRecalled(all *[]recalled, e event.Event) {
	const most = 500
	if e.Type != event.Observation || !repeats(e) || len(e.Data) == 0 {
		return
	}
	*all = append(*all, recalled{ID: event.Unpack[Ref](e.Data).ID, Seq: e.Seq})
	if extra := len(*all) - most; extra > 0 {
		*all = (*all)[extra:]
	}
}

// atOnce is how many messages, and how many observations, are looked up before one turn.
// It is few, since the turn waits.
const atOnce = 3

func noteObserved(newest *[]int64, e event.Event) {
	if e.Type == event.Observation && e.Branch == event.Mind && !repeats(e) {
		*newest = append((*newest)[max(len(*newest)-atOnce+1, 0):], e.Seq)
	}
}

// NewReminder adds the thinker's folds to the stream.
func NewReminder(k *kernel.Kernel, store *Store, l *life.Life, thinkers Thinkers) *Reminder {
	return &Reminder{
		k: k, store: store, life: l, thinkers: thinkers,
		recalled: stream.NewFold(k.Stream, "recalled", noteRecalled),
		observed: stream.NewFold(k.Stream, "observed", noteObserved),
	}
}

// Part brings up, before each turn, the memories that bear on the open messages and the newest
// observations. Now and then it shows an idle mind an old memory.
func (r *Reminder) Part() kernel.Part {
	return kernel.Part{Name: RecallName, BeforeTurn: r.beforeTurn, Now: []kernel.Section{r.oldMemory}}
}

func (r *Reminder) beforeTurn(ctx context.Context, open []inbox.Open) error {
	cues := r.unseen(open)
	if len(cues) == 0 {
		return nil
	}
	if _, _, on := r.thinkers.Builtin(RecallName); !on {
		return nil
	}
	// A setting that cannot be read is reported, and its default is used.
	limit := defaultReminders
	limitErr := r.thinkers.Setting(RecallName, "limit", &limit)
	shared := defaultSharedWords
	sharedErr := r.thinkers.Setting(RecallName, "shared_words", &shared)
	err := r.Remind(ctx, cues, max(limit, 0), shared)
	return errors.Join(limitErr, sharedErr, err)
}

// unseen returns the messages and observations that have not been looked up, and notes that they now have been.
func (r *Reminder) unseen(open []inbox.Open) (cues []int64) {
	for _, m := range open {
		if m.Seq > r.lastMessage && len(cues) < atOnce {
			cues = append(cues, m.Seq)
			r.lastMessage = m.Seq
		}
	}
	seen := max(r.lastObservation, r.life.Place().Left)
	for _, seq := range stream.View(r.observed, func(newest *[]int64) []int64 { return slices.Clone(*newest) }) {
		if seq > seen {
			cues = append(cues, seq)
			r.lastObservation = seq
		}
	}
	return cues
}

// The defaults of the thinker's settings.
const (
	defaultReminders   = 1
	defaultSharedWords = 2
)

// Remind brings up, for each of these events, at most limit memories that share at least shared terms with it.
func (r *Reminder) Remind(ctx context.Context, cues []int64, limit, shared int) error {
	for _, seq := range cues {
		message, err := r.k.Stream.Get(seq)
		if err != nil {
			return err
		}
		related, err := r.related(ctx, message, shared)
		if err != nil {
			return err
		}
		var observations []event.Event
		for _, m := range related[:min(len(related), limit)] {
			observations = append(observations, m.observation(message))
		}
		if len(observations) > 0 {
			if err := r.k.Stream.Record(observations...); err != nil {
				return err
			}
		}
	}
	return nil
}

// observation shows the mind a memory. Its text needs no quoting here, since the prompt quotes every observation.
func (m Memory) observation(message event.Event) event.Event {
	const maxTokens = 400
	return event.Event{
		Type: event.Observation, Actor: RecallName, Cause: message.Cause, Re: []int64{message.Seq},
		Data: event.Pack(Ref{ID: m.ID}), Text: "Memory " + m.Label() + ":\n" + text.Clip(m.Text.words, maxTokens),
	}
}

// inPrompt lists the memories that the mind can already see. left is the last event that has left the prompt.
func (r *Reminder) inPrompt(left int64) (ids []string) {
	if listed := r.store.listed.Load(); listed != nil {
		ids = slices.Clone(*listed)
	}
	if standing := r.store.standing.Load(); standing != nil {
		ids = append(ids, *standing...)
	}
	r.recalled.Read(func(all *[]recalled) {
		for _, m := range *all {
			if m.Seq > left {
				ids = append(ids, m.ID)
			}
		}
	})
	return ids
}

// related returns the memories that bear on a message or an observation and that the mind cannot see, best first.
func (r *Reminder) related(ctx context.Context, message event.Event, shared int) (related []Memory, err error) {
	const maxHits = 4
	// A message says more than a query does, so it is enough that it covers this much of the memory.
	const enoughOfMemory = 0.4
	left := r.life.Place().Left
	inPrompt := r.inPrompt(left)
	err = r.k.Index.Peek(ctx, r.store.with(func(read reader) error {
		hits, err := read.glance(ctx, message.Text, 2*maxHits)
		if err != nil {
			return err
		}
		for _, hit := range hits[:min(len(hits), maxHits)] {
			matches := hit.Shared >= shared && (hit.Strong || hit.Share >= enoughOfMemory)
			if !matches || slices.Contains(inPrompt, hit.Key) {
				continue
			}
			m, err := read.memory(ctx, hit.Key)
			if err != nil {
				return err
			}
			if m.Excluded == "" && m.event <= left && !m.has(OwnWords) {
				m.flag(m.proof.Place != "", NotRechecked)
				related = append(related, m)
			}
		}
		return nil
	}))
	return related, err
}
