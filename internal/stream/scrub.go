package stream

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
)

// scrub removes secrets from all of an event's free text.
func (s *Stream) scrub(e *event.Event) {
	e.Text = strings.ToValidUTF8(e.Text, "\uFFFD")
	scrub := s.opts.Scrub
	if scrub == nil {
		return
	}
	e.Text = scrub(e.Text)
	e.Detail = scrubJSON(e.Detail, scrub)
	e.Files = slices.Clone(e.Files)
	for i, f := range e.Files {
		e.Files[i].Name = scrub(f.Name)
		e.Files[i].Path = scrub(f.Path)
	}
}

// scrubJSON works on each decoded string, so that it finds a secret however it
// is escaped, and cannot break the JSON around it.
func scrubJSON(raw json.RawMessage, scrub func(string) string) (clean json.RawMessage) {
	if !json.Valid(raw) {
		return raw // Seal refuses it
	}
	for start := 0; start < len(raw); start++ {
		if raw[start] != '"' {
			clean = append(clean, raw[start])
			continue
		}
		end := start + 1
		for ; raw[end] != '"'; end++ {
			if raw[end] == '\\' {
				end++
			}
		}
		decoded := event.Unpack[string](raw[start : end+1])
		clean = append(clean, event.Pack(scrub(decoded))...)
		start = end
	}
	return clean
}
