package sources_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/calendar"
	"github.com/mull-agent/mull/bridges/sources/command"
	"github.com/mull-agent/mull/bridges/sources/feed"
	"github.com/mull-agent/mull/bridges/sources/folder"
	"github.com/mull-agent/mull/bridges/sources/internal/dovecottest"
	"github.com/mull-agent/mull/bridges/sources/mail"
	"github.com/mull-agent/mull/bridges/sources/webhook"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

const secret = "a-secret-for-tests"

// TestMain lets this binary be the guest of a sandbox.
func TestMain(m *testing.M) {
	sandboxtest.Guest()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open opens a home whose one source, named "it", has these keys.
func open(t *testing.T, keys string) *apptest.World {
	w := apptest.New(t, "[web]\n[[source]]\nname = \"it\"\n"+keys)
	w.Env["KEY"] = secret
	w.Options.SourceKinds = sources.Kinds{
		"command": command.New, "webhook": webhook.New, "folder": folder.New, "feed": feed.New, "calendar": calendar.New, "mail": mail.New,
	}
	return w.Open()
}

func pull(t *testing.T, w *apptest.World) sources.Outcome {
	t.Helper()
	outcome, err := w.App.Directory.Pull(t.Context(), "it")
	must(t, err)
	return outcome
}

func holding(w *apptest.World, words string) (found []event.Event) {
	for _, e := range w.Events(event.Observation) {
		if e.Origin == "source:it" && strings.Contains(e.Text, words) {
			found = append(found, e)
		}
	}
	return found
}

func deliver(w *apptest.World, body string, header ...string) int {
	r, answer := httptest.NewRequest(http.MethodPost, "/hooks/it", strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	w.App.Directory.Webhooks().ServeHTTP(answer, r)
	return answer.Code
}

// rig is one kind of source, and the other end of it.
type rig struct {
	*apptest.World
	// add makes an item with this word appear, and fail breaks the source or mends it.
	add  func(word string)
	fail func(broken bool)
}

func away(t *testing.T, path string) func(bool) {
	return func(broken bool) {
		if broken {
			must(t, os.Rename(path, path+".away"))
		} else {
			must(t, os.Rename(path+".away", path))
		}
	}
}

// fileRig is for a source that reads a file of entries between a head and a tail.
func fileRig(keys, head, entry, tail string) func(*testing.T) rig {
	return func(t *testing.T) rig {
		path, entries := filepath.Join(t.TempDir(), "file"), ""
		must(t, os.WriteFile(path, []byte(head+tail), 0o600))
		return rig{open(t, fmt.Sprintf(keys, path)), func(word string) {
			entries += strings.ReplaceAll(entry, "WORD", word)
			must(t, os.WriteFile(path, []byte(head+entries+tail), 0o600))
		}, away(t, path)}
	}
}

func gitIn(t *testing.T, dir string) func(args ...string) {
	return func(args ...string) {
		cmd := exec.Command(need.Program(t, "git"), append([]string{"-C", dir, "-c", "user.name=sam", "-c", "user.email=sam@example.com"}, args...)...)
		cmd.Env = append(cmd.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v", out, err)
		}
	}
}

func rigs() map[string]func(*testing.T) rig {
	return map[string]func(*testing.T) rig{
		"command":  fileRig(`command = ["cat", %q]`, "", `{"id":"WORD","title":"WORD"}`+"\n", ""),
		"feed":     fileRig(`feed = %q`, `<rss version="2.0"><channel>`, "<item><title>WORD</title></item>", "</channel></rss>"),
		"calendar": fileRig(`calendar = %q`, "BEGIN:VCALENDAR\n", "BEGIN:VEVENT\nSUMMARY:WORD\nDTSTART:21500101T090000Z\nEND:VEVENT\n", "END:VCALENDAR\n"),
		"folder": func(t *testing.T) rig {
			dir := t.TempDir()
			return rig{open(t, fmt.Sprintf("folder = %q", dir)), func(word string) { must(t, os.WriteFile(filepath.Join(dir, word), nil, 0o600)) }, away(t, dir)}
		},
		"git": func(t *testing.T) rig {
			dir := t.TempDir()
			git := gitIn(t, dir)
			git("init")
			return rig{open(t, fmt.Sprintf("folder = %q", dir)), func(word string) { git("commit", "--allow-empty", "-m", word) }, away(t, dir)}
		},
		"webhook": func(t *testing.T) rig {
			w := open(t, "webhook = true\nsecret_env = \"KEY\"")
			add := func(word string) {
				deliver(w, fmt.Sprintf(`{"id":%q,"title":%[1]q}`, word), "Authorization", "Bearer "+secret)
			}
			return rig{w, add, func(broken bool) {
				if broken {
					deliver(w, "{}", "Authorization", "Bearer another")
				} else {
					add("alpha")
				}
			}}
		},
		"mail": func(t *testing.T) rig {
			server := dovecottest.Start(t, secret)
			w := open(t, fmt.Sprintf("mail = \"imap://%s\"\nuser = \"sam\"\npassword_env = \"KEY\"", server.Plain))
			return rig{w, func(word string) { server.Put("Subject: " + word + "\n\nHello.\n") }, func(broken bool) {
				if w.Env["KEY"] = secret; broken {
					w.Env["KEY"] = "another-password"
				}
				w.Open()
			}}
		},
	}
}

func TestEveryKindKeepsTheContract(t *testing.T) {
	for name, makeRig := range rigs() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := makeRig(t)
			if o := pull(t, r.World); !o.Well() {
				t.Fatalf("an empty source: %+v", o)
			}
			r.add("alpha")
			pull(t, r.World)
			last := r.Stream.Last()
			if pull(t, r.World); r.Stream.Last() != last {
				t.Error("a pull that found nothing added an event")
			}
			r.Stop()
			must(t, index.Remove(r.Options.Home.Path("index.db")))
			r.Open()
			r.add("beta")
			pull(t, r.World)

			r.fail(true)
			for range 2 {
				if o := pull(t, r.World); o.Pull == sources.Complete || o.Problem == "" {
					t.Errorf("a broken source: %+v", o)
				}
			}
			if r.Open(); !strings.Contains(r.Owner("status").Stdout, "the source it ") {
				t.Errorf("after a restart, status is:\n%s", r.Owner("status").Stdout)
			}
			r.fail(false)
			if o := pull(t, r.World); !o.Well() {
				t.Errorf("a mended source: %+v", o)
			}
			if told := r.Events(event.Notice); len(told) != 2 || !strings.Contains(told[1].Text, "I can read it again") {
				t.Errorf("the owner was told %+v", told)
			}
			for _, word := range []string{"alpha", "beta"} {
				if found := holding(r.World, word); len(found) != 1 || found[0].Produced.IsZero() || found[0].Observed.IsZero() {
					t.Errorf("%s was observed as %+v", word, found)
				}
			}
		})
	}
}
