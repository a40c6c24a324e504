package pages

import (
	"html/template"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
)

const (
	// rowBytes is the most that one event's text takes in a list, and pageBytes on a page of its own.
	rowBytes  = 4000
	pageBytes = 100_000
	// foldedBytes is the length from which an output of one line is folded.
	foldedBytes = 300
)

// row is an event as it is shown. It has one of Prose, Code and Plain.
type row struct {
	event.Event
	// Kind picks its look, and Label says who or what it is.
	Kind, Label, Note string
	Prose             template.HTML
	Code, Plain       string
	// Fold, if set, stands for Code until that is opened.
	Fold string
	// IsNote is set if mull wrote it for the agent to read, and not for a person.
	IsNote bool
	// Cut is set if the text goes on.
	Cut bool
	// Job is the job whose branch it is on, and Memory the memory that it is about.
	Job, Memory string
	// Link is how it bears on the row before it, in a trace.
	Link string
}

// Asks reports whether it is something that the agent chose to do.
func (r row) Asks() bool { return r.Type == event.Say || r.Type == event.Command }

// Gist is the start of its text.
func (r row) Gist() string { return gist(r.Text) }

// gist is one line of Markdown, without its commonest marks.
func gist(markdown string) string {
	return text.Line(strings.NewReplacer("**", "", "`", "").Replace(text.Head(markdown, 100)), 110)
}

func (v *request) rows(events []event.Event) (rows []row) {
	for _, e := range events {
		rows = append(rows, v.row(e, rowBytes))
	}
	return rows
}

func (v *request) row(e event.Event, limit int) row {
	r := v.labelled(e)
	r.Label = text.Line(r.Label, 60)
	r.Note = text.Line(r.Note, 80)
	if _, err := jobs.SeqOf(e.Branch); err == nil {
		r.Job = e.Branch
	}
	words := strings.TrimRight(text.Harmless(text.Head(r.Text, limit)), "\n")
	if words == "" && e.Erased {
		words = "(erased)"
	}
	body, cut := clip(words, textRoom(limit))
	r.Cut = cut
	switch r.Kind {
	case "say", "notice":
		r.Prose = prose(words, limit)
		if r.Kind == "notice" {
			r.Prose = linkDrafts(r.Prose)
		}
	case "command":
		r.Code = body
	case "output", "failed", "observation":
		lines := strings.Count(strings.TrimSpace(r.Text), "\n") + 1
		long := lines > 1 || len(body) >= foldedBytes
		switch {
		case r.IsNote && limit <= rowBytes:
			r.Code, r.Fold = body, r.Note
			r.Note = ""
		case long && limit <= rowBytes:
			first, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
			r.Code = body
			r.Fold = text.Line(first, 70) + " · " + text.Count(lines, "line")
		case r.Kind == "observation":
			r.Plain = body
		default:
			r.Code = body
		}
	default:
		r.Plain = body
	}
	return r
}
