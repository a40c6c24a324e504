package mail

import (
	"cmp"
	"io"
	"mime"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-message"

	"github.com/mull-agent/mull/bridges/sources/calendar"
	"github.com/mull-agent/mull/bridges/sources/internal/plain"
	"github.com/mull-agent/mull/internal/text"
)

// body gathers what a message holds besides its words: the events of its invitations, and the names of its files.
type body struct {
	zone                *time.Location
	events, attachments []string
}

// read returns a part's words. It keeps what comes before any fault, since a long text is cut short on purpose.
func (b *body) read(e *message.Entity, depth int) string {
	kind, params := parameters(e.Header.Get("Content-Type"))
	if parts := e.MultipartReader(); parts != nil {
		var texts []string
		for depth < maxDepth {
			part, _ := parts.NextPart()
			if part == nil {
				break
			}
			texts = append(texts, b.read(part, depth+1))
		}
		texts = nonEmpty(texts)
		// The last alternative is the one that a mail program shows. An earlier one may be a stub.
		if kind == "multipart/alternative" && len(texts) > 0 {
			return texts[len(texts)-1]
		}
		return strings.Join(texts, "\n\n")
	}
	disposition, file := parameters(e.Header.Get("Content-Disposition"))
	isCalendar := kind == "text/calendar"
	isText := kind == "text/html" || kind == "text/plain" || !strings.Contains(kind, "/")
	if disposition == "attachment" || !isText && !isCalendar {
		name := decodeHeader(cmp.Or(file["filename"], params["name"], kind))
		b.attachments = append(b.attachments, text.Line(name, 100))
		if !isCalendar {
			return ""
		}
	}
	data, _ := io.ReadAll(e.Body)
	switch {
	case isCalendar:
		b.addEvents(calendar.Describe(data, params["charset"], b.zone), params["method"])
		return ""
	case kind == "text/html":
		return plain.FromHTML(plain.Decode(data, params["charset"]))
	}
	return strings.TrimSpace(plain.Decode(data, params["charset"]))
}

func (b *body) addEvents(events, method string) {
	if strings.EqualFold(method, "CANCEL") {
		events = "This is cancelled.\n" + events
	}
	if !slices.Contains(b.events, events) { // an invitation often comes both inline and attached
		b.events = append(b.events, events)
	}
}

func nonEmpty(texts []string) []string {
	return slices.DeleteFunc(texts, func(s string) bool { return s == "" })
}

// extendedName finds the character set of a file's name, as in filename*=iso-8859-1”K%FC.pdf.
var extendedName = text.Pattern(`(?i)(name\*(?:0\*)?=\s*"?)([\w-]+)'`)

// parameters reads a header such as Content-Type. One whose parameters are broken still has its value.
func parameters(header string) (value string, params map[string]string) {
	// The library decodes only UTF-8. Told that the name is that, it hands over the bytes.
	declared := extendedName().FindStringSubmatch(header)
	_, params, _ = mime.ParseMediaType(extendedName().ReplaceAllString(header, "${1}utf-8'"))
	for _, key := range []string{"filename", "name"} {
		if declared != nil && params[key] != "" {
			params[key] = plain.Decode([]byte(params[key]), declared[2])
		}
	}
	value, _, _ = strings.Cut(header, ";")
	return strings.ToLower(strings.TrimSpace(value)), params
}
