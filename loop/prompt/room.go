package prompt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// makeRoom takes one step towards a window that fits. The oldest events leave first. Then
// the newest outputs are shown shorter. Only a flood makes the newest turns leave.
func (b *Builder) makeRoom(room int) error {
	if b.place.Closed == b.place.Left {
		last := b.window.cut(b.window.older(), room/2)
		if last == 0 {
			if squeezed, err := b.squeeze(room); squeezed || err != nil {
				return err
			}
			last = b.window.cut(b.window.pieces, room/2)
		}
		if err := b.opts.Past.Close(last); err != nil {
			return err
		}
	}
	if err := b.opts.Past.Leave(); err != nil {
		return err
	}
	return b.repeatUnseen()
}

// squeeze shortens the outputs in the window to share the room, and reports whether that gained anything.
func (b *Builder) squeeze(room int) (bool, error) {
	const leastTokens, wrapperTokens = 100, 80
	outputs := 0
	for _, p := range b.window.pieces {
		if p.output {
			outputs++
		} else {
			room -= p.Tokens
		}
	}
	each := room/max(outputs, 1) - wrapperTokens
	if each < leastTokens {
		return false, nil
	}
	pieces := slices.Clone(b.window.pieces)
	for i, p := range pieces {
		if !p.output || p.Tokens <= each+wrapperTokens {
			continue
		}
		e, err := b.k.Stream.Get(p.Seq)
		if err != nil {
			return false, err
		}
		// Escaping makes some text longer, so the first cut may not be enough.
		for tokens := each; pieces[i].Tokens > each+wrapperTokens && tokens > 0; tokens /= 2 {
			pieces[i] = output(e, tokens).measured()
		}
	}
	before := b.window.tokens
	b.window.keep(pieces)
	return b.window.tokens < before, nil
}

// repeatUnseen adds a short observation of the events that called for a turn, if they are
// leaving the prompt before any turn has seen them.
func (b *Builder) repeatUnseen() error {
	const most = 5
	left := b.opts.Past.Place().Left
	var unseen []Piece
	for _, p := range b.window.pieces {
		if p.Assistant {
			unseen = nil
		} else if p.wakes != "" && p.Seq <= left {
			unseen = append(unseen, p)
		}
	}
	var lines []string
	var cause event.Cause
	for i, p := range unseen {
		if i < len(unseen)-most && !p.output {
			continue
		}
		e, err := b.k.Stream.Get(p.Seq)
		if err != nil {
			return err
		}
		if e.Origin != repeated {
			words := text.Line(e.Text, 200)
			if p.output {
				words = clip(e, 200)
			}
			lines = append(lines, fmt.Sprintf("Event %d, %s: %s", e.Seq, cmp.Or(e.Origin, e.Type), words))
			cause = p.wakes
		}
	}
	if len(lines) == 0 || b.opts.Preview {
		return nil
	}
	return b.k.Stream.Record(event.Event{
		Type: event.Observation, Branch: b.opts.Branch, Cause: cause, Origin: repeated, Wake: true,
		Text: fmt.Sprintf(
			"So much happened that events from %d on left your prompt unseen; `mull log --range` has them. "+
				"The last that needed attention:\n%s", unseen[0].Seq, strings.Join(lines, "\n")),
	})
}

// closeEarly ends a chapter when it fills most of the room, so that recap has time to write the
// summary before the chapter must leave. Work under way keeps more of its recent events.
func (b *Builder) closeEarly(room int, working bool) error {
	if b.place.Closed > b.place.Left || b.window.tokens < room*8/10 {
		return nil
	}
	kept := 0
	if working {
		kept = room / 4
	}
	if last := b.window.cut(b.window.older(), kept); last != 0 {
		return b.opts.Past.Close(last)
	}
	return nil
}
