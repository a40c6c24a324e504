package loop

import (
	"slices"
	"sync"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/loop/reply"
)

// maxPreviewed is how much of a reply is read for a preview. The rest appears when the reply is stored.
const maxPreviewed = 256 << 10

// Previews shows says while the model is still writing them. It stores nothing.
//
// A turn only leaves its text here. Each reader parses that for itself, outside
// the lock, so a turn costs the same however many read and however slowly.
type Previews struct {
	speaker *Speaker

	mu      sync.Mutex
	replies []*arriving
	readers map[chan<- struct{}]bool
	// lacksOpener says, of each model that has finished a reply, whether it has ever begun
	// one with reasoning that had no opening tag.
	lacksOpener map[string]bool
}

// arriving is the reply of one turn. Its fields need the lock of its Previews.
type arriving struct {
	previews    *Previews
	cause       event.Cause
	open        []inbox.Open
	model, text string
}

func newPreviews(s *Speaker) *Previews {
	return &Previews{speaker: s, readers: map[chan<- struct{}]bool{}, lacksOpener: map[string]bool{}}
}

// Notify sends on wake, if that has room, whenever a preview may have changed.
func (p *Previews) Notify(wake chan<- struct{}) (stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readers[wake] = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.readers, wake)
	}
}

// wakeReaders needs p.mu.
func (p *Previews) wakeReaders() {
	for wake := range p.readers {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

// For returns the text so far of each say that is being written to a conversation.
func (p *Previews) For(conversation string) (texts []string) {
	p.mu.Lock()
	replies := make([]arriving, len(p.replies))
	for i, r := range p.replies {
		replies[i] = *r
	}
	p.mu.Unlock()
	for _, r := range replies {
		speech := Speech{Cause: r.cause}
		for _, say := range p.saysOf(r) {
			// A say with a wrong address is explained to the model when the reply is stored.
			e, err := p.speaker.eventOf(say, r.open)
			if err == nil && e.Conversation == conversation && say.Text != "" {
				speech.Events = append(speech.Events, e)
			}
		}
		p.speaker.review(&speech) // what will be held back is not shown either
		for _, e := range speech.Events {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

// saysOf returns the says of a reply that are safe to show, without keys.
func (p *Previews) saysOf(r arriving) []reply.Say {
	if r.text == "" {
		return nil
	}
	partial := reply.ParsePartial(r.text[:min(len(r.text), maxPreviewed)])
	says, hidden := partial.Says, p.speaker.k.Hidden()
	for i := range says {
		if partial.Unfinished && i == len(says)-1 {
			says[i].Text = hidden.ScrubUnfinished(says[i].Text)
		} else {
			says[i].Text = hidden.Scrub(says[i].Text)
		}
	}
	p.mu.Lock()
	lacksOpener, known := p.lacksOpener[r.model]
	p.mu.Unlock()
	switch {
	case partial.Reasoned:
	case lacksOpener:
		return nil
	case !known: // its prose may be reasoning, and a say after that only a draft
		says = says[:len(says)-partial.AfterProse]
	default: // a model may reason in only some replies, and reasoning tends to be longer than a note
		says = says[:len(says)-partial.AfterLongProse]
	}
	return says[:min(len(says), maxSpeech)]
}

// withdraw ends the preview of every turn under way, since its prompt may hold what has been forgotten.
func (p *Previews) withdraw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies = nil
	p.wakeReaders()
}

// begin adds a turn's reply, which has no text yet.
func (p *Previews) begin() *arriving {
	r := &arriving{previews: p}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies = append(p.replies, r)
	return r
}

// watch returns the model.Request.Watch of a turn.
func (r *arriving) watch(turn Result) func(model, text string) {
	return func(model, text string) {
		r.previews.mu.Lock()
		defer r.previews.mu.Unlock()
		r.cause, r.open, r.model, r.text = turn.Cause, turn.Prompt.Open, model, text
		r.previews.wakeReaders()
	}
}

// learn notes how the model marked the reasoning of its finished reply.
func (r *arriving) learn(text string) {
	lacksOpener := reply.LacksOpener(text)
	p := r.previews
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.text != "" {
		p.lacksOpener[r.model] = p.lacksOpener[r.model] || lacksOpener
	}
}

// end removes the reply, once it has been stored or given up. It may be called again.
func (r *arriving) end() {
	p := r.previews
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.replies, r); i >= 0 {
		p.replies = slices.Delete(p.replies, i, i+1)
		p.wakeReaders()
	}
}
