package forget

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

// maxPassages bounds the text, of a source and its attachments together, whose quotations are looked for.
const maxPassages = 2 << 20

// readSource adds to what is looked for all that the tombstone has no room for: the rest of a
// long source, and its attachments. It also finds the outputs in which those were read.
func (e *erasure) readSource(ctx context.Context) error {
	if e.target.Source == 0 {
		return nil
	}
	source, err := e.k.Stream.Get(e.target.Source)
	if err != nil {
		e.miss(fmt.Sprint("event ", e.target.Source), "it cannot be read")
		return nil
	}
	if e.target.Since.IsZero() {
		e.target.Since = source.Time
	}
	if !source.Erased && len(source.Text) > len(e.passages[0]) {
		e.addText(fmt.Sprint("event ", source.Seq), source.Text)
	}
	var opaque bool
	for _, f := range source.Files {
		content, readable := e.readAttachment(source, f)
		if content = text.Decode([]byte(content)); readable && isText([]byte(content)) {
			e.addText(fmt.Sprint("an attachment of event ", source.Seq), content)
		} else {
			opaque = true
		}
	}
	if len(source.Files) > 0 {
		e.findReadings(ctx, source, opaque)
	}
	return ctx.Err()
}

// addText looks for quotations of all of a forgotten event's text, or of as much as a forgotten memory drew on.
func (e *erasure) addText(what, content string) {
	passages := []string{content}
	if memory.EventOf(e.target.ID) == 0 {
		passages = drawnOn(content, e.passages[0])
	}
	for _, passage := range passages {
		if room := maxPassages - e.passageBytes; len(passage) > room {
			passage = passage[:room]
			e.miss("quotations of the end of "+what, "only its first 2 MiB were looked for")
		}
		e.passageBytes += len(passage)
		e.passages = append(e.passages, passage)
		e.quotes.addPassage(passage)
	}
}

// findReadings marks the outputs of the blocks that named an attachment. They go whole, since a
// program may have shown it in any form. If it was not text, they are all that is known of what it says.
func (e *erasure) findReadings(ctx context.Context, source event.Event, opaque bool) {
	for ev := range e.events(ctx, source.Seq+1) {
		switch {
		case ev.Type == event.Command && namesAny(ev.Text, attachmentsOf(source)):
			e.readers[ev.Seq] = true
		case ev.Type == event.Output && len(ev.Re) > 0 && e.readers[ev.Re[0]]:
			e.readings[ev.Seq] = true
			if opaque {
				e.addText(fmt.Sprint("event ", ev.Seq), ev.Text)
			}
		}
	}
}

// namesAny reports whether a script names any of these files on the desk, outright or by a pattern.
func namesAny(script string, names []string) bool {
	arguments := strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;|&<>()=", r) })
	for _, name := range names {
		for _, argument := range arguments {
			_, pattern, inInbox := strings.Cut(argument, "inbox/")
			matches, _ := path.Match("inbox/"+pattern, name) // what is no pattern matches nothing
			if (inInbox && matches) || path.Base(argument) == path.Base(name) {
				return true
			}
		}
	}
	return false
}

// attachmentsOf names the files on the desk that hold an event's attachments.
func attachmentsOf(ev event.Event) (names []string) {
	for _, f := range ev.Files {
		if _, name, ok := strings.Cut(f.Path, "/inbox/"); ok {
			names = append(names, "inbox/"+name)
		}
	}
	return names
}

// copiesOf names the files on the desk that may hold an event's text and its attachments.
func copiesOf(ev event.Event) []string {
	return append(attachmentsOf(ev), fmt.Sprintf("inbox/message-%d.txt", ev.Seq))
}
