package main

import (
	"bytes"
	"flag"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
)

var (
	shots  = flag.String("shots", "", "a folder for every screenshot")
	images = flag.String("images", "", "a folder for the README's screenshots")
)

func TestMain(m *testing.M) { webtest.Main(m) }

// unnamed lists the controls that a screen reader could not name.
const unnamed = `[...document.querySelectorAll("a, button, input, select, textarea, summary")]
	.filter(e => e.checkVisibility() && !(e.ariaLabel || e.labels?.length || e.textContent.trim())).map(e => e.outerHTML).join()`

// TestWeek opens every page of a busy home, and checks that it fits the screen and names its controls.
func TestWeek(t *testing.T) {
	s := newStage(t)
	port := s.firstDays()
	s.middleDays(port)
	s.lastDay()
	for _, e := range s.Events(event.Error) {
		if e.To == "" {
			t.Fatalf("a turn failed on %s: %s", e.Time.Weekday(), e.Text)
		}
	}
	paths := s.paths(port)
	pictured := []string{"today-desktop", "chat-phone", "project-desktop"}
	sizes := []webtest.Size{webtest.Phone()} // what fits a phone fits a desktop
	if *shots != "" {
		sizes = append(sizes, webtest.Desktop())
	}
	for _, size := range sizes {
		look := func(tab *webtest.Tab, name, path string) {
			if tab.Go(path); name == "chat" {
				tab.Wait("main", "Trying the index")
			}
			if tab.Look(name); tab.Eval(unnamed) != "" || tab.Eval(`document.querySelectorAll("h1").length`) == "0" {
				t.Errorf("%s has no heading, or controls with no name: %s", path, tab.Eval(unnamed))
			}
			save(t, *shots, name+"-"+size.Name, tab, name != "chat")
		}
		tab := webtest.Open(t, s.World, event.Owner, size)
		for name, path := range paths {
			look(tab, name, path)
			if name == "chat" { // the talk says more about the agent than the approval at its end
				tab.Eval(`[...document.querySelectorAll("main *")]
					.findLast(e => e.textContent.includes("Why is the orders page")).closest("li, article, div")
					.scrollIntoView()`)
			}
			if readme := name + "-" + size.Name; slices.Contains(pictured, readme) {
				save(t, *images, readme, tab, false)
			}
		}
		tab.Go(paths["pair"])
		tab.Click("main button")
		tab.Wait(".invitation", "Scan this")
		tab.Look("pair-code")
		save(t, *shots, "pair-code-"+size.Name, tab, true)
		tab.Dark(true)
		for _, name := range []string{"today", "stream", "spend", "project"} {
			look(tab, name+"-dark", paths[name])
		}
		tab.ExpectRefusals()
		look(tab, "not-found", "/desk/files/nothing")
		look(webtest.Open(t, s.World, "kim", size), "tasks", "/tasks")
	}
}

func (s *stage) paths(memory string) map[string]string {
	changes, err := s.App.Reloader.Changes(s.T.Context(), 1, "persona.md")
	s.Must(err)
	job := s.Events(jobs.Started)[0].Branch
	var deep int64 // a command two jobs down
	for _, e := range s.Events(event.Command) {
		if e.Text == "ci runs --test TestCheckoutTotals" {
			deep = e.Seq
		}
	}
	order, schedule := s.firstOrder(), s.Events(schedules.Added)[0].Seq
	return map[string]string{
		"today": "/", "chat": "/chat",

		"desk": "/desk", "folder": "/desk/files/reports", "markdown": "/desk/files/reports/주간-보고.md",
		"table": "/desk/files/reports/주문-통계.csv", "code": "/desk/files/checkout/totals.go",
		"picture": "/desk/files/reports/build-times.svg", "site": "/desk/files/status-page",
		"projects": "/mind/projects", "project": "/mind/projects/flaky-tests", "previews": "/desk/previews",

		"stream": "/stream", "search": "/stream?q=checkout", "why": fmt.Sprint("/stream/events/", deep),
		"timeline": "/stream/timeline", "zoom": fmt.Sprint("/stream/timeline/", s.App.Life.Spans()[0].ID),
		"jobs": "/stream/jobs", "job": "/stream/jobs/" + job,

		"memories": "/mind", "recall": "/mind?q=staging+database+port", "memory": "/mind/memories/" + memory,
		"remember": "/mind/remember", "correct": "/mind/correct/" + s.remember(), "forget": "/mind/forget/" + memory,
		"persona": "/mind/files/persona.md", "edit": "/mind/edit/persona.md", "new-file": "/mind/new?in=tools",
		"abilities": "/mind/abilities", "mind-files": "/mind/files/", "file": "/mind/files/tools/flaky",
		"changes": "/mind/changes", "change": "/mind/changes/" + changes[0].ID,

		"spend": "/control", "work": "/control/work", "order": fmt.Sprint("/control/orders/", order),
		"schedule": fmt.Sprint("/control/schedules/", schedule), "approvals": "/control/approvals",
		"draft":    fmt.Sprint("/control/drafts/", s.newest(decision.Asked).Seq),
		"question": fmt.Sprintf("/control/schedules/%d/remove", schedule),
		"people":   "/control/people", "pair": "/control/devices/pair", "settings": "/control/settings",
	}
}

func (s *stage) firstOrder() int64 {
	for _, e := range s.Events(tasks.Changed) {
		if tasks.From(e).Standing {
			return e.Seq
		}
	}
	s.T.Fatal("the week has no standing order")
	return 0
}

func save(t *testing.T, dir, name string, tab *webtest.Tab, whole bool) {
	t.Helper()
	if dir == "" {
		return
	}
	var packed bytes.Buffer
	picture, err := png.Decode(bytes.NewReader(tab.Screenshot(whole)))
	if err == nil {
		err = (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&packed, picture)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), packed.Bytes(), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
