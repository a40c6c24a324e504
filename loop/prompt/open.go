package prompt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// maxListed is as many messages as one reply can be expected to answer.
	maxListed = 20
	// exchanges is how many earlier messages and says of its conversation are shown with a message.
	exchanges = 6
)

// now fills in the element that ends the request, with the open messages that fit.
func (b *Builder) now(ctx context.Context, p *Prompt, purpose Purpose) error {
	room := b.settings.Tokens * 3 / 10
	var earlier []string
	for _, m := range fairOrder(purpose.Open) {
		if !b.window.holds(m.Seq) {
			e, err := b.k.Stream.Get(m.Seq)
			if err != nil {
				return err
			}
			piece, err := b.message(e)
			if err != nil {
				return err
			}
			piece = piece.measured()
			if piece.Tokens > room && len(p.Carried) > 0 {
				break
			}
			p.Carried = append(p.Carried, piece)
			room -= piece.Tokens
		}
		if !slices.ContainsFunc(p.Open, func(o inbox.Open) bool { return o.Conversation == m.Conversation }) {
			before, err := b.earlier(ctx, m)
			if err != nil {
				return err
			}
			if tokens := text.Tokens(before); before != "" && tokens <= room {
				earlier = append(earlier, before)
				room -= tokens
			}
		}
		p.Open = append(p.Open, m)
	}
	slices.SortFunc(p.Open, func(a, b inbox.Open) int { return cmp.Compare(a.Seq, b.Seq) })
	slices.SortFunc(p.Carried, func(a, b Piece) int { return cmp.Compare(a.Seq, b.Seq) })

	requests, err := b.requests(ctx, *p, purpose.Requests)
	each := kernel.Situation{
		Branch: b.opts.Branch, Open: p.Open, Tokens: b.settings.Tokens / 30,
		Idle: purpose.Idle, LastTurn: b.window.lastTurn(),
	}
	before := b.withhold(slices.Concat(requests, earlier))
	after := b.withhold(sections(ctx, b.k.Parts.Now(), each))
	p.Notes = slices.Concat(before, after)
	if purpose.Hint != "" {
		after = append(after, purpose.Hint)
	}
	p.bareNow = b.renderNow(*p, nil, nil, 0)
	p.Now = b.renderNow(*p, before, after, len(purpose.Open)-len(p.Open))
	return err
}

// renderNow writes the element, with notes before and after its messages. unlisted counts the open messages that did not fit.
func (b *Builder) renderNow(p Prompt, before, after []string, unlisted int) string {
	seqs := make([]int64, len(p.Open))
	for i, m := range p.Open {
		seqs[i] = m.Seq
	}
	clock := b.k.Clock.Now().In(b.settings.Zone).Format("Mon 2006-01-02 15:04 MST")
	lines := []string{fmt.Sprintf(`<now open="%s" time="%s">`, quote.IDs(seqs...), clock)}
	lines = append(lines, before...)
	for _, piece := range p.Carried {
		lines = append(lines, strings.TrimSuffix(piece.Text, "\n"))
	}
	// In the stream these come before the last reply, so the model would assume that it had handled them.
	if n := len(b.missed); n > 0 {
		newest := b.missed[max(n-maxListed, 0):]
		lines = append(lines,
			"Events that came while you wrote your last reply, so it did not see them: "+quote.IDs(newest...)+".")
	}
	if unlisted > 0 {
		lines = append(lines, fmt.Sprintf("Open messages that will be shown once these are answered: %d.", unlisted))
	}
	lines = append(lines, after...)
	return strings.Join(lines, "\n") + "\n</now>"
}

// fairOrder takes each person's oldest message, then each one's next, so that a flood starves nobody.
func fairOrder(open []inbox.Open) []inbox.Open {
	rank, count := map[int64]int{}, map[string]int{}
	for _, m := range open {
		rank[m.Seq] = count[m.From]
		count[m.From]++
	}
	turns := slices.Clone(open)
	slices.SortStableFunc(turns, func(a, b inbox.Open) int { return rank[a.Seq] - rank[b.Seq] })
	return turns[:min(len(turns), maxListed)]
}

// earlier returns the last exchanges of a conversation that has left the prompt.
func (b *Builder) earlier(ctx context.Context, m inbox.Open) (string, error) {
	if b.place.Left == 0 || b.window.speaksIn(m.Conversation, m.Seq) {
		return "", nil
	}
	events, err := b.k.Index.Find(ctx, index.Query{
		Conversation: m.Conversation, Types: []string{event.Message, event.Say},
		Before: min(m.Seq, b.place.Left+1), Limit: exchanges,
	})
	if err != nil {
		return "", err
	}
	var lines []string
	for _, e := range events {
		aside, err := b.isAside(ctx, e.Seq)
		if err != nil {
			return "", err
		}
		if !aside {
			lines = append(lines,
				fmt.Sprintf("%s, %s: %s", cmp.Or(e.From, "you"), b.when(e), text.Line(e.Text, b.settings.Tokens/60)))
		}
	}
	if len(lines) == 0 {
		return "", nil
	}
	return quote.Wrap("earlier", strings.Join(lines, "\n"), "in", m.Conversation), nil
}

// requests quotes the words that work and tasks rest on, once they have left the prompt.
// The first, which the work under way is for, has the most room.
func (b *Builder) requests(ctx context.Context, p Prompt, seqs []int64) (quoted []string, err error) {
	const leastTokens, wrapperTokens = 100, 30
	seqs = slices.DeleteFunc(slices.Clone(seqs), func(seq int64) bool { return seq > b.place.Left || p.Lists(seq) })
	room := b.settings.Tokens / 5
	for i, seq := range seqs {
		if room < leastTokens {
			return append(quoted, fmt.Sprintf("%d more requests are in `mull task show ID`.", len(seqs)-i)), nil
		}
		e, err := b.k.Stream.Get(seq)
		if err != nil {
			return nil, err
		}
		aside, err := b.isAside(ctx, seq)
		if err != nil {
			return nil, err
		}
		if aside || e.Type != event.Message || e.Text == "" {
			continue
		}
		tokens := max(room/(len(seqs)-i), leastTokens)
		if i == 0 {
			tokens = max(tokens, room/2)
		}
		request := quote.Wrap("request", clip(e, tokens-wrapperTokens)+attachments(e),
			"id", quote.IDs(seq), "from", e.From, "in", e.Conversation, "time", b.when(e))
		quoted = append(quoted, request)
		room -= text.Tokens(request)
	}
	return quoted, nil
}

// isAside reports whether an event that has left the prompt was set aside.
func (b *Builder) isAside(ctx context.Context, seq int64) (bool, error) {
	found, err := b.k.Index.Seqs(ctx, index.Query{Key: AsideKey(seq), Before: b.place.Left + 1})
	return len(found) > 0 || b.aside[seq], err
}

// AsideKey is the Key of the event that sets seq aside.
func AsideKey(seq int64) string { return fmt.Sprintf("aside:%d", seq) }
