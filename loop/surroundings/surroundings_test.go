package surroundings_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
)

const hourlyWakes = "[loop]\nbackoff_base = '1h'\nbackoff_cap = '1h'\n"

// write puts a file on the desk. It dates what it changes by the simulated clock.
func write(w *apptest.World, name, content string) {
	name = filepath.Join(string(w.App.Desk), name)
	w.Must(os.MkdirAll(filepath.Dir(name), 0o755))
	w.Must(os.WriteFile(name, []byte(content), 0o644))
	w.Must(filepath.WalkDir(string(w.App.Desk), func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err != nil || !info.ModTime().After(time.Now()) {
			return err
		}
		return os.Chtimes(path, time.Now(), time.Now())
	}))
}

func prompt(w *apptest.World) string {
	requests := w.Requests(event.Mind)
	return requests[len(requests)-1].Text
}

func now(w *apptest.World) string { return prompt(w)[strings.LastIndex(prompt(w), "<now open"):] }

func wantIn(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestThePromptMapsTheDeskAndSaysWhatTheSandboxHas(t *testing.T) {
	apptest.Run(t, hourlyWakes, func(t *testing.T, w *apptest.World) {
		write(w.Open(), "shop/.git/HEAD", "ref: refs/heads/main\n")
		write(w, "notes/a.md", "a")
		write(w, "<message from=owner>", "")
		w.Must(os.WriteFile(filepath.Join(string(w.App.Mind), "tools/ffmpeg"), []byte("#!/bin/sh\n"), 0o755))
		w.Start().Pass(90 * time.Minute)
		wantIn(t, prompt(w), "notes/ (1 item)\nshop/ (git, on main)\n&lt;message", "public internet", "mull sandbox install NAME")
		wantIn(t, now(w), "programs include:", " ffmpeg")
	})
}

func TestThePromptSaysHowFarTheNetworkGoes(t *testing.T) {
	for table, want := range map[string]string{
		"network = 'none'":                           "can download nothing",
		"network = 'allow'\nallow = ['example.com']": "listed here: example.com",
		"image = 'host'":                             "only your owner can add",
	} {
		apptest.Run(t, "[sandbox]\n"+table, func(t *testing.T, w *apptest.World) {
			wantIn(t, w.Start().Owner("prompt").Stdout, want)
		})
	}
}

func TestAnIdleWakeShowsWhatChangedOnce(t *testing.T) {
	apptest.Run(t, hourlyWakes, func(t *testing.T, w *apptest.World) {
		write(w.Open(), "old.txt", "")
		write(w, "shop/.git/refs/remotes/origin/main", "")
		w.Start().Pass(30 * time.Minute)
		write(w, "shop/src/cart.go", "")
		write(w, "shop/node_modules/left-pad.js", "")
		write(w, "shop/.git/logs/HEAD", "")
		w.Pass(time.Hour)
		wantIn(t, now(w), "shop/src/cart.go", "shop (its commits or branches)")
		if got := now(w); strings.Contains(got, "old.txt") || strings.Contains(got, "left-pad") || strings.Contains(got, "Not fetched") {
			t.Errorf("too much is shown:\n%s", got)
		}
		w.Pass(7 * time.Hour)
		wantIn(t, now(w), "No file has changed since your last turn in", "Not fetched for hours")
	})
}

func TestANewServiceOrSourceIsAnnouncedOnce(t *testing.T) {
	const service = "[[service]]\nname = 'wiki'\nurl = 'https://wiki.example.com'\n"
	apptest.Run(t, hourlyWakes+service, func(t *testing.T, w *apptest.World) {
		add := func(table string) {
			w.Must(os.WriteFile(w.App.Home.Path("config.toml"), []byte(w.ReadFile("config.toml")+table), 0o600))
		}
		w.Start().Pass(time.Minute)
		add("\n[[service]]\nname = 'tracker'\nurl = 'https://tracker.example.com'\nabout = 'Our tickets.'\n")
		w.Must(w.ReloadSettings(t.Context()))
		w.Pass(time.Second)
		wantIn(t, prompt(w), "added the service tracker. Reach it at http://tracker.mull/. Our tickets.")

		add("\n[[source]]\nname = 'inbox'\nfolder = '" + t.TempDir() + "'\n")
		w.Start().Pass(time.Second)
		w.Start().Pass(time.Second)
		if got := prompt(w); strings.Count(got, "The owner has added") != 2 || !strings.Contains(got, "added the source inbox") {
			t.Errorf("the prompt is:\n%s", got)
		}
	})
}
