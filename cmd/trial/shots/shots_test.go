package main

import (
	"bytes"
	"flag"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/jobs"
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
	paths := s.paths(port)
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
			if readme := name + "-" + size.Name; readme == "today-desktop" || readme == "chat-phone" {
				save(t, *images, readme, tab, false)
			}
		}
		tab.Dark(true)
		for _, name := range []string{"today", "stream", "spend"} {
			look(tab, name+"-dark", paths[name])
		}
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
	return map[string]string{
		"today": "/", "chat": "/chat", "stream": "/stream", "search": "/stream?q=checkout", "why": fmt.Sprint("/stream/events/", deep),
		"timeline": "/stream/timeline", "zoom": fmt.Sprint("/stream/timeline/", s.App.Life.Spans()[0].ID), "jobs": "/stream/jobs", "job": "/stream/jobs/" + job,
		"memories": "/mind", "recall": "/mind?q=staging+database+port", "memory": "/mind/memories/" + memory,
		"abilities": "/mind/abilities", "file": "/mind/files/tools/flaky", "projects": "/mind/projects",
		"changes": "/mind/changes", "change": "/mind/changes/" + changes[0].ID,
		"spend": "/control", "work": "/control/work", "approvals": "/control/approvals", "people": "/control/people",
	}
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
