// Package plain turns what feeds, calendars and mail hold into UTF-8 text with no markup.
package plain

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/mull-agent/mull/internal/text"
)

// Decode reads data that claims to be in a character set, or with "" claims
// nothing. Claims are often wrong, so bytes that are sound UTF-8 are read as that.
func Decode(data []byte, claimed string) string {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return text.Decode(data)
	}
	encoding, err := htmlindex.Get(claimed)
	name := ""
	if err == nil {
		name, err = htmlindex.Name(encoding)
	}
	looksASCII := name == "iso-2022-jp" || (strings.HasPrefix(name, "utf-16") && bytes.IndexByte(data, 0) >= 0)
	if !looksASCII && mostlyUTF8(data) {
		return strings.ToValidUTF8(text.Decode(data), "\uFFFD")
	}
	if err != nil || name == "replacement" || (!looksASCII && strings.HasPrefix(name, "utf-")) {
		encoding = charmap.Windows1252
	}
	if decoded, err := encoding.NewDecoder().Bytes(data); err == nil {
		data = decoded
	}
	return strings.ToValidUTF8(text.Decode(data), "\uFFFD")
}

// mostlyUTF8 allows for a character that a cut has split.
func mostlyUTF8(data []byte) bool {
	wide, broken := 0, 0
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		data = data[size:]
		if size > 1 {
			wide++
		} else if r == utf8.RuneError {
			broken++
		}
	}
	return broken*4 <= wide
}

// Reader is Decode for the parsers that ask for a reader.
func Reader(claimed string, r io.Reader) (io.Reader, error) {
	data, err := io.ReadAll(r)
	return strings.NewReader(Decode(data, claimed)), err
}

// FromHTML is the text that a page shows, with its paragraphs and its links' targets.
func FromHTML(page string) string {
	var out strings.Builder
	hidden := ""
	link := ""
	breaks := strings.Fields("p br div tr li ul ol table blockquote pre hr h1 h2 h3 h4 h5 h6")
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		t := tokens.Token()
		switch {
		case hidden != "":
			if t.Type == html.EndTagToken && t.Data == hidden {
				hidden = ""
			}
		case t.Type == html.TextToken:
			out.WriteString(strings.ReplaceAll(t.Data, "\n", " "))
			if strings.TrimSpace(t.Data) == link {
				link = ""
			}
		case t.Type == html.CommentToken || t.Type == html.DoctypeToken:
		case t.Type == html.StartTagToken && slices.Contains([]string{"script", "style", "title", "template"}, t.Data):
			hidden = t.Data
		case slices.Contains(breaks, t.Data):
			out.WriteByte('\n')
		case t.Data == "td" || t.Data == "th":
			out.WriteByte(' ')
		case t.Data == "a":
			if link != "" {
				out.WriteString(" (" + link + ")")
			}
			link = target(t)
		}
	}
	var lines []string
	for line := range strings.Lines(out.String()) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

// target leaves out the long links that only track a reader.
func target(t html.Token) string {
	const longestLink = 200
	for _, a := range t.Attr {
		if a.Key == "href" && strings.HasPrefix(a.Val, "http") && len(a.Val) <= longestLink {
			return a.Val
		}
	}
	return ""
}

// Text is s without its markup, if it seems to have any: "a <b and c" stays as it is.
func Text(s string) string {
	lower := strings.ToLower(s)
	tags := []string{"</", "/>", "<br", "<p>", "<img "}
	if slices.ContainsFunc(tags, func(tag string) bool { return strings.Contains(lower, tag) }) {
		return FromHTML(s)
	}
	return strings.TrimSpace(html.UnescapeString(s))
}
