// Package pages is the dashboard: Today, the stream, the mind, control, and a member's tasks.
//
// A page calls the same operations as a command, and decides only how to show
// the result. It reads a bounded number of events and shows a bounded part of
// each, so neither its size nor its speed depends on the length of the stream.
// It reads only the home that it is given, and never a private one.
package pages

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
)

//go:embed templates
var templates embed.FS

func newPage(name string) *view.Page {
	return view.NewPage(templates, "templates/"+name+".html", "templates/parts.html")
}

// request is one request for a page, and what its template is given.
type request struct {
	screen
	home *app.Home
	w    http.ResponseWriter
	r    *http.Request
	ctx  context.Context
}

// A page is a template, and the function that reads what it shows.
type page struct {
	pattern, template, title string
	// tab is the address of the tab that it belongs under.
	tab  string
	read func(*request) (any, error)
}

func allPages() []page {
	return []page{
		{"/{$}", "today", "Today", "/", (*request).today},
		{"/stream", "stream", "Stream", "/stream", (*request).stream},
		{"/stream/events/{seq}", "event", "Event", "/stream", (*request).event},
		{"/stream/timeline", "timeline", "Timeline", "/stream/timeline", (*request).timeline},
		{"/stream/timeline/{id}", "timeline", "Timeline", "/stream/timeline", (*request).timeline},
		{"/stream/jobs", "jobs", "Jobs", "/stream/jobs", (*request).jobs},
		{"/stream/jobs/{id}", "job", "Job", "/stream/jobs", (*request).job},
		{"/mind", "memories", "Memories", "/mind", (*request).memories},
		{"/mind/memories/{id...}", "memory", "Memory", "/mind", (*request).memory},
		{"/mind/abilities", "abilities", "Abilities", "/mind/abilities", (*request).abilities},
		{"/mind/files/{path...}", "file", "File", "/mind/abilities", (*request).file},
		{"/mind/projects", "projects", "Projects", "/mind/projects", (*request).projects},
		{"/mind/changes", "changes", "Changes", "/mind/changes", (*request).changes},
		{"/mind/changes/{id}", "change", "Change", "/mind/changes", (*request).change},
		{"/control", "spend", "Spend", "/control", (*request).spend},
		{"/control/work", "work", "Work", "/control/work", (*request).work},
		{"/control/approvals", "approvals", "Approvals", "/control/approvals", (*request).approvals},
		{"/control/people", "people", "People", "/control/people", (*request).people},
		{"/tasks", "tasks", "Tasks", "/tasks", (*request).ownTasks},
	}
}

// Route is one address of the app.
type Route struct {
	// Pattern is as for http.ServeMux, with its method.
	Pattern string
	// Member opens the route to everyone who is paired. Otherwise it is the owner's.
	Member  bool
	Handler http.HandlerFunc
}

// Routes lists the dashboard's addresses. The caller has checked who is asking, and from where.
func Routes(h *app.Home) (routes []Route) {
	problem := newPage("problem")
	add := func(pattern string, serve func(*request) error) {
		handler := func(w http.ResponseWriter, r *http.Request) {
			v := &request{home: h, w: w, r: r, ctx: r.Context()}
			v.screen = screen{Viewer: view.From(r), now: h.Clock.Now(), Done: confirmation(r.URL.Query().Get("done"))}
			if err := serve(v); err != nil {
				v.fail(problem, err)
			}
		}
		routes = append(routes, Route{Pattern: pattern, Member: pattern == "GET /tasks", Handler: handler})
	}
	for _, p := range allPages() {
		parsed := newPage(p.template)
		add("GET "+p.pattern, func(v *request) error { return v.show(p, parsed) })
	}
	for _, a := range allActions() {
		add("POST "+a.pattern, a.serve)
	}
	rows := newPage("stream")
	add("GET /stream/rows", func(v *request) error { return v.freshRows(rows) })
	add("GET /stream/events/{seq}/text", (*request).eventText)
	return routes
}

func (v *request) show(p page, parsed *view.Page) (err error) {
	v.Title = p.title
	v.Section, v.Tabs = sectionOf(p.tab)
	if v.V, err = p.read(v); err != nil {
		return err
	}
	frame := v.frame()
	if p.template == "stream" {
		frame.Scripts = []string{"/static/stream.js"}
	}
	parsed.Render(v.w, v.r, frame, v.screen)
	return nil
}

func (v *request) frame() view.Frame {
	return view.Frame{Title: v.Title, Nav: v.Section, Styles: []string{"/static/pages.css"}}
}

// notFoundError marks an address that names nothing.
type notFoundError struct{ error }

func (v *request) fail(problem *view.Page, err error) {
	status := http.StatusInternalServerError
	v.Title = "This page could not be read"
	v.V = v.home.Scrub(err.Error())
	if _, ok := errors.AsType[notFoundError](err); ok {
		v.Title = "There is nothing here"
		status = http.StatusNotFound
	} else if v.r.Method == http.MethodPost {
		v.Title = "That did not work"
		status = http.StatusConflict
	}
	frame := v.frame()
	frame.Status = status
	problem.Render(v.w, v.r, frame, v.screen)
}

// id reads a number from the path.
func (v *request) id(name string) (int64, error) {
	id, err := strconv.ParseInt(v.r.PathValue(name), 10, 64)
	if err != nil || id < 0 {
		return 0, notFoundError{fmt.Errorf("the address should hold a number where it has %q", v.r.PathValue(name))}
	}
	return id, nil
}

// number reads an optional number from the query. Anything else counts as absent.
func (v *request) number(name string) int64 {
	n, err := strconv.ParseInt(v.r.FormValue(name), 10, 48)
	if err != nil {
		return 0
	}
	return max(n, 0)
}
