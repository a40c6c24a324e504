package feed

import (
	"cmp"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mmcdole/gofeed"
	ext "github.com/mmcdole/gofeed/extensions"
	jsonfeed "github.com/mmcdole/gofeed/json"
	"github.com/mmcdole/gofeed/rss"

	"github.com/mull-agent/mull/bridges/sources/internal/plain"
	"github.com/mull-agent/mull/internal/zonename"
)

// words are an entry's title and text, without markup. link is its id, where that is also its address.
type words struct{ title, text, link string }

// wordsOf reads each entry as its format says, since the parser's common form forgets what is HTML.
func wordsOf(feed *gofeed.Feed, document string) []words {
	all := make([]words, len(feed.Items))
	var declared []atomEntry
	if feed.FeedType == "atom" {
		declared = atomEntries(document)
	}
	for i, e := range feed.Items {
		all[i] = words{title: plain.Loose(e.Title), text: plain.Loose(cmp.Or(e.Content, e.Description))}
		switch original := feed.OriginalFeed().(type) {
		case *rss.Feed:
			guid := original.Items[i].GUID
			if guid != nil && guid.IsPermalink != "false" && strings.HasPrefix(guid.Value, "http") {
				all[i].link = guid.Value
			}
		case *jsonfeed.Feed:
			item := original.Items[i]
			all[i] = words{title: e.Title, text: cmp.Or(plain.FromHTML(item.ContentHTML), item.ContentText, item.Summary)}
		}
		if i < len(declared) {
			d := declared[i]
			all[i] = words{title: d["title"].read(e.Title), text: cmp.Or(d["content"].read(e.Content), d["summary"].read(e.Description))}
		}
	}
	return all
}

// atomEntry has the title, summary and content of an entry, by those names.
type atomEntry map[string]atomText

type atomText struct {
	Type string `xml:"type,attr"`
	Mode string `xml:"mode,attr"`
	Data string `xml:",chardata"`
}

// atomEntries returns the entries that come before any fault.
func atomEntries(document string) (entries []atomEntry) {
	decoder := xml.NewDecoder(strings.NewReader(document))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for {
		token, err := decoder.Token()
		if err != nil {
			return entries
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "entry" {
			continue
		}
		var entry struct {
			Children []struct {
				XMLName xml.Name
				atomText
			} `xml:",any"`
		}
		if decoder.DecodeElement(&entry, &start) != nil {
			return entries
		}
		texts := atomEntry{}
		for _, child := range entry.Children {
			if child.XMLName.Space == start.Name.Space { // media:title is not the title
				texts[child.XMLName.Local] = child.atomText
			}
		}
		entries = append(entries, texts)
	}
}

// read returns the element as text. parsed is what the parser made of it.
func (t atomText) read(parsed string) string {
	kind := strings.ToLower(t.Type)
	binary := strings.Contains(kind, "/") && !strings.HasPrefix(kind, "text/") && !strings.Contains(kind, "xml")
	if binary || strings.EqualFold(t.Mode, "base64") {
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(t.Data), ""))
		switch {
		case err != nil:
		case !utf8.Valid(data):
			return fmt.Sprintf("(%d bytes of %s)", len(data), kind)
		default:
			parsed = string(data)
		}
	}
	if strings.Contains(kind, "html") {
		return plain.FromHTML(parsed)
	}
	return strings.TrimSpace(parsed)
}

// mediaText is an entry's description in Media RSS, where video sites put it.
func mediaText(elements map[string][]ext.Extension) string {
	for _, description := range elements["description"] {
		if description.Attrs["type"] == "html" {
			return plain.FromHTML(description.Value)
		}
		if description.Value != "" {
			return description.Value
		}
	}
	for _, name := range []string{"group", "content"} {
		for _, holder := range elements[name] {
			if found := mediaText(holder.Children); found != "" {
				return found
			}
		}
	}
	return ""
}

// timeOf is when an entry last changed, or the zero time if that is not clear.
func timeOf(e *gofeed.Item) time.Time {
	if when := cmp.Or(e.UpdatedParsed, e.PublishedParsed); when != nil {
		for _, layout := range []string{"Mon, 2 Jan 2006 15:04:05 MST", "Mon, 2 Jan 2006 15:04 MST"} {
			if named, err := time.ParseInLocation(layout, cmp.Or(e.Updated, e.Published), time.UTC); err == nil {
				resolved, _ := zonename.Resolve(named, time.UTC) // without one, it is when it was seen
				return resolved
			}
		}
		return *when
	}
	for _, name := range []string{"modified", "issued", "created", "date"} {
		for _, date := range e.Extensions["dcterms"][name] {
			for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
				if when, err := time.Parse(layout, strings.TrimSpace(date.Value)); err == nil {
					return when
				}
			}
		}
	}
	return time.Time{}
}
