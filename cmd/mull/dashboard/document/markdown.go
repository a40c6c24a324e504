package document

import (
	"bytes"
	"html"
	"html/template"
	"net/url"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/mull-agent/mull/bridges/markup"
)

const (
	// partBytes is the most Markdown in one part, which is a little under what markup.Parse takes.
	partBytes = 30_000
	// maxHTML is the most that a part may become. It is room for one whose every character is escaped.
	maxHTML = 160_000
)

// converter reads Markdown as files have it, which is not as a chat has it: lines
// are joined, and links may be relative or by reference. It has no parser for HTML.
var converter = sync.OnceValue(func() goldmark.Markdown {
	reader := parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewEmphasisParser(), 500),
			util.Prioritized(doubleTildes{extension.NewStrikethroughParser()}, 600),
		),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)
	table := extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))
	strikes := renderer.WithNodeRenderers(util.Prioritized(extension.NewStrikethroughHTMLRenderer(), 500))
	return goldmark.New(goldmark.WithParser(reader), goldmark.WithRendererOptions(strikes),
		goldmark.WithExtensions(table, extension.Linkify, extension.TaskList))
})

// doubleTildes leaves a single tilde alone, since that means "about" or "to".
type doubleTildes struct{ parser.InlineParser }

func (d doubleTildes) Parse(parent ast.Node, block text.Reader, pc parser.Context) ast.Node {
	if line, _ := block.PeekLine(); !bytes.HasPrefix(line, []byte("~~")) {
		return nil
	}
	return d.InlineParser.Parse(parent, block, pc)
}

// Parts splits Markdown into parts that are short enough to format, between blocks where it can.
// Front matter becomes a block of code.
func Parts(markdown string) (parts []string) {
	if rest, opens := strings.CutPrefix(markdown, "---\n"); opens {
		if matter, body, closes := strings.Cut(rest, "\n---\n"); closes {
			markdown = "~~~~\n" + matter + "\n~~~~\n" + body
		}
	}
	for len(markdown) > partBytes {
		end := lastBreak(markdown[:partBytes])
		parts = append(parts, markdown[:end])
		markdown = markdown[end:]
	}
	return append(parts, markdown)
}

// lastBreak returns the end of the last blank line outside code. If that
// is early in the text, it falls back on the last line, and then the last character.
func lastBreak(markdown string) int {
	blank, offset, fence := 0, 0, ""
	for line := range strings.Lines(markdown) {
		offset += len(line)
		bare := strings.TrimSpace(line)
		switch {
		case fence != "" && strings.HasPrefix(bare, fence):
			fence = ""
		case fence != "":
		case strings.HasPrefix(bare, "```"), strings.HasPrefix(bare, "~~~"):
			fence = bare[:len(bare)-len(strings.TrimLeft(bare, bare[:1]))]
		case bare == "":
			blank = offset
		}
	}
	for _, end := range []int{blank, strings.LastIndexByte(markdown, '\n') + 1} {
		if end > len(markdown)/10 {
			return end
		}
	}
	end := len(markdown) - 1
	for end > len(markdown)-utf8.UTFMax && !utf8.RuneStart(markdown[end]) {
		end--
	}
	return end
}

// Locate returns the address of a file that a document names, or "" if it cannot be shown.
// With picture set it is the address of the file's bytes, and otherwise that of its page.
type Locate func(name string, picture bool) string

// Markdown formats one of a text's Parts. A picture from another site becomes a link, since loading
// it would tell that site. A part that would be slow or huge to format is shown as it was written.
func Markdown(part string, locate Locate) template.HTML {
	source := []byte(part)
	var out strings.Builder
	tree, ok := markup.Parse(converter().Parser(), source)
	ok = ok && rewriteLinks(tree, source, locate)
	if !ok || converter().Renderer().Render(&out, source, tree) != nil || out.Len() > maxHTML {
		return template.HTML("<pre>" + html.EscapeString(part) + "</pre>")
	}
	return template.HTML(out.String())
}

// rewriteLinks makes every address in a tree safe. It reports false if together they
// are too long, as they can be when many short references name one long address.
func rewriteLinks(tree ast.Node, source []byte, locate Locate) bool {
	room := maxHTML
	for _, node := range descendants(tree) {
		switch n := node.(type) {
		case *ast.Link:
			room -= len(n.Destination) + len(n.Title)
			rewriteLink(n, locate)
		case *ast.Image:
			room -= len(n.Destination) + len(n.Title)
			rewriteImage(n, locate)
		case *ast.AutoLink:
			if n.AutoLinkType == ast.AutoLinkEmail || isElsewhere(string(n.URL(source))) {
				openElsewhere(n)
			} else {
				n.Parent().ReplaceChild(n.Parent(), n, ast.NewString(n.Label(source)))
			}
		}
		if room < 0 {
			return false
		}
	}
	return true
}

func descendants(n ast.Node) (all []ast.Node) {
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		all = append(append(all, child), descendants(child)...)
	}
	return all
}

func rewriteLink(link *ast.Link, locate Locate) {
	if isElsewhere(string(link.Destination)) {
		openElsewhere(link)
	} else if address := locateFile(link.Destination, false, locate); address != "" {
		link.Destination = []byte(address)
	} else {
		unwrap(link)
	}
}

func rewriteImage(image *ast.Image, locate Locate) {
	if address := locateFile(image.Destination, true, locate); address != "" {
		image.Destination = []byte(address)
		image.SetAttributeString("loading", "lazy")
		return
	}
	link := ast.NewLink()
	link.Destination = image.Destination
	if !image.HasChildren() {
		link.AppendChild(link, ast.NewString([]byte("picture")))
	}
	for image.HasChildren() {
		link.AppendChild(link, image.FirstChild())
	}
	image.Parent().ReplaceChild(image.Parent(), image, link)
	rewriteLink(link, locate)
}

func isElsewhere(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "mailto" || (u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")))
}

func openElsewhere(link ast.Node) {
	link.SetAttributeString("target", "_blank")
	link.SetAttributeString("rel", "noopener noreferrer")
}

func locateFile(destination []byte, picture bool, locate Locate) string {
	u, err := url.Parse(string(util.UnescapePunctuations(destination)))
	if err != nil || u.Scheme != "" || u.Host != "" || u.Path == "" {
		return ""
	}
	return locate(u.Path, picture)
}

// unwrap leaves a link's words in its place.
func unwrap(link ast.Node) {
	parent := link.Parent()
	for link.HasChildren() {
		parent.InsertBefore(parent, link, link.FirstChild())
	}
	parent.RemoveChild(parent, link)
}
