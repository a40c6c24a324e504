package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/commands"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// mainThen is main on the day that the newest home was written, so that nothing in it has expired.
func mainThen() {
	opts := options()
	opts.Clock = then{behind: time.Since(time.Date(2026, 12, 25, 16, 0, 0, 0, time.UTC))}
	os.Exit(cli.Main(context.Background(), os.Args[1:], commands.Program(opts)))
}

type then struct {
	clock.System
	behind time.Duration
}

func (c then) Now() time.Time { return c.System.Now().Add(-c.behind) }

// released is a copy of a home that a release wrote.
type released struct {
	t    *testing.T
	home string
}

func copyOf(t *testing.T, format string) released {
	t.Helper()
	r := released{t, filepath.Join(t.TempDir(), "home")}
	if err := os.CopyFS(r.home, os.DirFS(filepath.Join("testdata/homes", format))); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r released) try(line string) (string, error) {
	out, err := exec.CommandContext(r.t.Context(), "mull-then", append([]string{"--home", r.home}, strings.Fields(line)...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		out = append(out, exit.Stderr...)
	}
	return string(out), err
}

func (r released) run(line string) string {
	r.t.Helper()
	out, err := r.try(line)
	if err != nil {
		r.t.Fatalf("mull %s: %v: %s", line, err, out)
	}
	return out
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAHomeOfEachReleasedFormatOpensWhole(t *testing.T) {
	formats, err := os.ReadDir("testdata/homes")
	if formats = slices.DeleteFunc(formats, func(e os.DirEntry) bool { return !e.IsDir() }); err != nil || len(formats) != stream.Version {
		t.Fatalf("there are %d homes for %d formats (%v)", len(formats), stream.Version, err)
	}
	for _, format := range formats {
		r := copyOf(t, format.Name())
		// Each line is a command, and words that its output must hold.
		for line := range strings.Lines(read(t, "testdata/homes/"+format.Name()+".txt")) {
			command, want, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
			if out := r.run(command); !strings.Contains(out, want) {
				t.Errorf("format %s: mull %s lacks %q:\n%.1000s", format.Name(), command, want, out)
			}
		}
	}
}

func TestTheManualListsEveryTypeThatTheReleasedHomeHas(t *testing.T) {
	r, stored := copyOf(t, "1"), map[string]bool{}
	for line := range strings.Lines(r.run("log --json") + r.run("log --json --private kim")) {
		stored[event.Unpack[event.Event]([]byte(line)).Type] = true
	}
	_, table, _ := strings.Cut(read(t, "../../docs/formats.md"), "### Types")
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?) \\|").FindAllStringSubmatch(table, -1) {
		listed = append(listed, strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")...)
	}
	// The manual may list more, since a released home is never rewritten to hold a newer type.
	for kind := range stored {
		if !slices.Contains(listed, kind) {
			t.Errorf("the manual does not list %q", kind)
		}
	}
}

func TestAHomeOfANewerFormatIsRefusedUntouched(t *testing.T) {
	r := copyOf(t, "1")
	segments, err := filepath.Glob(filepath.Join(r.home, "stream", "*.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	last := segments[len(segments)-1]
	if err := os.WriteFile(last, []byte(strings.Replace(read(t, last), `"version":1`, `"version":999`, 1)+`{"torn`), 0o600); err != nil {
		t.Fatal(err)
	}
	before := r.files()
	for _, line := range []string{"run", "status", "send hello", "verify --repair", "export " + filepath.Join(t.TempDir(), "out")} {
		if out, err := r.try(line); err == nil || !strings.Contains(out, "newer mull") {
			t.Errorf("mull %s: %v: %s", line, err, out)
		}
	}
	if !maps.Equal(before, r.files()) {
		t.Error("the home was changed")
	}
}

// files returns the content of every file but the locks, which hold nothing.
func (r released) files() map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(r.home, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".lock" {
			files[path] = read(r.t, path)
		}
		return err
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return files
}
