package markup

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Text that is over any of these limits is shown as it was written.
const (
	maxSource = 32 << 10
	// maxDepth bounds how deeply quotes, lists and emphasis nest.
	maxDepth = 40
)

// MaxOutput is the most bytes that formatting may make of a text of this length.
func MaxOutput(length int) int { return 16*length + 1024 }

// NewParser returns a parser for Markdown as people write it in a chat, where text must arrive as it was written.
// HTML is text, and so is the definition of a link, since a short reference could repeat a long address without end.
func NewParser() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(listItems{parser.NewListItemParser()}, 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(links{parser.NewLinkParser()}, 200),
			util.Prioritized(autoLinks{parser.NewAutoLinkParser()}, 300),
			util.Prioritized(marks{}, 500),
			util.Prioritized(backslash{}, 600),
		),
	)
}

// Parse returns the tree of a text, or false if the text is over a limit.
func Parse(p parser.Parser, source []byte) (_ ast.Node, ok bool) {
	if len(source) > maxSource || !isCheapToParse(source) {
		return nil, false
	}
	document := p.Parse(text.NewReader(source))
	return document, tidy(document, source, 0)
}

// isCheapToParse looks for the two things that cost a parser far more than their length:
// blocks that nest deeply, and a wide table whose short rows would be filled with empty cells.
func isCheapToParse(source []byte) bool {
	columns, cells := 0, 0
	for line := range bytes.Lines(source) {
		markers := line[:len(line)-len(bytes.TrimLeft(line, " \t>-+*0123456789.)"))]
		isRule := len(bytes.Trim(line, " \t\r\n>-+*|:")) == 0
		if bytes.Count(markers, []byte(">")) > maxDepth || len(bytes.Fields(markers)) > 2*maxDepth {
			return false
		}
		switch {
		case len(bytes.TrimSpace(line)) == 0:
			columns = 0
		case isRule:
			columns = max(columns, bytes.Count(line, []byte("|")))
		}
		cells += columns
	}
	return cells <= len(source)
}

// tidy gives back the backslash that ends a line, as in a folder's path, which
// Markdown reads as a line break. It reports whether the tree is within maxDepth.
func tidy(n ast.Node, source []byte, depth int) bool {
	if t, ok := n.(*ast.Text); ok && t.HardLineBreak() && bytes.HasPrefix(source[t.Segment.Stop:], []byte(`\`)) {
		t.Segment.Stop++
	}
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		if depth == maxDepth || !tidy(child, source, depth+1) {
			return false
		}
	}
	return true
}
