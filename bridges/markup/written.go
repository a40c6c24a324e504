package markup

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	gtext "github.com/yuin/goldmark/text"

	"github.com/mull-agent/mull/internal/text"
)

// The parsers here wrap the library's, where those would lose some of what was written.

// itemNumber is the attribute that holds a list item's number. HTML knows it by the same name.
const itemNumber = "value"

// listItems keeps each item's own number, where Markdown would count on from the first.
type listItems struct{ parser.BlockParser }

func (l listItems) Open(parent ast.Node, reader gtext.Reader, pc parser.Context) (ast.Node, parser.State) {
	line, _ := reader.PeekLine()
	line = bytes.TrimLeft(line, " \t")
	number := line[:len(line)-len(bytes.TrimLeft(line, "0123456789"))]
	item, state := l.BlockParser.Open(parent, reader, pc)
	if item != nil && len(number) > 0 {
		item.SetAttributeString(itemNumber, number)
	}
	return item, state
}

// webOrMail matches the start of such an address, with the marks that come before it in a link.
var webOrMail = text.Pattern(`^(\]\(\s*)?<?(?i:https?|mailto):`)

// links takes only a web or mail address for a link, so that code such as handlers[0](req) stays text.
type links struct{ parser.InlineParser }

func (l links) Parse(parent ast.Node, block gtext.Reader, pc parser.Context) ast.Node {
	if line, _ := block.PeekLine(); bytes.HasPrefix(line, []byte("](")) && !webOrMail().Match(line) {
		block = noAddress{block}
	}
	return l.InlineParser.Parse(parent, block, pc)
}

func (l links) CloseBlock(parent ast.Node, block gtext.Reader, pc parser.Context) {
	l.InlineParser.(parser.CloseBlocker).CloseBlock(parent, block, pc)
}

// noAddress hides the "(" after a "]" from the library's parser, which then turns the "[" back into text.
type noAddress struct{ gtext.Reader }

func (noAddress) Peek() byte { return ' ' }

// autoLinks is like links, for an address in angle brackets, so that vector<std::string> keeps them.
type autoLinks struct{ parser.InlineParser }

func (a autoLinks) Parse(parent ast.Node, block gtext.Reader, pc parser.Context) ast.Node {
	line, _ := block.PeekLine()
	node := a.InlineParser.Parse(parent, block, pc)
	if link, ok := node.(*ast.AutoLink); ok && link.AutoLinkType == ast.AutoLinkURL && !webOrMail().Match(line) {
		return nil
	}
	return node
}
