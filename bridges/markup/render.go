package markup

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	extended "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Dialect is the markup of a service or a terminal. Each format has one %s, for text that is already escaped.
type Dialect struct {
	Bold, Italic, Strike, Code string
	// Escape keeps text from being read as markup. The functions below are given escaped text too.
	Escape func(text string) string
	Block  func(language, code string) string
	Quote  func(text string) string
	Link   func(address, label string) string
	// Table, if set, lays out the rows of one. Otherwise they are a Block, in which columns at least stay as written.
	Table func(rows string) string
	// Prose, if set, rewrites the text that is neither code nor a link's label.
	Prose func(text string) string
	// Gap goes between a mark and a letter that touches it, for a service that sees marks only at a word's edge.
	Gap string
}

// Escape disarms the three characters that both HTML and Slack read as markup.
func Escape(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(s, "&", "&amp;"), "<", "&lt;"), ">", "&gt;")
}

// Render translates Markdown. HTML in it is shown as it was written, and so is all of a text that is over a limit.
func (d Dialect) Render(markdown string) string {
	r := renderer{Dialect: d, source: []byte(markdown)}
	document, ok := Parse(NewParser(), r.source)
	if !ok {
		return r.Escape(markdown)
	}
	rendered := strings.TrimSpace(r.children(document, "\n\n"))
	if rendered == "" || len(rendered) > MaxOutput(len(markdown)) {
		return r.Escape(markdown)
	}
	return rendered
}

type renderer struct {
	Dialect
	source []byte
	quoted bool // quotes cannot nest
}

func (r renderer) children(n ast.Node, between string) string {
	var parts []string
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		switch {
		case child.Type() != ast.TypeInline:
			parts = append(parts, r.block(child))
		case isText(child):
			// The parser cuts text at every mark, and Prose must see whole words.
			var words strings.Builder
			for ; isText(child.NextSibling()); child = child.NextSibling() {
				words.WriteString(r.text(child))
			}
			parts = append(parts, r.prose(words.String()+r.text(child)))
		default:
			parts = append(parts, r.inline(child))
		}
	}
	return strings.Join(parts, between)
}

func isText(n ast.Node) bool {
	return n != nil && (n.Kind() == ast.KindText || n.Kind() == ast.KindString)
}

func (r renderer) text(node ast.Node) (words string) {
	switch n := node.(type) {
	case *ast.String:
		words = string(n.Value)
	case *ast.Text:
		words = string(n.Value(r.source))
		if !n.IsRaw() {
			words = plain(n.Value(r.source))
		}
		if n.SoftLineBreak() || n.HardLineBreak() {
			words += "\n"
		}
	}
	return words
}

func (r renderer) prose(words string) string {
	if r.Prose == nil {
		return r.Escape(words)
	}
	return r.Prose(r.Escape(words))
}

// marked formats a span, and keeps it apart from a letter that touches it.
func (r renderer) marked(format string, n ast.Node) string {
	span := fmt.Sprintf(format, r.children(n, ""))
	if before, _ := utf8.DecodeLastRuneInString(r.text(n.PreviousSibling())); isWordRune(before) {
		span = r.Gap + span
	}
	if after, _ := utf8.DecodeRuneInString(r.text(n.NextSibling())); isWordRune(after) {
		span += r.Gap
	}
	return span
}

func (r renderer) raw(lines *text.Segments) string {
	return r.Escape(strings.TrimRight(string(lines.Value(r.source)), "\n"))
}

func (r renderer) block(node ast.Node) string {
	switch n := node.(type) {
	case *ast.Heading:
		inner := r
		inner.Bold = "%s"
		return fmt.Sprintf(r.Bold, inner.children(n, ""))
	case *ast.FencedCodeBlock:
		return r.Block(r.Escape(strings.ReplaceAll(string(n.Language(r.source)), `"`, "")), r.raw(n.Lines()))
	case *ast.CodeBlock:
		return r.Block("", r.raw(n.Lines()))
	case *ast.ThematicBreak:
		return "———"
	case *ast.Blockquote:
		if r.quoted {
			return r.children(n, "\n")
		}
		r.quoted = true
		return r.Quote(r.children(n, "\n"))
	case *ast.List:
		return r.list(n)
	case *ast.Paragraph:
		raw := r.raw(n.Lines())
		isTable := strings.HasPrefix(raw, "|") && strings.Contains(raw, "\n|")
		switch {
		case isTable && r.Table != nil:
			return r.Table(raw)
		case isTable:
			return r.Block("", raw)
		}
	}
	if !node.HasChildren() {
		return r.raw(node.Lines())
	}
	return r.children(node, "")
}

func (r renderer) list(n *ast.List) string {
	var items []string
	indent := ""
	for parent := n.Parent(); parent != nil; parent = parent.Parent() {
		if parent.Kind() == ast.KindList {
			indent += "  "
		}
	}
	for item := n.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "• "
		if number, ok := item.AttributeString(itemNumber); ok {
			marker = fmt.Sprintf("%s%c ", number, n.Marker)
		}
		items = append(items, indent+marker+r.children(item, "\n"))
	}
	return strings.Join(items, "\n")
}

func plain(source []byte) string {
	return string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(source))))
}

func (r renderer) inline(node ast.Node) string {
	switch n := node.(type) {
	case *ast.CodeSpan:
		r.Prose = nil
		return r.marked(r.Code, n)
	case *ast.Emphasis:
		formats := map[int]string{1: r.Italic, 2: r.Bold}
		return r.marked(formats[n.Level], n)
	case *extended.Strikethrough:
		return r.marked(r.Strike, n)
	case *ast.AutoLink:
		return r.Escape(string(n.Label(r.source)))
	case *ast.Link:
		return r.link(n, plain(n.Destination))
	case *ast.Image:
		return r.link(n, plain(n.Destination))
	}
	return r.children(node, "")
}

// link lets only web and mail addresses be links, since in Slack a ping has the same syntax as a link.
func (r renderer) link(n ast.Node, address string) string {
	inner := r
	inner.Prose = nil
	inner.Link = func(_, label string) string { return label }
	label := cmp.Or(inner.children(n, ""), r.Escape(address))
	if u, err := url.Parse(address); err != nil || !slices.Contains([]string{"http", "https", "mailto"}, u.Scheme) {
		return fmt.Sprintf("%s (%s)", label, r.Escape(address))
	}
	return r.Link(r.Escape(strings.NewReplacer(`"`, "%22", "|", "%7C", " ", "%20").Replace(address)), label)
}
