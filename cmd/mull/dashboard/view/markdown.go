package view

import (
	"html"
	"html/template"
	"net/url"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	markup "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// maxMarkdown is the longest text that is formatted. Deep nesting parses in
// quadratic time, so anything longer is shown as it was written.
const maxMarkdown = 32 << 10

var converter = sync.OnceValue(func() goldmark.Markdown {
	// The parsers for raw HTML are left out, so that a tag is text like any other.
	blocks := []util.PrioritizedValue{
		util.Prioritized(parser.NewSetextHeadingParser(), 100), util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized(parser.NewListParser(), 300), util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500), util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700), util.Prioritized(parser.NewBlockquoteParser(), 800),
		util.Prioritized(parser.NewParagraphParser(), 1000),
	}
	inlines := []util.PrioritizedValue{
		util.Prioritized(parser.NewCodeSpanParser(), 100), util.Prioritized(parser.NewLinkParser(), 200),
		util.Prioritized(parser.NewAutoLinkParser(), 300), util.Prioritized(parser.NewEmphasisParser(), 500),
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(parser.WithBlockParsers(blocks...), parser.WithInlineParsers(inlines...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...))),
		goldmark.WithExtensions(extension.Linkify, extension.Strikethrough,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(markup.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(links{}, 1))),
	)
})

// Markdown formats text that anyone may have written. HTML in it stays text,
// an image becomes a link, and only http, https and mailto links are live.
func Markdown(text string) template.HTML {
	var out strings.Builder
	if len(text) > maxMarkdown || converter().Convert([]byte(text), &out) != nil {
		return template.HTML("<pre>" + html.EscapeString(text) + "</pre>")
	}
	return template.HTML(out.String())
}

// links renders every node that holds an address.
type links struct{}

func (links) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		r.Register(kind, renderLink)
	}
}

func renderLink(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var address, label string
	switch n := node.(type) {
	case *ast.Link:
		address = string(util.URLEscape(n.Destination, true))
	case *ast.Image:
		address = string(util.URLEscape(n.Destination, true))
		if !n.HasChildren() {
			label = "image"
		}
	case *ast.AutoLink:
		address, label = string(n.URL(source)), string(n.Label(source))
		if n.AutoLinkType == ast.AutoLinkEmail && !strings.HasPrefix(address, "mailto:") {
			address = "mailto:" + address
		}
	}
	start, end := "", ""
	if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https" || u.Scheme == "mailto") {
		start, end = `<a href="`+html.EscapeString(address)+`" target="_blank" rel="noopener noreferrer">`, "</a>"
	}
	out := end
	if entering {
		out = start + html.EscapeString(label)
	}
	_, err := w.WriteString(out)
	return ast.WalkContinue, err
}
