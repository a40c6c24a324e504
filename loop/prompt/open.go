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
func (b *Builder) now(ctx context.Context, p *Prompt, open []inbox.Open) error {
	room := b.settings.Tokens * 3 / 10
	var earlier []string
	for _, m := range fairOrder(open) {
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
	p.Now = b.renderNow(ctx, *p, earlier, len(open)-len(p.Open))
	return nil
}

// renderNow writes the element. unlisted counts the open messages that did not fit.
func (b *Builder) renderNow(ctx context.Context, p Prompt, earlier []string, unlisted int) string {
	seqs := make([]int64, len(p.Open))
	for i, m := range p.Open {
		seqs[i] = m.Seq
	}
	clock := b.k.Clock.Now().In(b.settings.Zone).Format("Mon 2006-01-02 15:04 MST")
	lines := []string{fmt.Sprintf(`<now open="%s" time="%s">`, quote.IDs(seqs...), clock)}
	lines = append(lines, earlier...)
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
	each := kernel.Situation{Branch: b.opts.Branch, Open: p.Open, Tokens: b.settings.Tokens / 30}
	lines = append(lines, sections(ctx, b.k.Parts.Now(), each)...)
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
		aside, err := b.k.Index.Seqs(ctx, index.Query{Key: AsideKey(e.Seq), Before: b.place.Left + 1})
		if err != nil {
			return "", err
		}
		if len(aside) == 0 && !b.aside[e.Seq] {
			lines = append(lines,
				fmt.Sprintf("%s, %s: %s", cmp.Or(e.From, "you"), b.when(e), text.Line(e.Text, b.settings.Tokens/60)))
		}
	}
	if len(lines) == 0 {
		return "", nil
	}
	return quote.Wrap("earlier", strings.Join(lines, "\n"), "in", m.Conversation), nil
}

// AsideKey is the Key of the event that sets seq aside.
func AsideKey(seq int64) string { return fmt.Sprintf("aside:%d", seq) }
