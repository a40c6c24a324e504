// Package pages is the dashboard: Today, the desk, the stream, the mind, control, and a member's tasks.
//
// A page calls the same operations as a command, and decides only how to show
// the result. It reads a bounded number of events and shows a bounded part of
// each, so neither its size nor its speed depends on the length of the stream.
// It reads only the home that it is given, and never a private one.
package pages

import (
	"cmp"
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
	return view.NewPage(templates, "templates/"+name+".html", "templates/parts/*.html")
}

// request is one request for a page, and what its template is given.
type request struct {
	screen
	home      *app.Home
	templates map[string]*view.Page
	w         http.ResponseWriter
	r         *http.Request
	ctx       context.Context
	// refusal is why the form that was sent did nothing.
	refusal error
	// next is where the owner goes after an action.
	next string
}

// A page is a template, and the function that reads what it shows.
type page struct {
	pattern, template, title string
	// tab is the address of the tab that it belongs under.
	tab  string
	read func(*request) (any, error)
}

// The addresses of the tabs.
const (
	deskTab      = "/desk"
	projectsTab  = "/mind/projects"
	previewsTab  = "/desk/previews"
	eventsTab    = "/stream"
	timelineTab  = "/stream/timeline"
	jobsTab      = "/stream/jobs"
	memoriesTab  = "/mind"
	personaTab   = "/mind/files/persona.md"
	abilitiesTab = "/mind/abilities"
	filesTab     = "/mind/files/"
	changesTab   = "/mind/changes"
	spendTab     = "/control"
	workTab      = "/control/work"
	approvalsTab = "/control/approvals"
	peopleTab    = "/control/people"
	settingsTab  = "/control/settings"
)

func allPages() []page {
	return []page{
		{"/{$}", "today", "Today", "/", (*request).today},
		{"/tasks", "tasks", "Tasks", "/tasks", (*request).ownTasks},

		{deskTab, "file", "Files", deskTab, (*request).deskFile},
		{"/desk/files/{path...}", "file", "Files", deskTab, (*request).deskFile},
		{projectsTab, "projects", "Projects", projectsTab, (*request).projects},
		{"/mind/projects/{name}", "project", "Project", projectsTab, (*request).project},
		{previewsTab, "previews", "Previews", previewsTab, (*request).previews},

		{eventsTab, "stream", "Events", eventsTab, (*request).stream},
		{"/stream/events/{seq}", "event", "Event", eventsTab, (*request).event},
		{timelineTab, "timeline", "Timeline", timelineTab, (*request).timeline},
		{"/stream/timeline/{id}", "timeline", "Timeline", timelineTab, (*request).timeline},
		{jobsTab, "jobs", "Jobs", jobsTab, (*request).jobs},
		{"/stream/jobs/{id}", "job", "Job", jobsTab, (*request).job},

		{memoriesTab, "memories", "Memories", memoriesTab, (*request).memories},
		{"/mind/memories/{id...}", "memory", "Memory", memoriesTab, (*request).memory},
		{"/mind/remember", "remember", "Add a memory", memoriesTab, (*request).memoryForm},
		{"/mind/correct/{id...}", "remember", "Correct a memory", memoriesTab, (*request).memoryForm},
		{abilitiesTab, "abilities", "Abilities", abilitiesTab, (*request).abilities},
		{"/mind/files/{path...}", "file", "Files", filesTab, (*request).mindFile},
		{"/mind/edit/{path...}", "edit", "Edit", filesTab, (*request).editor},
		{"/mind/new", "edit", "New file", filesTab, (*request).newFileForm},
		{changesTab, "changes", "Changes", changesTab, (*request).changes},
		{"/mind/changes/{id}", "change", "Change", changesTab, (*request).change},

		{spendTab, "spend", "Spend", spendTab, (*request).spend},
		{workTab, "work", "Work", workTab, (*request).work},
		{"/control/schedules/new", "schedule", "Add a schedule", workTab, (*request).scheduleForm},
		{"/control/schedules/{id}", "schedule", "Change a schedule", workTab, (*request).scheduleForm},
		{"/control/orders/new", "order", "Add a standing order", workTab, (*request).orderForm},
		{"/control/orders/{id}", "order", "Change a standing order", workTab, (*request).orderForm},
		{approvalsTab, "approvals", "Approvals", approvalsTab, (*request).approvals},
		{"/control/drafts/{id}", "draft", "What would be sent", approvalsTab, (*request).draft},
		{peopleTab, "people", "People", peopleTab, (*request).people},
		{"/control/devices/pair", "pair", "Pair a device", peopleTab, (*request).pairForm},
		{settingsTab, "settings", "Settings", settingsTab, (*request).settings},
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
	parsed := map[string]*view.Page{"problem": newPage("problem"), "erased": newPage("erased")}
	add := func(pattern string, serve func(*request) error) {
		handler := func(w http.ResponseWriter, r *http.Request) {
			v := &request{home: h, templates: parsed, w: w, r: r, ctx: r.Context()}
			v.screen = screen{Viewer: view.From(r), now: h.Clock.Now(), Done: confirmation(r.URL.Query().Get("done"))}
			if err := serve(v); err != nil {
				v.fail(err)
			}
		}
		routes = append(routes, Route{Pattern: pattern, Member: pattern == "GET /tasks", Handler: handler})
	}
	for _, p := range append(allPages(), allQuestions()...) {
		parsed[p.template] = newPage(p.template)
		add("GET "+p.pattern, func(v *request) error { return v.show(p) })
	}
	for _, a := range allActions() {
		add("POST "+a.pattern, a.serve)
	}
	add("GET /stream/rows", (*request).freshRows)
	add("GET /stream/events/{seq}/text", (*request).eventText)
	add("GET /control/drafts/{id}/text", (*request).draftText)
	add("GET /desk/raw/{path...}", func(v *request) error { return v.download(v.desk()) })
	add("GET /mind/raw/{path...}", func(v *request) error { return v.download(v.mind()) })
	return routes
}

func (v *request) show(p page) (err error) {
	v.Title = p.title
	v.under(p.tab)
	if v.V, err = p.read(v); err != nil {
		return err
	}
	frame := v.frame()
	if p.template == "stream" {
		frame.Scripts = []string{"/static/stream.js"}
	}
	if v.refused() {
		frame.Status = http.StatusConflict
	}
	v.templates[p.template].Render(v.w, v.r, frame, v.screen)
	return nil
}

func (v *request) frame() view.Frame {
	return view.Frame{Title: v.Title, Nav: v.Section, Styles: []string{"/static/pages.css"}}
}

// notFoundError marks an address that names nothing.
type notFoundError struct{ error }

// fail shows an error on a page of its own, with anything that was typed, so that it can be copied.
func (v *request) fail(err error) {
	status := http.StatusInternalServerError
	v.Title = "This page could not be read"
	v.Problem = v.explain(err)
	if _, ok := errors.AsType[notFoundError](err); ok {
		v.Title = "There is nothing here"
		status = http.StatusNotFound
	} else if v.r.Method == http.MethodPost {
		v.Title = "That did not work"
		status = http.StatusConflict
	}
	v.V = cmp.Or(v.typed("text"), v.typed("reason"), v.typed("idea"))
	frame := v.frame()
	frame.Status = status
	v.templates["problem"].Render(v.w, v.r, frame, v.screen)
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
