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
	"github.com/yuin/goldmark/renderer"
	htmlrenderer "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"github.com/mull-agent/mull/bridges/markup"
)

var converter = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithParser(markup.NewParser()),
		goldmark.WithExtensions(extension.Linkify,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(htmlrenderer.WithHardWraps(), renderer.WithNodeRenderers(
			util.Prioritized(links{}, 1), util.Prioritized(extension.NewStrikethroughHTMLRenderer(), 2))),
	)
})

// Markdown formats text that anyone may have written. HTML in it stays text,
// an image becomes a link, and only http, https and mailto links are live.
// Text that is over one of markup's limits is shown as it was written.
func Markdown(text string) template.HTML {
	var out strings.Builder
	source := []byte(text)
	document, ok := markup.Parse(converter().Parser(), source)
	if !ok || converter().Renderer().Render(&out, source, document) != nil || out.Len() > markup.MaxOutput(len(text)) {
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
