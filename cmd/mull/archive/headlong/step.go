package headlong

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// join puts each part that is not empty, and is no repeat, on a line of its own.
func join(parts ...loose) string {
	var kept []string
	for _, part := range parts {
		if part != "" && !slices.Contains(kept, string(part)) {
			kept = append(kept, string(part))
		}
	}
	return strings.Join(kept, "\n")
}

// convert queues the events of the log's current step. Whatever the agent wrote to itself
// becomes a thought, so that recall never takes it for evidence.
func (p *past) convert(l *log) (err error) {
	s := l.next
	first := p.nextSeq()
	if l == p.main && s.isRow() {
		p.rows = append(p.rows, row{line: l.line, seq: first, time: l.at, tokens: p.tokens})
	}
	write := func(e event.Event, parts ...loose) {
		if e.Text = join(parts...); e.Text != "" {
			p.put(l, e)
		}
	}
	thought := event.Event{Type: event.Thought, Actor: l.branch}
	switch s.Type {
	case "trajectory", "fork":
		return nil // the job's start stands for them
	case "reply_claim", "delivery":
		p.im.Report.Leave("steps", l.place(), "Headlong's own records of delivery")
		return nil
	case "message", "human-msg", "agent-msg":
		err = p.message(l, s)
	case "shell-output":
		p.output(l, s)
	case "observation", "feedback", "prompt":
		write(event.Event{Type: event.Observation, Origin: origin}, s.Content)
	case "error":
		write(event.Event{Type: event.Error, Origin: origin}, s.Content, s.Reason, s.StderrTail)
	case "reasoning", "final":
		write(thought, s.Thought)
		p.command(l, s)
		write(thought, s.Content)
		if s.Type == "final" {
			l.answer = join(cmp.Or(s.Content, s.Thought))
		}
	default:
		write(thought, s.Content, s.Thought, s.Command, s.Cmd, s.TLDR, s.Summary)
	}
	if p.nextSeq() == first {
		p.im.Report.Leave("steps", l.place(), "no text")
		return err
	}
	p.im.Report.Add("steps", 1)
	p.steps++
	p.im.Progress(p.steps)
	return err
}

func (p *past) command(l *log, s step) {
	if s.Cmd == "" {
		return
	}
	if earlier, waits := l.commands[s.Run]; waits {
		p.noOutput(l, earlier)
	}
	l.commands[s.Run] = p.put(l, event.Event{Type: event.Command, Actor: l.branch, Text: string(s.Cmd)})
}

func (p *past) output(l *log, s step) {
	stdout := p.whole(l, s.Stdout, s.StdoutRef)
	stderr := p.whole(l, s.Stderr, s.StderrRef)
	e := event.Event{Type: event.Output, Text: join(stdout, stderr, s.Feedback)}
	if s.TimedOut == "true" {
		e.Text += "\n[It timed out.]"
	}
	if exit, err := strconv.Atoi(string(s.Exit)); err == nil {
		e.Exit = &exit
	}
	if command, waits := l.commands[s.Run]; waits {
		e.Re = []int64{command}
		delete(l.commands, s.Run)
	}
	p.put(l, e)
}

// whole returns an output from its blob, or else the start that the step holds.
func (p *past) whole(l *log, start, ref loose) loose {
	if ref == "" {
		return start
	}
	data, err := files.ReadIn(p.im.files, path.Join(l.dir, "blobs", path.Base(string(ref))), maxLine)
	if err != nil {
		p.im.Report.Leave("long outputs", l.place(), "the blob is missing or over 32 MiB, so only the start came in")
		return start
	}
	return loose(data)
}

// message makes a message, or a say if the agent wrote it. Both are put in the
// person's terminal conversation, since Headlong's own lead nowhere now.
func (p *past) message(l *log, s step) (err error) {
	e := event.Event{Text: string(s.Content)}
	e.Files, err = p.attachment(l, s)
	if err != nil || (e.Text == "" && e.Files == nil) {
		return err
	}
	if s.Type == "agent-msg" || (s.Type == "message" && strings.EqualFold(string(s.From), p.im.Name)) {
		e.Type = event.Say
		e.Actor = l.branch
		e.To = p.handle(s.To)
		if asked, known := p.messages[s.ReplyTo]; known && s.ReplyTo != "" {
			e.Re = []int64{asked}
		}
		e.Conversation = inbox.TerminalConversation(e.To)
		p.put(l, e)
		return nil
	}
	from := p.handle(s.From)
	e.Type = event.Message
	e.Actor, e.From = from, from
	e.Conversation = inbox.TerminalConversation(from)
	p.messages[s.ID] = p.put(l, e)
	p.unanswered = append(p.unanswered, p.messages[s.ID])
	return nil
}

func (p *past) attachment(l *log, s step) ([]event.File, error) {
	if s.Base64 == "" {
		return nil, nil
	}
	data, decodeErr := base64.StdEncoding.DecodeString(string(s.Base64))
	if decodeErr != nil {
		p.im.Report.Leave("attachments", l.place(), "not base64")
		return nil, nil //nolint:nilerr // it is reported, and the message still comes in
	}
	blob, size, err := p.im.Stream.PutBlob(bytes.NewReader(p.im.copier().Mask(data)))
	p.im.Report.Add("attachments", 1)
	name := text.Line(path.Base(cmp.Or(string(s.Filename), "file")), 200)
	return []event.File{{Name: name, Blob: blob, Size: size}}, err
}

// handle is a person's name in mull. Only the name that Headlong's chat sends as becomes the owner.
func (p *past) handle(name loose) string {
	if p.im.owner != "" && strings.EqualFold(string(name), p.im.owner) {
		return event.Owner
	}
	plain := strings.Map(func(r rune) rune {
		if _, err := inbox.Handle("a" + string(r) + "a"); err != nil {
			return '-'
		}
		return r
	}, text.Head(string(name), 12))
	for _, candidate := range []string{strings.TrimLeft(plain, ".-"), origin + "-" + cmp.Or(plain, "user")} {
		if handle, err := inbox.Handle(candidate); err == nil && handle != event.Owner {
			return handle
		}
	}
	return origin + "-user"
}
