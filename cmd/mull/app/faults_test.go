package app_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/admin/verify"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/sandbox"
)

func writeUnder(w *apptest.World, name, content string) {
	w.T.Helper()
	path := w.Options.Home.Path(name)
	w.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.Must(os.WriteFile(path, []byte(content), 0o700))
}

// spoil stops mull, and damages the first event of a home's stream that holds these bytes.
func spoil(w *apptest.World, under, part string) {
	w.T.Helper()
	w.Stop()
	segment := filepath.Join(under, "stream/000000000001.jsonl")
	writeUnder(w, segment, strings.Replace(w.ReadFile(segment), part, strings.ToUpper(part), 1))
	w.Must(index.Remove(w.Options.Home.Path(filepath.Join(under, "index.db"))))
}

func TestADamagedPrivateStreamRefusesOnlyItsPerson(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start()
		for _, words := range []string{"/private first", "second", "/private off"} {
			speak(w, "kim", words)
		}
		spoil(w, "private/kim", "first")
		w.Start()
		// She was not in private, and her second message counts on her first having put her there.
		for _, words := range []string{"/private " + confidence, "and more of " + confidence} {
			if told := speak(w, "kim", words); !strings.Contains(told, "the owner has been told") {
				t.Errorf("kim was told: %s", told)
			}
		}
		if answer := speak(w, "sam", "/private hello"); !strings.Contains(answer, "echo hello") {
			t.Errorf("sam was told: %s", answer)
		}
		if !w.Mentions(event.Notice, "The private conversation of kim cannot be opened") {
			t.Error("the owner was not told")
		}
		wantKept(w)
	})
}

func TestLosingTheEventOfAPrivateCommandLeavesNobodyShared(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		speak(w.Start(), "kim", "/private hello")
		spoil(w, "", `"on":true`)
		_, err := verify.Home(t.Context(), w.Options.Home, true)
		w.Must(err)
		speak(w.Start(), "kim", confidence)
		wantKept(w)
	})
}

func TestAFileSentWithABarePrivateCommandIsPrivate(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		file := filepath.Join(t.TempDir(), "results.txt")
		w.Must(os.WriteFile(file, []byte(confidence), 0o600))
		if r := w.Start().Owner("send", "--json", "--from", "kim", "--file", file, "/private"); !strings.Contains(r.Stdout, `"private":true`) {
			t.Errorf("send gave %+v", r)
		}
		w.Pass(time.Minute)
		wantKept(w)
	})
}

func TestForgetReachesAPrivateSandboxsCopyOfTheMind(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		seq := w.Start().Send("sam", "the code is "+confidence)
		writeUnder(w, "mind/projects/note.md", confidence)
		w.PlayAs(budget.Private, modeltest.Block("true"))
		speak(w, "kim", "/private hello")
		w.Pass(time.Second)
		said := w.Owner("mem", "forget", fmt.Sprint("event:", seq), "--reason", "asked").Stdout
		if copied := w.ReadFile("private/kim/shared-mind/projects/note.md"); strings.Contains(copied, confidence) {
			t.Errorf("the copy holds %q", copied)
		}
		if !strings.Contains(said, "Not reached: private/") {
			t.Errorf("forget said: %s", said)
		}
	})
}

func TestForgetSparesWhatWasThereBeforeAndNamesWhatChanges(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		const tool = "#!/usr/bin/env bash\n# up: say where.\necho the staging server is at localhost:8080\n"
		writeUnder(w.Start(), "mind/tools/up", tool)
		w.Must(w.SyncMind(t.Context()))
		w.Pass(time.Minute)
		id := fmt.Sprint("event:", w.Send("sam", tool+"curl -u bot:"+confidence))
		writeUnder(w, "mind/projects/p/run", "#!/usr/bin/env bash\nlogin "+confidence+"\n")
		w.Agent("mem", "ask-forget", id, "--reason", "a token")
		pending, err := w.Decisions.Approvals()
		if w.Must(err); !strings.Contains(pending[0].Text, "mind/projects/p/run") {
			t.Errorf("the owner was asked: %s", pending[0].Text)
		}
		said := w.Owner("mem", "forget", id, "--reason", "a token").Stdout
		if w.ReadFile("mind/tools/up") != tool || !strings.Contains(said, "already in mind/tools/up") {
			t.Errorf("the tool is %q, and forget said: %s", w.ReadFile("mind/tools/up"), said)
		}
		if run := w.ReadFile("mind/projects/p/run"); run != "#!/usr/bin/env bash\nlogin [forgotten]\n" {
			t.Errorf("the later script is %q", run)
		}
	})
}

func TestForgetAndExportFinishPastDamage(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start().Send("sam", "earlier")
		seq := w.Send("sam", "the code is "+confidence)
		w.Pass(time.Minute)
		const segment = "stream/000000000001.jsonl"
		writeUnder(w, segment, strings.Replace(w.ReadFile(segment), "earlier", "EARLIER", 1))
		w.Must(os.RemoveAll(w.Home.Path("history")))
		if r := w.Owner("write-archive"); r.Exit != 0 || !strings.Contains(r.Stderr, "damaged") {
			t.Errorf("export exited %d: %s", r.Exit, r.Stderr)
		}
		r := w.Owner("mem", "forget", fmt.Sprint("event:", seq), "--reason", "asked")
		if r.Exit != 0 || !strings.Contains(r.Stdout, "Not reached") || strings.Contains(w.ReadFile(segment), confidence) {
			t.Errorf("forget gave %+v", r)
		}
	})
}

func TestProjectsDoNotCrowdTheAgentOutOfAPrivateSandbox(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start()
		// Sixteen such files are all that the copy has room for.
		for n := range 17 {
			name := fmt.Sprint("mind/projects/site/node_modules/", n)
			writeUnder(w, name, "")
			w.Must(os.Truncate(w.Home.Path(name), 16<<20))
		}
		w.PlayAs(budget.Private, modeltest.Block("true"))
		speak(w, "kim", "/private hello")
		w.Pass(time.Second)
		if w.ReadFile("private/kim/shared-mind/persona.md") != w.ReadFile("mind/persona.md") {
			t.Error("the persona differs")
		}
	})
}

func TestTheSandboxStartsAfreshOnAFolderThatWasPutBack(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		stops := 0
		w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
			return watchedBox{Sandbox: apptest.NewShell(spec, host), stops: &stops}
		}
		run := func() {
			_, err := w.App.Box.Run(t.Context(), sandbox.Command{Script: "true"})
			w.Must(err)
		}
		w.Start()
		run()
		w.Must(os.Rename(w.Home.Path("desk"), w.Home.Path("desk.old")))
		writeUnder(w, "desk/note", "from the copy")
		run()
		run()
		if stops != 1 {
			t.Errorf("it was stopped %d times", stops)
		}
	})
}

func TestForgetReachesWhatReadAnAttachmentEvenIfThatStillRuns(t *testing.T) {
	for _, then := range []string{"true", "sleep 200"} {
		apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
			file := filepath.Join(t.TempDir(), "logins.txt")
			w.Must(os.WriteFile(file, []byte(confidence+"\n"), 0o600))
			w.Start().Play(modeltest.Block(`for f in inbox/*/*.txt; do read -r line <"$f"; echo "$line"; done; ` + then))
			seq := strings.TrimSpace(w.Owner("send", "--file", file, "wrong file").Stdout)
			w.Pass(time.Second)
			w.Owner("mem", "forget", "event:"+seq, "--reason", "a mistake")
			w.Pass(10 * time.Minute)
			if log := w.Owner("log", "--all", "--json").Stdout; strings.Contains(log, confidence) || len(w.Events(event.Output)) == 0 {
				t.Errorf("after %q the log is:\n%s", then, log)
			}
		})
	}
}

func TestABlockThatBecomesAJobBringsBackNothingForgotten(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start().Play(modeltest.Block("echo " + confidence + "; sleep 200"))
		seq := w.Send("sam", "the code is "+confidence)
		w.Pass(time.Second)
		w.Owner("mem", "forget", fmt.Sprint("event:", seq), "--reason", "asked")
		w.Pass(10 * time.Minute)
		if log := w.Owner("log", "--all", "--json").Stdout; strings.Contains(log, confidence) || !strings.Contains(log, "now as job") {
			t.Errorf("the log is:\n%s", log)
		}
	})
}
