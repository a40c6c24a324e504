package memory_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/memory"
)

// home is a kernel with shorthands for the mem commands.
type home struct{ *apptest.World }

func run(t *testing.T, test func(t *testing.T, h home)) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) { test(t, home{w.Open()}) })
}

func (h home) part(name string) kernel.Part {
	return h.Parts[slices.IndexFunc(h.Parts, func(p kernel.Part) bool { return p.Name == name })]
}

func (h home) mem(args ...string) string {
	h.T.Helper()
	r := h.Owner(append([]string{"mem"}, args...)...)
	if r.Exit != 0 {
		h.T.Fatalf("mem %q: %+v", args, r)
	}
	return strings.TrimSpace(r.Stdout)
}

func (h home) refuses(why string, args ...string) {
	h.T.Helper()
	if r := h.Owner(append([]string{"mem"}, args...)...); r.Exit == 0 || !strings.Contains(r.Stderr, why) {
		h.T.Errorf("mem %q gave %+v, want a refusal with %q", args, r, why)
	}
}

func (h home) remember(from, text string, flags ...string) string {
	h.T.Helper()
	return h.mem(append([]string{"add", "--source", memory.EventSource(h.Send(from, text)), text}, flags...)...)
}

func (h home) write(name, content string) {
	h.Must(os.MkdirAll(filepath.Dir(h.Home.Path(name)), 0o755))
	h.Must(os.WriteFile(h.Home.Path(name), []byte(content), 0o644))
}

type found struct {
	ID, In, Text, Source, Check string
	Passage                     string
	Flags, Unmatched            []string
	Time                        time.Time
}

type answer struct {
	Outcome             string
	Results, Nearby     []found
	Unmatched, Warnings []string
	Excluded            map[string]int
	ReplacedBy          []found `json:"replaced_by"`
}

func (h home) recall(query, outcome string) answer {
	h.T.Helper()
	return h.answer("recall", query, outcome)
}

func (h home) answer(command, query, outcome string) (a answer) {
	h.T.Helper()
	h.Must(json.Unmarshal([]byte(h.mem(command, "--json", "--", query)), &a))
	if a.Outcome != outcome || (outcome == memory.Grounded) != (len(a.Results) > 0) {
		h.T.Fatalf("%q gave %+v, want %s", query, a, outcome)
	}
	return a
}

func (h home) flagged(query, flag string, want bool) {
	h.T.Helper()
	if first := h.recall(query, memory.Grounded).Results[0]; slices.Contains(first.Flags, flag) != want {
		h.T.Errorf("%q gave %+v; want %q to be %v", query, first, flag, want)
	}
}

func TestNoSourceNoMemory(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.write("desk/notes.txt", "one\r\ntwo\r\n")
		h.refuses("needs a source", "add", "deploys are on Fridays")
		for source, why := range map[string]string{
			"event:999": "no event 999", "hearsay": "not a source", "file:" + h.Home.Path("desk/none") + ":1": "no such file",
			"file:" + h.Home.Path("desk/notes.txt") + ":3": "only 2 lines",
		} {
			h.refuses(why, "add", "--source", source, "deploys are on Fridays")
		}
		first := h.remember("sam", "Deploys are on Fridays")
		if again := h.remember("kim", "deploys are  on fridays."); again != first {
			t.Errorf("the same thing made two memories, %s and %s", first, again)
		}
		h.mem("add", "--source", "https://example.com/tides", "Spring tides follow the full moon")
		if got := h.recall("spring tides", memory.Grounded).Results[0]; got.Check != memory.Unverified {
			t.Errorf("an address that nobody fetched is %q", got.Check)
		}
	})
}

func TestRecallSaysWhenASourceHasChangedOrGone(t *testing.T) {
	run(t, func(_ *testing.T, h home) {
		h.write("desk/app.conf", "# app\nworkers = 4\n")
		r := h.Call(false, call.Request{Args: []string{"mem", "add", "--source", "file:app.conf:2", "The app has four workers"}, Dir: h.App.Box.Info().Desk}, "")
		if r.Exit != 0 {
			h.T.Fatal(r)
		}
		h.write("desk/app.conf", "# app\n# moved down\nworkers = 4\n")
		h.flagged("app workers", memory.SourceChanged, false)
		h.write("desk/app.conf", "workers = 8\n")
		h.flagged("app workers", memory.SourceChanged, true)
		h.Must(os.Remove(h.Home.Path("desk/app.conf")))
		h.flagged("app workers", memory.SourceGone, true)
	})
}

func TestTheIndexFollowsFilesThatAreEditedByHand(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		seq := h.Send("sam", "see the notes")
		h.write("mind/memory/team/kiln.md", fmt.Sprintf("\uFEFF---\r\nsource: event:%d\r\n---\r\nThe kiln fires on Mondays\r\n", seq))
		h.write("mind/memory/rumour.md", "The harbour freezes in March\n")
		h.write("mind/memory/invented.md", "---\nsource: event:9999\n---\nThe harbour freezes in April\n")
		h.write("mind/memory/broken.md", "---\nkind: [\n---\ntext\n")
		if got := h.recall("kiln firing", memory.Grounded).Results[0]; got.ID != "team/kiln" || got.Check != memory.Unverified {
			t.Errorf("got %+v", got)
		}
		if got := h.recall("harbour freezes", memory.MissingEvidence); got.Excluded[memory.Unsourced] != 2 {
			t.Errorf("got %+v", got)
		}
		for _, id := range []string{"rumour", "invented", "broken"} {
			if review := h.mem("review"); !strings.Contains(review, id) {
				t.Errorf("review does not name %s:\n%s", id, review)
			}
		}
		h.write("mind/memory/team/kiln.md", fmt.Sprintf("---\nsource: event:%d\n---\nThe oven cools on Sundays\n", seq))
		h.recall("kiln firing", memory.Abstain)
		h.recall("oven cooling", memory.Grounded)
		h.Must(os.Remove(h.Home.Path("mind/memory/team/kiln.md")))
		h.recall("oven cooling", memory.Abstain)
	})
}

func TestAFolderThatCannotBeReadIsNamedAndStopsNoRecall(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.Send("sam", "the kiln fires on Mondays")
		h.Must(os.Remove(h.Home.Path("mind/memory")))
		h.Must(os.Symlink(t.TempDir(), h.Home.Path("mind/memory")))
		h.recall("kiln firing", memory.Grounded)
		if said := h.Owner("mem", "recall", "kiln").Stderr; !strings.Contains(said, "mind/memory/*.md is left out") {
			t.Errorf("recall said %q", said)
		}
	})
}

func TestLinksExcludeAndLeaveATrail(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		old, middle := h.remember("sam", "The database listens on port 5433"), h.remember("sam", "We moved everything to Frankfurt")
		newest, derived := h.remember("sam", "Now it all runs in Oslo"), h.remember("kim", "The firewall needs one rule")
		h.mem("link", derived, "derives-from", old)
		h.Agent("mem", "link", middle, "falsifies", old)
		h.mem("link", newest, "supersedes", middle)
		got := h.recall("database port", memory.MissingEvidence)
		if got.Excluded[memory.Falsified] != 1 || len(got.ReplacedBy) != 1 || got.ReplacedBy[0].ID != newest {
			t.Errorf("got %+v", got)
		}
		h.flagged("firewall rule", memory.Doubtful, true)
		h.refuses("itself falsified", "link", old, "supersedes", newest)
		trail := strings.Join(strings.Fields(h.mem("show", old)), " ")
		for _, want := range []string{"mind " + middle + " falsifies " + old, "owner " + newest + " supersedes " + middle} {
			if !strings.Contains(trail, want) {
				t.Errorf("the trail lacks %q: %s", want, trail)
			}
		}
		h.remember("sam", "The lift is out of order", "--expires", "2d")
		h.recall("lift order", memory.Grounded)
		time.Sleep(48 * time.Hour)
		if got := h.recall("lift order", memory.MissingEvidence); got.Excluded[memory.Expired] != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestTheAgentsEchoOfAFalsifiedMemoryIsNotRecalled(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		old := h.remember("sam", "The database listens on port 5433")
		h.Must(h.Stream.Record(event.Event{Type: event.Say, Text: "Got it: the database is on port 5433."}))
		if got := h.mem("recall", "database port"); !strings.Contains(got, "Got it") {
			t.Errorf("before the correction:\n%s", got)
		}
		h.mem("link", h.remember("sam", "The database listens on port 6543"), "falsifies", old)
		if got := h.mem("recall", "database port"); strings.Contains(got, "port 5433") || strings.Count(got, "port 6543") != 1 {
			t.Errorf("after it:\n%s", got)
		}
	})
}

func TestWhatIsNoEvidence(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.Send("sam", "What is the wifi password?")
		h.recall("wifi password", memory.Abstain)
		command, err := h.Stream.Append(event.Event{Type: event.Command, Text: "mull mem recall lighthouse"})
		h.Must(err)
		h.Must(h.Stream.Record(
			event.Event{Type: event.Output, Re: []int64{command[0].Seq}, Text: "the lighthouse is green"},
			event.Event{Type: event.Observation, Branch: "background", Text: "ticket 12: the printer jams"},
			event.Event{Type: event.Thought, Text: "Perhaps the ferry leaves at noon."},
		))
		h.recall("lighthouse green", memory.Abstain)
		h.mem("add", "--source", memory.EventSource(h.Stream.Last()), "The ferry leaves at noon")
		h.recall("ferry leaves", memory.MissingEvidence)
		if got := h.recall("printer jam", memory.Grounded).Results[0]; got.In != "stream" {
			t.Errorf("got %+v", got)
		}
		for i := range 30 {
			h.Send(fmt.Sprint("p", i), fmt.Sprintf("The report has %d pages.", i))
		}
		h.recall("report", memory.Abstain)
		h.recall("Who audits the report?", memory.Abstain)
	})
}

func TestScriptsAndPunctuation(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		for text, queries := range map[string][]string{
			"우리 팀은 서울에서 화요일마다 배포한다":              {"서울 배포", "팀이 언제 배포를 하나요?"},
			"测试数据库的端口是五四三三":                      {"数据库端口是多少？", "端口"},
			"東京の会議は毎週火曜日に開かれます":                  {"東京の会議はいつですか", "会議"},
			"Zoë bought the café's NEAR(x) sign": {`"zoe" AND -buy* (cafe) ^sign:`},
		} {
			id := h.remember("sam", text)
			for _, query := range queries {
				if got := h.recall(query, memory.Grounded).Results[0]; got.ID != id {
					t.Errorf("%q gave %+v", query, got)
				}
			}
		}
		for _, query := range []string{"부산 날씨", "北京天气怎么样", `"`, "* OR (", "the"} {
			h.recall(query, memory.Abstain)
		}
	})
}

func TestImportNamesBadLinesAndLoadsTheRest(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		lines := "\uFEFF" + `{"text":"Otters hold hands","source":"event:77777","time":"8 May 2023"}` + "\r\n\r\n{oops\r\n" +
			`{"text":"no source"}` + "\n" + `{"text":"x","source":"s","time":"someday"}` + "\n" + `{"text":"Wrens sing loudly","source":"book 3","time":1683504000}`
		for _, want := range []string{"Added 2, already known 0, skipped 3.", "Added 0, already known 2, skipped 3."} {
			r := h.Call(true, call.Request{Args: []string{"mem", "import", "-"}}, lines)
			if strings.TrimSpace(r.Stdout) != want || strings.Count(r.Stderr, "line ") != 3 || !strings.Contains(r.Stderr, "line 4: a memory needs a source") {
				t.Errorf("got %+v, want %s", r, want)
			}
		}
		if got := h.recall("otter hands", memory.Grounded).Results[0]; got.Source != "event:77777" || got.Check != memory.Imported || got.Time.Year() != 2023 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestDatesInTheirUsualSpellings(t *testing.T) {
	for _, written := range []string{
		"2023-05-08", "2023/5/8", "8.5.2023", "May 8, 2023", "8 may 2023 1:56 pm", "2023-05-08 13:56", "2023-05-08T13:56:00.123Z",
		"2023-05-08T13:56:00+0200", "Mon, 08 May 2023 13:56:00 +0000", "1683554160", "1683554160000",
	} {
		if got, err := memory.ParseTime(written, time.UTC); err != nil || got.Format(time.DateOnly) != "2023-05-08" {
			t.Errorf("%q gave %v, %v", written, got, err)
		}
	}
	if got, err := memory.ParseTime("05/08/2023", time.UTC); err == nil {
		t.Errorf("an ambiguous date gave %v", got)
	}
}

func TestAWorkflowShowsWhenItLastWorked(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		id := h.remember("sam", "To publish, run make site", "--kind", "workflow")
		h.flagged("publish site", memory.Untried, true)
		for exit, want := range []int{0, 1} {
			h.Must(h.Stream.Record(event.Event{Type: event.Output, Exit: &exit, Text: "done"}))
			if r := h.Agent("mem", "confirm", id, "--source", memory.EventSource(h.Stream.Last())); r.Exit != want {
				t.Errorf("confirming with exit %d gave %+v", exit, r)
			}
		}
		time.Sleep(100 * 24 * time.Hour)
		if shown, review := h.mem("show", id), h.mem("review"); !strings.Contains(shown, "last worked 2000-01-01") || !strings.Contains(review, "last worked 100 days ago") {
			t.Errorf("show: %s\nreview: %s", shown, review)
		}
	})
}

func TestTheAgentCannotHaveAHostFileRechecked(t *testing.T) {
	h := home{apptest.New(t, "").Open()}
	h.write("notes.txt", "the mill opens at six\n")
	h.mem("add", "--source", "file:"+h.Home.Path("notes.txt")+":1", "The mill opens at six")
	h.write("notes.txt", "the mill opens at seven\n")
	h.flagged("mill opening", memory.SourceChanged, true)
	if r := h.Agent("mem", "recall", "mill opening"); !strings.Contains(r.Stdout, memory.NotRechecked) {
		t.Errorf("the agent was told %+v", r)
	}
}
