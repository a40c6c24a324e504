// Package pages is the dashboard: Today, the stream, the mind, control, and a member's tasks.
//
// A page calls the same operations as a command, and decides only how to show
// the result. It reads a bounded number of events and shows a bounded part of
// each, so neither its size nor its speed depends on the length of the stream.
// It reads only the kernel that it is given, and never a private one.
package pages

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"strconv"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/kernel"
)

//go:embed templates
var templates embed.FS

func draw(name string) *view.Page {
	return view.NewPage(templates, "templates/"+name+".html", "templates/parts.html")
}

// visit is one request.
type visit struct {
	screen
	k   *kernel.Kernel
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
}

// A page is a template, and the function that reads what it shows.
type page struct {
	pattern, template, title string
	// tab is the address of the tab that it belongs under.
	tab  string
	read func(*visit) (any, error)
}

func allPages() []page {
	return []page{
		{"/{$}", "today", "Today", "/", (*visit).today},
		{"/stream", "stream", "Stream", "/stream", (*visit).stream},
		{"/stream/events/{seq}", "event", "Event", "/stream", (*visit).event},
		{"/stream/timeline", "timeline", "Timeline", "/stream/timeline", (*visit).timeline},
		{"/stream/timeline/{id}", "timeline", "Timeline", "/stream/timeline", (*visit).timeline},
		{"/stream/jobs", "jobs", "Jobs", "/stream/jobs", (*visit).jobs},
		{"/stream/jobs/{id}", "job", "Job", "/stream/jobs", (*visit).job},
		{"/mind", "memories", "Memories", "/mind", (*visit).memories},
		{"/mind/memories/{id...}", "memory", "Memory", "/mind", (*visit).memory},
		{"/mind/abilities", "abilities", "Abilities", "/mind/abilities", (*visit).abilities},
		{"/mind/files/{path...}", "file", "File", "/mind/abilities", (*visit).file},
		{"/mind/projects", "projects", "Projects", "/mind/projects", (*visit).projects},
		{"/mind/changes", "changes", "Changes", "/mind/changes", (*visit).changes},
		{"/mind/changes/{id}", "change", "Change", "/mind/changes", (*visit).change},
		{"/control", "spend", "Spend", "/control", (*visit).spend},
		{"/control/work", "work", "Work", "/control/work", (*visit).work},
		{"/control/approvals", "approvals", "Approvals", "/control/approvals", (*visit).approvals},
		{"/control/people", "people", "People", "/control/people", (*visit).people},
		{"/tasks", "tasks", "Tasks", "/tasks", (*visit).ownTasks},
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
func Routes(k *kernel.Kernel) (routes []Route) {
	problem := draw("problem")
	add := func(pattern string, serve func(*visit) error) {
		routes = append(routes, Route{Pattern: pattern, Member: pattern == "GET /tasks", Handler: func(w http.ResponseWriter, r *http.Request) {
			v := &visit{k: k, w: w, r: r, ctx: r.Context()}
			v.screen = screen{Viewer: view.From(r), now: k.Clock.Now(), Done: confirmation(r.URL.Query().Get("done"))}
			if err := serve(v); err != nil {
				v.fail(problem, err)
			}
		}})
	}
	for _, p := range allPages() {
		drawn := draw(p.template)
		add("GET "+p.pattern, func(v *visit) error { return v.show(p, drawn) })
	}
	for _, a := range allActions() {
		add("POST "+a.pattern, a.serve)
	}
	rows := draw("stream")
	add("GET /stream/rows", func(v *visit) error { return v.freshRows(rows) })
	add("GET /stream/events/{seq}/text", (*visit).eventText)
	return routes
}

func (v *visit) show(p page, drawn *view.Page) (err error) {
	v.Title = p.title
	v.Section, v.Tabs = sectionOf(p.tab)
	if v.V, err = p.read(v); err != nil {
		return err
	}
	frame := v.frame()
	if p.template == "stream" {
		frame.Scripts = []string{"/static/stream.js"}
	}
	drawn.Render(v.w, v.r, frame, v.screen)
	return nil
}

func (v *visit) frame() view.Frame {
	return view.Frame{Title: v.Title, Nav: v.Section, Styles: []string{"/static/pages.css"}}
}

// missing marks an address that names nothing.
type missing struct{ error }

func (v *visit) fail(problem *view.Page, err error) {
	status := http.StatusInternalServerError
	v.Title, v.V = "This page could not be read", v.k.Scrub(err.Error())
	if _, ok := errors.AsType[missing](err); ok {
		v.Title, status = "There is nothing here", http.StatusNotFound
	} else if v.r.Method == http.MethodPost {
		v.Title, status = "That did not work", http.StatusConflict
	}
	frame := v.frame()
	frame.Status = status
	problem.Render(v.w, v.r, frame, v.screen)
}

// id reads a number from the path.
func (v *visit) id(name string) (int64, error) {
	id, err := strconv.ParseInt(v.r.PathValue(name), 10, 64)
	if err != nil || id < 0 {
		return 0, missing{errors.New("the address should hold a number where it has " + strconv.Quote(v.r.PathValue(name)))}
	}
	return id, nil
}

// number reads an optional number from the query. Anything else counts as absent.
func (v *visit) number(name string) int64 {
	n, err := strconv.ParseInt(v.r.FormValue(name), 10, 48)
	if err != nil {
		return 0
	}
	return max(n, 0)
}
