package reload_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/tools/history"
)

func TestAWipedMindIsRestoredAndTheChangeNamesItsBlock(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start().Pass(0)
		w.Play(modeltest.Block(`echo I keep bees. >> "$MULL_MIND/persona.md"`), modeltest.Block(`rm -rf "${MULL_MIND:?}"/*`))
		w.Pass(time.Minute)
		changes, err := w.App.Reloader.Changes(t.Context(), 0, "")
		if w.Must(err); len(changes) != 3 || changes[1].Command != w.Events(event.Command)[1].Seq {
			t.Fatalf("changes: %+v", changes)
		}
		if !strings.Contains(w.ReadFile("mind/persona.md"), "bees") || !w.Mentions(event.Notice, "mull revert "+changes[1].ID) {
			t.Errorf("the stream:\n%s", w.Owner("log").Stdout)
		}
		if got := w.Open().Owner("revert", changes[1].ID); got.Exit != 0 || !strings.Contains(w.Owner("tools").Stdout, "replace FILE") {
			t.Errorf("revert while stopped: %+v", got)
		}
	})
}

func TestOnlyAnEditThatNoGoodTurnFollowedIsRolledBack(t *testing.T) {
	for edit, rolledBack := range map[string]bool{"poison": true, "harmless": false} {
		apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
			start := time.Now()
			w.SetScript(func(r modeltest.Request) modeltest.Reply {
				if len(w.Requests(event.Mind)) == 2 { // the first turn runs beside the first look at the files
					return modeltest.Reply{Text: modeltest.Block("echo " + edit + ` >> "$MULL_MIND/persona.md"`)}
				} else if strings.Contains(r.Turns[0].Text, "poison") || time.Since(start) > time.Minute {
					return modeltest.Reply{Status: 500}
				}
				return modeltest.Echo(r)
			})
			w.Start().Pass(10 * time.Minute)
			if strings.Contains(w.ReadFile("mind/persona.md"), edit) == rolledBack || w.Mentions(event.Notice, "rolled back") != rolledBack {
				t.Errorf("after the edit %q:\n%s", edit, w.Owner("log").Stdout)
			}
		})
	}
}

func TestARollBackTakesANewSkillAndLeavesAProject(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		const edit = `cd "$MULL_MIND"; mkdir skills/odd; printf -- '---\nname: odd\ndescription: d\n---\n' > skills/odd/SKILL.md; echo x > projects/notes`
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if len(w.Requests(event.Mind)) == 2 { // the first turn runs beside the first look at the files
				return modeltest.Reply{Text: modeltest.Block(edit)}
			} else if w.Mind.Has("skills/odd") {
				return modeltest.Reply{Status: 500}
			}
			return modeltest.Echo(r)
		})
		w.Start().Pass(10 * time.Minute)
		if w.Mind.Has("skills/odd") || !w.Mind.Has("projects/notes") || !w.Mentions(event.Notice, "rolled back") {
			t.Errorf("the stream:\n%s", w.Owner("log").Stdout)
		}
	})
}

func TestAnUpgradeLeavesEditedFilesAndTellsTheOwnerOnce(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		const rules = "thinkers/mind/job.md"
		current := w.Open().ReadFile("mind/" + rules)
		_, _, err := w.App.History.Install(map[string][]byte{"persona.md": []byte("An old persona."), rules: []byte("Old rules.")}, history.Stamp{By: event.Kernel})
		w.Must(err)
		w.Must(w.Mind.Write("persona.md", strings.NewReader("My own persona."), 0o644))
		w.Start().Pass(time.Second)
		w.Start().Pass(time.Second)
		notices := slices.DeleteFunc(w.Events(event.Notice), func(e event.Event) bool { return !strings.Contains(e.Text, "This release") })
		if len(notices) != 1 || notices[0].To != event.Owner || !strings.Contains(notices[0].Text, "left as they are: persona.md.") {
			t.Errorf("the stream:\n%s", w.Owner("log").Stdout)
		}
		if w.Mentions(event.Notice, "had gone") || !w.Mind.Has("thinkers/recap/prompt.md") {
			t.Errorf("a file that is new in the release was reported as gone, or is missing:\n%s", w.Owner("log").Stdout)
		}
		if w.ReadFile("mind/"+rules) != current || !strings.Contains(w.Owner("diff", "--shipped", "persona.md").Stdout, "+My own persona.") {
			t.Error("an unedited file was not updated, or the edited one was")
		}
	})
}
