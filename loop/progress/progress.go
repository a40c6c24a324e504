// Package progress shows people one line about their work while it runs.
//
// The line is the note beside the work's latest block. It appears once the work has run for
// ten seconds, is edited in place, and is deleted when an answer comes, even after a restart.
package progress

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/prompt"
)

const (
	// after is how long work runs before it is shown.
	after = 10 * time.Second
	// Between blocks, work counts as running for this long: while its message waits, and once that has an answer.
	whileOpen     = 2 * time.Minute
	whileAnswered = 30 * time.Second
	// taskFor is how long after a task was asked for its person is taken to be waiting. Later, a line would only disturb.
	taskFor = time.Hour

	keptWorks = 100
	noteWidth = 150
	// unnamed stands in for a note that is missing, or that must not be shown.
	unnamed = "Working on it"
)

// Line is what is being done for one conversation.
type Line struct {
	Conversation string    `json:"conversation"`
	Text         string    `json:"text"`
	Since        time.Time `json:"since"`
}

// Progress is the fold of the work that is under way for people, and of the lines that are posted.
type Progress struct {
	k       *kernel.Kernel
	carrier bridges.Carrier
	state   *stream.Fold[state]
}

type state struct {
	// Works has the one with the latest block last.
	Works []work
	// Posts maps a conversation to the service's id for its line.
	Posts map[string]string
}

type work struct {
	Cause         event.Cause
	Since, Active time.Time
	// Note is the first event of the reply with the latest block, or 0 if its words must not be shown.
	Note int64
	// Blocks and Jobs are the branches on which something of it runs.
	Blocks, Jobs []string
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, carrier bridges.Carrier) *Progress {
	return &Progress{k, carrier, stream.NewFold(k.Stream, "progress", (*state).apply)}
}

// Part keeps the lines up to date in every chat that can edit a post. If there are any links, the prompt says so.
func (p *Progress) Part(links *bridges.Links) kernel.Part {
	section := func(context.Context, kernel.Situation) string {
		if len(links.All()) == 0 {
			return ""
		}
		return "Once someone's work has run for ten seconds, their chat shows the first line of the note " +
			"beside its latest block. Write that line for them to read."
	}
	return kernel.Part{
		Name: "progress", Run: []func(context.Context){p.run}, Index: []kernel.Section{section}, Bookkeeping: []string{Posted},
	}
}

func (s *state) apply(e event.Event) {
	switch e.Type {
	case Posted:
		s.posted(e)
	case bridges.Settled:
		*s = state{}
	case event.Command:
		if e.Cause.Seq() != 0 {
			s.began(e)
		}
	case event.Say, event.Pass:
		s.Works = slices.DeleteFunc(s.Works, func(w work) bool {
			return w.Cause == e.Cause || slices.Contains(e.Re, w.Cause.Seq())
		})
	case event.Output, jobs.Started, jobs.Ended:
		for i := range s.Works {
			s.Works[i].follow(e)
		}
	}
}

func (s *state) began(command event.Event) {
	w := work{Cause: command.Cause, Since: command.Time}
	if i := slices.IndexFunc(s.Works, func(w work) bool { return w.Cause == command.Cause }); i >= 0 {
		if s.Works[i].runsAt(command.Time, whileOpen) {
			w = s.Works[i]
		}
		s.Works = slices.Delete(s.Works, i, i+1)
	}
	w.Active, w.Note = command.Time, command.Batch[0]
	w.Blocks = append(without(w.Blocks, command.Branch), command.Branch)
	if event.Unpack[prompt.BlockData](command.Data).Shared {
		w.Note = 0 // it may speak of someone else's business
	}
	s.Works = append(s.Works[max(len(s.Works)-keptWorks+1, 0):], w)
}

// follow notes that a block has ended, or that a job has started or ended.
func (w *work) follow(e event.Event) {
	if e.Cause == w.Cause {
		w.Active = e.Time
	}
	switch e.Type {
	case event.Output:
		w.Blocks = without(w.Blocks, e.Branch)
	case jobs.Ended:
		w.Blocks, w.Jobs = without(w.Blocks, e.Branch), without(w.Jobs, e.Branch)
		if event.Unpack[jobs.Ending](e.Data).State == loop.Stopped && e.Cause == w.Cause {
			w.Active = time.Time{} // no turn follows
		}
	case jobs.Started:
		if e.Cause == w.Cause {
			w.Jobs = append(without(w.Jobs, e.Branch), e.Branch)
		}
	}
}

// without returns a copy, since a reader may still hold the list.
func without(branches []string, branch string) []string {
	return slices.DeleteFunc(slices.Clone(branches), func(b string) bool { return b == branch })
}

func (w work) isBusy() bool { return len(w.Blocks)+len(w.Jobs) > 0 }

func (w work) runsAt(t time.Time, grace time.Duration) bool {
	return w.isBusy() || t.Before(w.Active.Add(grace))
}

// Lines returns the line of each conversation that has one now, and when that will next change by time alone.
func (p *Progress) Lines() (lines map[string]Line, next time.Time, err error) {
	lines = map[string]Line{}
	now := p.k.Clock.Now()
	open, _ := p.k.Inbox.Open()
	for _, w := range stream.View(p.state, func(s *state) []work { return slices.Clone(s.Works) }) {
		grace := whileAnswered
		if slices.ContainsFunc(open, func(m inbox.Open) bool { return m.Seq == w.Cause.Seq() }) {
			grace = whileOpen
		}
		if !w.runsAt(now, grace) {
			continue
		}
		if !w.isBusy() {
			next = clock.Earliest(next, w.Active.Add(grace))
		}
		if due := w.Since.Add(after); now.Before(due) {
			next = clock.Earliest(next, due)
			continue
		}
		line, err := p.lineOf(w, grace == whileOpen)
		if err != nil {
			return nil, next, err
		}
		if line.Conversation != "" {
			lines[line.Conversation] = line
		}
	}
	return lines, next, nil
}

// lineOf returns a line with no conversation for work that nobody is waiting to see.
func (p *Progress) lineOf(w work, isOpen bool) (Line, error) {
	asked, err := p.k.Request(w.Cause)
	if err != nil {
		return Line{}, err
	}
	recent := w.Cause.Kind() != "schedule" && w.Since.Sub(asked.Time) < taskFor
	// Work that was over within moments has nothing to show, unless its answer is still to come.
	underWay := isOpen || w.isBusy() || w.Active.Sub(w.Since) >= after
	if (!isOpen && !recent) || !underWay || event.Unpack[inbox.MessageData](asked.Data).Overheard {
		return Line{}, nil
	}
	line := Line{Conversation: asked.Conversation, Text: unnamed, Since: w.Since}
	if w.Note == 0 {
		return line, nil
	}
	note, err := p.k.Stream.Get(w.Note)
	if first, _, _ := strings.Cut(strings.TrimSpace(note.Text), "\n"); note.Type == event.Thought && first != "" {
		line.Text = text.Line(first, noteWidth)
	}
	return line, err
}
