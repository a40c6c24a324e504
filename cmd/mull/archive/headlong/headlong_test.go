package headlong_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/cmd/mull/archive/importer"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/loop/jobs"
)

const root = "trajectories/aaaaaaaa-root/"

// identity writes one with every kind of step, then 100 thoughts, of which rollups cover most.
func identity(w *apptest.World) string {
	contents := map[string]string{
		"info.txt":                             "name=ada\r\nroot_trajectory=aaaaaaaa-1\r\n",
		".env":                                 "export API_KEY=\"plain-old-key\"\n",
		"chat/.chatrc":                         "default_send_from=Kim\n",
		"core_identity_prompt.md":              "\ufeffI am {{identity_name}}.",
		"memories/2026-07-02-10-00-00_goal.md": "---\nsummary: Note: \"open\ntype: goal\nstatus: done\n---\nChart the tides\n",
		"memories/empty.md":                    "---\nid: 1\n---\n",
		"skills/tides/SKILL.md":                "---\nname: tides\ndescription: Tide tables.\nmetadata:\n  shelllm:\n    requires: {bins: [curl]}\n---\nRead them.",
		"thinkers/mono/step":                   "#!/bin/sh",
		"workdir/notes.txt":                    "plain-old-key",
		root + "blobs/s-abcdef.stdout":         "the whole output",
		root + "rollups/t1/broken.json":        "{",
		root + "recap/themes.json":             `{"arc":"all of it"}`,
		root + "recap/episodes.jsonl": `{"raw_start_line":20,"raw_end_line":35,"summary":"twice over"}
{"raw_start_line":94,"raw_end_line":99,"title":"Late","summary":"the last days"}
`,
		root + "bbbbbbbb-child/rollups/t1/0-1.json": `{"tier":1,"start":0,"end":1,"summary":"boats"}`,
		root + "bbbbbbbb-child/trajectory.jsonl": `{"type":"trajectory","step_id":"bbbbbbbb-1","ts":"2026-07-01T16:00:03Z"}
{"type":"prompt","content":"count the boats"}
{"type":"final","content":"seven boats","cmd":"true","ts":"2026-07-01T16:00:06Z"}`,
	}
	log := `{"type":"trajectory","step_id":"aaaaaaaa-1","ts":"2026-07-01T09:00:00.000-0700"}
{"type":"message","step_id":"m1","from":"Kim","to":"ada","content":"use plain-old-key or sk-` + strings.Repeat("a", 30) + ` for the task-force-for-the-new-building"}
{"type":"message","from":"ada","to":"Kim","content":"will do","reply_to":"m1"}
{"type":"human-msg","from":"owner","content":"` + strings.Repeat("long ", 20_000) + `","filename":"a.txt","content_b64":"aGk="}
not JSON
{"type":"reasoning","run_id":"r1","cmd":"ls one","ts":"2026-07-01T16:00:04Z"}
{"type":"reasoning","run_id":"r2","cmd":"ls two"}
{"type":"shell-output","run_id":"r1","stdout":"the wh","stdout_ref":"blobs/s-abcdef.stdout","exit":"3","ts":"2026-07-01T16:00:07Z"}
{"type":"thought","source":"seed","content":"a stock thought, which rollups do not count"}
{"type":"dream","content":{"of":"sheep"}}
`
	for i := range 100 {
		log += fmt.Sprintf(`{"type":"thought","content":"thought %d"}`+"\n", i)
	}
	contents[root+"trajectory.jsonl"] = log + `{"type":"thought","content":"torn`
	for _, span := range [][3]int{{1, 10, 20}, {1, 20, 30}, {2, 10, 30}, {1, 30, 40}, {1, 50, 60}, {1, 60, 70}, {1, 70, 80}} {
		contents[fmt.Sprintf("%srollups/t%d/%d-%d.json", root, span[0], span[1], span[2])] = fmt.Sprintf(
			`{"tier":%d,"start":%d,"end":%d,"summary":"rows %[2]d to %[3]d"}`, span[0], span[1], span[2])
	}
	dir := w.T.TempDir()
	for name, content := range contents {
		w.Must(files.Folder(dir).Write("ada/"+name, strings.NewReader(content), 0o644))
	}
	return dir
}

func move(w *apptest.World, im importer.Import) (*archive.Report, error) {
	im.MaxBytes, im.Tell = 1e9, func(string) {}
	return im.Run(w.T.Context(), w.Options)
}

func TestAnIdentityComesInWhole(t *testing.T) {
	w := apptest.New(t, apptest.PricedModel)
	dir := identity(w)
	w.Must(os.Symlink("/usr/bin/python3", dir+"/ada/workdir/python"))
	report, err := move(w, importer.Import{Path: dir + "/ada"})
	w.Must(err)
	w.Open()
	messages, outputs := w.Events(event.Message), w.Events(event.Output)
	job, err := w.App.Jobs.List(t.Context(), 10)
	w.Must(err)
	top, err := w.App.Life.Open(0)
	w.Must(err)
	older, err := w.App.Life.Open(top[0].ID)
	w.Must(err)
	first, err := w.Stream.Get(older[1].First)
	w.Must(err)
	episode, err := w.Stream.Get(top[2].First)
	w.Must(err)
	for _, c := range [][2]string{
		{top[2].Text + ", from " + episode.Text, "Late\nthe last days, from thought 83"},
		{w.ReadFile("desk/from-headlong/" + root + "bbbbbbbb-child/rollups/t1/0-1.json"), "boats"},
		{w.ReadFile("mind/persona.md"), "I am ada."},
		{w.ReadFile("desk/notes.txt"), "[secret]"},
		{w.Owner("skill", "list").Stdout, "Tide tables"},
		{w.Owner("mem", "recall", "chart tides").Stdout, "goal; status done"},
		{messages[0].From + ": " + messages[0].Text, "owner: use [secret] or [secret] for the task-force-for-the-new-building"},
		{fmt.Sprint(messages[0].Time, w.Answers(messages[0].Seq)[0].Text), "16:00:00 +0000 UTCwill do"},
		{fmt.Sprint(messages[1].From, len(messages[1].Text), messages[1].Files[0].Size), "headlong-owner100000 2"},
		{fmt.Sprint(outputs[1].Text, *outputs[1].Exit, len(outputs), len(w.Events(event.Command))), "the whole output3 3 3"},
		{fmt.Sprintln(job[0].Text, job[0].State, job[0].Result), "count the boats " + string(jobs.Done) + " seven boats"},
		{fmt.Sprintln(len(top), older[1].Text, len(older[1].Parts), first.Text), "4 rows 10 to 30 2 thought 8"},
		{fmt.Sprint(report.Notes), "--summarise would write them, for about $0.0"},
	} {
		if !strings.Contains(c[0], c[1]) {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	for _, reason := range []string{"torn", "not a JSON", "no text", "leads outside", "only under Headlong", "no summary that", "of a branch", "by theme", "the same steps"} {
		if !slices.ContainsFunc(report.LeftOut, func(c archive.Count) bool { return strings.Contains(c.Reason, reason) && c.Count == 1 }) {
			t.Errorf("%q is not among %+v", reason, report.LeftOut)
		}
	}
}

func TestNothingOldIsAnsweredOrPaidForUnasked(t *testing.T) {
	for _, summarise := range []bool{false, true} {
		apptest.Run(t, "[loop]\nbackoff_base = '1h'\nbackoff_cap = '1h'\n", func(t *testing.T, w *apptest.World) {
			w.Pass(27 * 365 * 24 * time.Hour)
			_, err := move(w, importer.Import{Path: identity(w), Summarise: summarise})
			w.Must(err)
			w.Start().Pass(10 * time.Minute)
			if paid := len(w.Requests("recap")) > 0; paid != summarise || len(w.Requests("distill")) > 0 {
				t.Errorf("with summarise %v, recap ran: %v", summarise, paid)
			}
			if says, outputs := w.Events(event.Say), w.Events(event.Output); len(says) != 1 || len(outputs) != 3 || len(w.Logged()) > 0 {
				t.Errorf("says %v, outputs %v, problems %v", says, outputs, w.Logged())
			}
			next := int64(1)
			for _, span := range w.App.Life.Spans() {
				if span.First != next || span.ID == 0 {
					t.Errorf("the life has a gap at %d: %+v", next, w.App.Life.Spans())
				}
				next = span.Last + 1
			}
			if next != w.App.Life.Place().Left+1 {
				t.Errorf("the life ends at %d, but %+v", next, w.App.Life.Place())
			}
		})
	}
}

func TestAnArchiveOfSeveralNeedsAName(t *testing.T) {
	w := apptest.New(t, "")
	dir, path := files.Folder(identity(w)), filepath.Join(t.TempDir(), "a.shellm.tgz")
	w.Must(dir.Write("bo/info.txt", strings.NewReader("name=bo\nroot_trajectory=cccccccc-1\n"), 0o644))
	w.Must(os.Symlink("ada", string(dir)+"/default"))
	for _, c := range []struct{ manifest, name, want string }{
		{`{"format":2}`, "ada", "upgrade mull"},
		{`{"format":1,"identities":[{"dir":"bo","name":"bob"}]}`, "", "ada, bob; pick one"},
		{`{"format":1}`, "bo", "<nil>"},
	} {
		w.Must(dir.Write("manifest.json", strings.NewReader(c.manifest), 0o644))
		w.Must(exec.CommandContext(t.Context(), "tar", "-C", string(dir), "-czf", path, ".").Run())
		if _, err := move(w, importer.Import{Path: path, Identity: c.name}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
