package headlong

import (
	"fmt"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/distill"
	"github.com/mull-agent/mull/memory/life"
)

// fewSpans is the most spans that fit every prompt, so that recap need not pay to merge them.
const fewSpans = 4

// chapters is the life so far while it is built.
type chapters struct {
	past *past
	// shown are the spans that no other covers, oldest first. They leave no gap.
	shown []life.Entry
	// reached is the row up to which they go, and unsummarised the tokens in the gaps between rollups.
	reached, unsummarised int
}

// summarise covers the whole past and has it leave the prompt. It returns the tokens that no rollup covers.
func (p *past) summarise(all []rollup) (unsummarised int, err error) {
	// The settling event gets a row of its own. The last span is then always a gap,
	// whose chapter closes all of the past.
	now := p.im.Stream.Clock().Now().UTC()
	if n := len(p.rows); n > 0 {
		now = p.rows[n-1].time
	}
	settled := p.add(bridges.Settle())
	p.rows = append(p.rows,
		row{seq: settled, time: now, tokens: p.tokens},
		row{seq: settled + 1, time: now, tokens: p.tokens})
	p.rows[0].seq, p.rows[0].tokens = 1, 0
	c := &chapters{past: p}
	for _, r := range all {
		c.rollup(r)
		if err := p.flushIfFull(); err != nil {
			return 0, err
		}
	}
	c.gap(len(p.rows) - 1)
	if extra := len(c.shown) - fewSpans; extra > 0 && !p.im.Summarise {
		c.gather(c.shown[:extra+1])
	}
	p.add(distill.PassOver(life.Span{First: 1, Last: settled}, "an import"))
	p.add(event.Event{Type: life.Leave, Data: event.Pack(life.Span{First: 1, Last: settled})})
	p.add(event.Event{Type: event.Observation, Origin: "import", Text: fmt.Sprintf(
		"You have moved from Headlong to mull, with your memories, skills, desk and past (events 1-%d). "+
			"Its messages are dealt with. Commands that your old notes name may be gone; `mull help` lists yours.",
		settled)})
	return c.unsummarised, p.flush()
}

func (c *chapters) span(start, end int) life.Span {
	return life.Span{
		First: c.past.rows[start].seq, Last: c.past.rows[end].seq - 1, Since: c.past.rows[start].time,
		Until: c.past.rows[end-1].time,
	}
}

func (c *chapters) write(entry life.Entry) life.Entry {
	entry.ID = c.past.add(event.Event{
		Type: life.Summary, Actor: origin, Re: entry.Parts, Data: event.Pack(entry.Span), Text: entry.Text,
	})
	return entry
}

func (c *chapters) rollup(r rollup) {
	entry := life.Entry{Span: c.span(r.Start, r.End), Text: string(r.Summary)}
	within := len(c.shown)
	for within > 0 && c.shown[within-1].First >= entry.First {
		within--
	}
	if entry.Last < entry.First || (within > 0 && c.shown[within-1].Last >= entry.First) {
		c.past.im.Report.Leave("summaries", r.name, "it overlaps another, or covers no text")
		return
	}
	if r.Start > c.reached {
		c.gap(r.Start)
		within = len(c.shown)
	}
	for _, part := range c.shown[within:] {
		if part.ID != 0 {
			entry.Parts = append(entry.Parts, part.ID)
		}
	}
	c.shown = append(c.shown[:within], c.write(entry))
	c.reached = r.End
	c.past.im.Report.Add("summaries", 1)
}

// gap closes a chapter over the rows up to end, and says plainly that it has no summary, unless recap is to write one.
func (c *chapters) gap(end int) {
	entry := life.Entry{Span: c.span(c.reached, end)}
	c.unsummarised += c.past.rows[end].tokens - c.past.rows[c.reached].tokens
	c.reached = end
	if entry.Last < entry.First {
		return
	}
	c.past.add(event.Event{Type: life.Chapter, Data: event.Pack(entry.Span)})
	if !c.past.im.Summarise {
		entry.Text = fmt.Sprintf("Part of my life under Headlong, which has no summary. "+
			"`mull log --range %d-%d` shows it, and `mull mem recall` searches it.", entry.First, entry.Last)
		entry = c.write(entry)
	}
	c.shown = append(c.shown, entry)
}

// gather puts one summary over several, made of their opening words.
func (c *chapters) gather(parts []life.Entry) {
	const characters, mostQuoted = 4800, 40
	stride := len(parts)/mostQuoted + 1
	width := characters / min(len(parts), mostQuoted)
	whole := life.Entry{Span: life.Join(parts[0].Span, parts[len(parts)-1].Span)}
	whole.Text = "My earlier life under Headlong, in the opening words of its summaries. `mull recap ID` opens them."
	for i, part := range parts {
		whole.Parts = append(whole.Parts, part.ID)
		if i%stride == 0 {
			whole.Text += "\n" + text.Line(part.Text, width)
		}
	}
	c.write(whole)
}
