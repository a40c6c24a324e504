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
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"sync"
	"time"
)

//go:embed layout.html static
var shared embed.FS

// Viewer is the person who is looking.
type Viewer struct {
	Handle string
	Owner  bool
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
