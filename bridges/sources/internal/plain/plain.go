// Package plain turns what feeds, calendars and mail hold into UTF-8 text with no markup.
package plain

import (
	"io"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mull-agent/mull/internal/text"
)

// Decode reads data in its declared character set. With none, or one that is not known, it is UTF-8.
func Decode(data []byte, declared string) string {
	if encoding, _ := charset.Lookup(declared); encoding != nil {
		// A decoder replaces the bytes that it cannot read, and does not fail.
		data, _, _ = transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), data)
	}
	return text.Decode(data)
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

var (
	// A lone <b> or <Suspense/> is as likely to be prose, so only these show that text is HTML.
	markup = text.Pattern(`(?i)</(a|p|b|i|u|em|strong|div|span|font|li|[ou]l|h[1-6]|t[dr]|table|pre|code|blockquote|` +
		`figure|su[bp]|html|html-blob|body)>|<br\s*/?>|<p>|<img\s`)
	entity = text.Pattern(`&#?\w+;`)
)

// Text reads a field that is meant to be plain, but that some programs fill with HTML.
func Text(s string) string {
	if markup().MatchString(s) {
		return FromHTML(s)
	}
	return strings.TrimSpace(s)
}

// Loose reads a field that is meant to be HTML, but that many programs fill with plain text.
// With no markup in it, only whole entities are decoded, so that a link keeps its &region=.
func Loose(s string) string {
	if markup().MatchString(s) {
		return FromHTML(s)
	}
	return entity().ReplaceAllStringFunc(strings.TrimSpace(s), func(written string) string {
		if decoded := html.UnescapeString(written); decoded == ";" || !strings.HasSuffix(decoded, ";") {
			return decoded
		}
		return written
	})
}
