package pages

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/why"
)

// around is how many events come before one that is shown in its place.
const around = 20

type eventPage struct {
	Row   row
	Root  string
	Steps []row
	// Data is its ids and states, as they are stored.
	Data string
	// Around is the stream's page that holds it.
	Around string
}

func (v *request) eventInPath() (event.Event, error) {
	seq, err := v.id("seq")
	if err != nil {
		return event.Event{}, err
	}
	if last := v.home.Stream.Last(); seq < 1 || seq > last {
		return event.Event{}, notFoundError{errors.New("there is no such event")}
	}
	return v.home.Stream.Get(seq)
}

func (v *request) event() (any, error) {
	e, err := v.eventInPath()
	if err != nil {
		return nil, err
	}
	trace, err := why.Tracer{Stream: v.home.Stream, Index: v.home.Index}.Of(v.ctx, e)
	p := eventPage{
		Row: v.row(e, pageBytes), Root: trace.Root,
		Around: fmt.Sprintf("/stream?first=%d#e%d", max(e.Seq-around, 1), e.Seq),
	}
	v.Title = v.titleOf(p.Row)
	p.Data, _ = clip(strings.TrimSpace(string(e.Data)+"\n"+string(e.Detail)), rowBytes)
	for _, step := range trace.Steps {
		r := v.row(step.Event, rowBytes)
		r.Link = step.Link
		p.Steps = append(p.Steps, r)
	}
	return p, err
}

func (v *request) eventText() error {
	e, err := v.eventInPath()
	if err == nil {
		v.sendText(fmt.Sprintf("event-%d.txt", e.Seq), e.Text)
	}
	return err
}

// sendText sends a whole text, which the browser must save and never show.
func (v *request) sendText(name, words string) {
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", "attachment; filename="+name)
	_, _ = io.WriteString(v.w, words) // this fails only if the caller has gone
}

func (v *request) titleOf(r row) string {
	switch r.Type {
	case event.Message:
		return "A message from " + r.Label
	case event.Say:
		return "A message " + r.Note
	}
	return capitalised(r.Label)
}
