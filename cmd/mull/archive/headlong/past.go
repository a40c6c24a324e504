package headlong

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
)

// A batch is stored once it has this many events, or bytes of text.
const batchEvents, batchBytes = 2000, 1 << 20

// past writes the trajectories to the stream. It is the only writer, so it knows each seq beforehand.
type past struct {
	im    *importer
	logs  []*log
	main  *log
	steps int

	batch []event.Event
	bytes int
	// unanswered are the batch's messages, and messages all of them by step.
	unanswered []int64
	messages   map[loose]int64

	// rows are the main log's steps that rollups count, and tokens what recap would read of that log so far.
	rows   []row
	tokens int
}

// row is where a step lies in its log, and where it begins in the stream.
type row struct {
	line   int
	seq    int64
	time   time.Time
	tokens int
}

// trajectories merges every log in order of time. The main one is the mind's branch, and each other a job.
func (im *importer) trajectories(ctx context.Context) (_ *past, err error) {
	logs := im.findLogs("trajectories", nil)
	p := &past{im: im, logs: logs, main: im.mainLog(logs), messages: map[loose]int64{}}
	if p.main == nil {
		im.Report.Note("The identity came without its main trajectory.")
	}
	earlier := func(a, b *log) int { return a.at.Compare(b.at) }
	waiting := slices.SortedStableFunc(slices.Values(logs), earlier)
	var open []*log
	defer func() {
		for _, l := range open {
			err = errors.Join(err, l.close())
		}
	}()
	for len(waiting)+len(open) > 0 {
		// The next step is that of the earliest open log, unless a log that is not yet open starts before it.
		var l *log
		if len(open) > 0 {
			l = slices.MinFunc(open, earlier)
		}
		if len(waiting) > 0 && (l == nil || waiting[0].at.Before(l.at)) {
			l, waiting = waiting[0], waiting[1:]
			if l.open(im.files) != nil {
				im.Report.Leave("trajectories", l.dir, noLog)
				continue
			}
			open = append(open, l)
			p.begin(l)
		} else if err := p.convert(l); err != nil {
			return nil, err
		}
		err := l.advance(func(reason string) { im.Report.Leave("steps", l.place(), reason) })
		if errors.Is(err, io.EOF) {
			p.end(l)
			open = slices.DeleteFunc(open, func(other *log) bool { return other == l })
			err = l.close()
		}
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := p.flushIfFull(); err != nil {
			return nil, err
		}
	}
	return p, p.flush()
}

func (p *past) nextSeq() int64 { return p.im.Stream.Last() + int64(len(p.batch)) + 1 }

// add queues an event, and returns the seq that it will have.
func (p *past) add(e event.Event) int64 {
	// This many tokens fit an event, whatever the characters.
	const mostTokens = 900_000
	e.Text = p.im.scrub(e.Text)
	if len(e.Text) > mostTokens {
		e.Text = text.Clip(e.Text, mostTokens)
	}
	if now := p.im.Stream.Clock().Now(); e.Time.After(now) {
		e.Time = now
	}
	seq := p.nextSeq()
	p.batch = append(p.batch, e)
	p.bytes += len(e.Text)
	return seq
}

// put is add for an event of a log.
func (p *past) put(l *log, e event.Event) int64 {
	e.Branch, e.Time = l.branch, l.at
	if e.Type != event.Message {
		e.Cause = event.Self
	}
	if l == p.main {
		const lineTokens, mostRead = 10, 300
		p.tokens += lineTokens + min(text.Tokens(e.Text), mostRead)
	}
	return p.add(e)
}

func (p *past) flushIfFull() error {
	if len(p.batch) < batchEvents && p.bytes < batchBytes {
		return nil
	}
	return p.flush()
}

// flush stores the batch, with the pass that keeps its messages from ever being open.
func (p *past) flush() error {
	if len(p.unanswered) > 0 {
		p.add(event.Event{Type: event.Pass, Time: p.batch[len(p.batch)-1].Time, Re: p.unanswered})
	}
	err := p.im.Stream.Record(p.batch...)
	p.batch = p.batch[:0]
	p.bytes = 0
	p.unanswered = nil
	return err
}

func (p *past) begin(l *log) {
	if l == p.main {
		l.branch = event.Mind
		return
	}
	spec := jobs.Spec{Kind: jobs.SubMind, Parent: event.Mind}
	if l.parent != nil {
		spec.Parent = cmp.Or(l.parent.branch, event.Mind)
	}
	l.branch = jobs.ID(p.nextSeq())
	p.put(l, event.Event{
		Type: jobs.Started, Actor: spec.Parent, Data: event.Pack(spec), Text: cmp.Or(l.goal, path.Base(l.dir)),
	})
	p.im.Report.Add("branches, as ended jobs", 1)
}

func (p *past) end(l *log) {
	for _, seq := range slices.Sorted(maps.Values(l.commands)) {
		p.noOutput(l, seq)
	}
	if l == p.main {
		return
	}
	ending := jobs.Ending{State: jobs.Done}
	if l.answer == "" {
		ending.State = jobs.Unknown
	}
	p.put(l, event.Event{Type: jobs.Ended, Data: event.Pack(ending), Text: l.answer})
	l.goal, l.answer = "", ""
}

func (p *past) noOutput(l *log, command int64) {
	p.put(l, event.Event{Type: event.Output, Re: []int64{command}, Text: "[Headlong recorded no output.]"})
}
