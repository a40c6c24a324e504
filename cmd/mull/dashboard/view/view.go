// Package view is what every page of the web app shares: the layout, the
// navigation, the stylesheet, and the ways of writing times, money and Markdown.
//
// Whatever a person, the model or a command wrote stays text. Nothing here
// emits an inline script or style, so pages hold under a strict content
// security policy.
package view

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mull-agent/mull/internal/text"
)

//go:embed layout.html static
var shared embed.FS

// Viewer is the person who is looking.
type Viewer struct {
	Handle string
	Owner  bool
	// Device is the id of the browser that they are looking from.
	Device int64
	// Decisions counts those that wait for them.
	Decisions int
	// Name is the agent's.
	Name string
	Zone *time.Location
}

type viewerKey struct{}

// With puts the viewer in a request's context.
func With(ctx context.Context, v Viewer) context.Context {
	return context.WithValue(ctx, viewerKey{}, v)
}

// From returns a request's viewer, who is nobody if With was not called.
func From(r *http.Request) Viewer {
	v, _ := r.Context().Value(viewerKey{}).(Viewer)
	return v
}

// Static returns a file that is served under /static/.
func Static(name string) ([]byte, error) { return shared.ReadFile("static/" + name) }

// Frame is what surrounds a page's content.
type Frame struct {
	Title string
	// Nav is the current item of the navigation, by its name.
	Nav string
	// Styles and Scripts are addresses. Scripts are loaded as modules.
	Styles, Scripts []string
	// Bare leaves the navigation out.
	Bare   bool
	Status int
}

// Page is a template that defines "content", inside the layout.
type Page struct {
	parsed func() (*template.Template, error)
}

// NewPage returns the page in a file, which may use what the files in parts
// define. Nothing is parsed until it is first shown.
func NewPage(files fs.FS, name string, parts ...string) *Page {
	return &Page{sync.OnceValues(func() (*template.Template, error) {
		t, err := template.New(path.Base(name)).Funcs(helpers()).ParseFS(shared, "layout.html")
		if err != nil {
			return nil, err
		}
		return t.ParseFS(files, append([]string{name}, parts...)...)
	})}
}

// Render answers with the page. Its "content" is given data.
func (p *Page) Render(w http.ResponseWriter, r *http.Request, frame Frame, data any) {
	viewer := From(r)
	p.execute(w, "layout", frame.Status, struct {
		Frame
		Viewer Viewer
		Items  []item
		Data   any
	}{frame, viewer, navigation(viewer, frame.Nav), data})
}

// Fragment answers with one of the page's templates alone, for a script to put in place.
func (p *Page) Fragment(w http.ResponseWriter, name string, data any) {
	p.execute(w, name, http.StatusOK, data)
}

// execute buffers, so that a template that fails never leaves half a page.
func (p *Page) execute(w http.ResponseWriter, name string, status int, data any) {
	var page bytes.Buffer
	t, err := p.parsed()
	if err == nil {
		err = t.ExecuteTemplate(&page, name, data)
	}
	if err != nil {
		http.Error(w, "This page could not be drawn. Please report it: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if status != 0 {
		w.WriteHeader(status)
	}
	_, _ = page.WriteTo(w) // a browser that has gone away cannot be told
}

// item is one entry of the navigation. Icon is an SVG path on a 24 by 24 grid.
type item struct {
	Name, Address, Icon string
	Current             bool
}

func navigation(v Viewer, current string) []item {
	chat := item{
		Name: "Chat", Address: "/chat",
		Icon: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z",
	}
	items := []item{chat, {Name: "Tasks", Address: "/tasks", Icon: "M3 7l2 2 4-4M3 17l2 2 4-4M13 7h8M13 17h8"}}
	if v.Owner {
		items = []item{
			{Name: "Today", Address: "/", Icon: "M3 19h18M7 19a5 5 0 0 1 10 0M12 6v3M4.5 10.5l2 2M19.5 10.5l-2 2"},
			chat,
			{Name: "Desk", Address: "/desk", Icon: "M3 7a2 2 0 0 1 2-2h4l2 3h8a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H5" +
				"a2 2 0 0 1-2-2z"},
			{Name: "Stream", Address: "/stream", Icon: "M3 7q4.5-4 9 0t9 0M3 12q4.5-4 9 0t9 0M3 17q4.5-4 9 0t9 0"},
			{Name: "Mind", Address: "/mind", Icon: "M12 12a2 2 0 0 1 4 0a4 4 0 0 1-8 0a6 6 0 0 1 12 0a8 8 0 0 1-16 0"},
			{Name: "Control", Address: "/control", Icon: "M3 8h10M18 8h3M3 16h3M11 16h10" +
				"M13 8a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0M6 16a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0"},
		}
	}
	for i, it := range items {
		items[i].Current = current == it.Name
	}
	return items
}

// helpers are the functions that every template may call.
func helpers() template.FuncMap {
	return template.FuncMap{
		"usd":    USD,
		"number": humanize.Comma,
		"count":  text.Count,
		"line":   func(width int, s string) string { return text.Line(s, width) },
		"join":   strings.Join,
	}
}

// USD writes an amount of money. An amount that would round to $0.00 is written "<$0.01".
func USD(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", amount)
}
