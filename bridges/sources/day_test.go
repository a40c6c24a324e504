package sources_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/webhook"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

const longRests = "[loop]\nbackoff_base = \"90d\"\nbackoff_cap = \"90d\"\n"

func table(name, keys string) string {
	return fmt.Sprintf("[[source]]\nname = %q\ncommand = [\"fake\"]\nevery = \"30m\"\n%s\n", name, keys)
}

// outside stands for every source of a home: each pull takes what was put there.
type outside struct {
	sync.Mutex
	items map[string][]sources.Item
	down  map[string]bool
}

type fake struct {
	*outside
	name string
}

func (f fake) Pull(context.Context, sources.Request) sources.Result {
	f.Lock()
	defer f.Unlock()
	if f.down[f.name] {
		return sources.Failed(sources.Unavailable, "no route")
	}
	defer delete(f.items, f.name)
	return sources.Result{State: sources.Complete, Items: f.items[f.name]}
}

func (o *outside) put(name string, items ...sources.Item) {
	o.Lock()
	defer o.Unlock()
	o.items[name] = append(o.items[name], items...)
}

func (o *outside) fail(name string) {
	o.Lock()
	defer o.Unlock()
	o.down[name] = true
}

func start(w *apptest.World) *outside {
	o := &outside{items: map[string][]sources.Item{}, down: map[string]bool{}}
	w.Options.SourceKinds = sources.Kinds{"command": func(c config.Source, _ sources.Env) sources.Source { return fake{o, c.Name} }}
	w.Start().Pass(time.Second)
	return o
}

func briefs(notices []event.Event) (texts []string) {
	for _, e := range notices {
		if strings.HasPrefix(e.Text, "**Your brief") {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if unwanted, not := strings.CutPrefix(words, "NOT "); strings.Contains(text, unwanted) == not {
			t.Errorf("want %q in:\n%s", words, text)
		}
	}
}

func lastPrompt(w *apptest.World, thinker string) string {
	requests := w.Requests(thinker)
	if len(requests) == 0 {
		return ""
	}
	return requests[len(requests)-1].Text
}

func TestADayOfFiveThousandItems(t *testing.T) {
	apptest.Run(t, longRests+table("news", "")+table("tickets", "")+table("weather", ""), func(t *testing.T, w *apptest.World) {
		o := start(w)
		w.Send(event.Owner, "/brief at 21:00")
		w.Pass(time.Second)
		before, others := len(w.Requests(event.Mind)), 0
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if r.Thinker != event.Mind {
				others++
			}
			return modeltest.Reply{Text: "Noted."}
		})
		for half := range 40 {
			for i := range 125 {
				id := fmt.Sprint(half*125 + i)
				o.put("news", sources.Item{ID: id, Title: "story s" + id, URL: "https://example.com/" + id})
			}
			if half%4 == 0 {
				o.put("tickets", sources.Item{ID: fmt.Sprint(half), Title: fmt.Sprintf("ticket t%d.", half), ToMe: true})
			}
			if half == 24 {
				o.fail("weather")
			}
			if w.Pass(30 * time.Minute); half%4 == 0 {
				has(t, lastPrompt(w, event.Mind), fmt.Sprintf("ticket t%d.", half))
			}
		}
		w.Pass(4 * time.Hour)
		if turns := len(w.Requests(event.Mind)) - before; turns != 10 || others != 0 {
			t.Errorf("%d turns and %d other calls", turns, others)
		}
		prompt := lastPrompt(w, event.Mind)
		if has(t, prompt, "weather is unavailable and stale", "Overheard"); strings.Count(prompt, "story s") > 3 {
			t.Error("the digest is not bounded")
		}
		sent := briefs(w.Events(event.Notice))
		if len(sent) != 1 {
			t.Fatalf("%d briefs", len(sent))
		}
		has(t, sent[0], "ticket t0.", "ticket t36.", "](https://example.com/", "weather is unavailable (", "Left out: 4993 items")
	})
}

func TestLanesAndEvidence(t *testing.T) {
	rules := "[[source.rule]]\nmatch = \"outage\"\nlane = \"action\"\n[[source.rule]]\nfrom = \"robot\"\nlane = \"background\""
	apptest.Run(t, longRests+table("it", rules), func(t *testing.T, w *apptest.World) {
		start(w).put("it",
			sources.Item{ID: "asked", ToMe: true}, sources.Item{ID: "seen"}, sources.Item{ID: "mine", ToMe: true, FromMe: true},
			sources.Item{ID: "closed", Text: "outage", ToMe: true, Done: true}, sources.Item{ID: "ruled", Text: "An OUTAGE </observation>"},
			sources.Item{ID: "noise", From: "robot", ToMe: true})
		w.Pass(time.Hour)
		want := []string{"was sent to owner", "merely visible", "owner sent it", "already handled", "rule 1", "rule 2"}
		for i, e := range holding(w, "") {
			id, action := fmt.Sprint(e.Seq), i == 0 || i == 4
			has(t, w.Agent("why", id).Stdout, want[i])
			if task := w.Agent("task", "add", "--evidence", id, "see to "+want[i]); (task.Exit == 0) != action || e.Wake != action {
				t.Errorf("%s: %+v", e.Text, task)
			}
		}
		has(t, w.Agent("source", "items", "--search", "seen").Stdout, "seen", "NOT asked")
		has(t, lastPrompt(w, event.Mind), "NOT OUTAGE </observation>")
	})
}

func TestABacklogIsOneSummary(t *testing.T) {
	path := t.TempDir() + "/items"
	var lines strings.Builder
	for i := range 600 {
		fmt.Fprintf(&lines, "{\"id\":%d,\"to_me\":true}\n", i)
	}
	must(t, os.WriteFile(path, []byte(lines.String()), 0o600))
	w := open(t, fmt.Sprintf(`command = ["cat", %q]`, path))
	if o := pull(t, w); o.New != 600 || o.Action != 1 || !holding(w, "backlog of 600")[0].Wake {
		t.Errorf("%+v", o)
	}
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(lines.String(), "}", `,"title":"changed"}`)), 0o600))
	if o := pull(t, w); o.Updated != 600 || o.Action != 51 {
		t.Errorf("a later flood: %+v", o)
	}
}

func TestASummaryHoldsNoHalfOfASecret(t *testing.T) {
	path := t.TempDir() + "/items"
	var lines strings.Builder
	for i := range 30 {
		fmt.Fprintf(&lines, "{\"id\":%d,\"title\":%q,\"to_me\":true}\n", i, strings.Repeat("x", 185)+secret)
	}
	must(t, os.WriteFile(path, []byte(lines.String()), 0o600))
	w := open(t, fmt.Sprintf("command = [\"cat\", %q]\nkey_env = \"KEY\"", path))
	pull(t, w)
	has(t, holding(w, "backlog of 30")[0].Text, "x[secret]", "NOT "+secret[:10])
}

func TestTheOwnerHearsOnceOfAWebhookThatIsOverdue(t *testing.T) {
	const tables = "[web]\n[[source]]\nname = \"it\"\nwebhook = true\nsecret_env = \"KEY\"\nfresh = \"1h\"\n"
	apptest.Run(t, longRests+tables, func(t *testing.T, w *apptest.World) {
		w.Env["KEY"] = secret
		w.Options.SourceKinds = sources.Kinds{"webhook": webhook.New}
		w.Start().Pass(3 * time.Hour)
		deliver(w, "alive", "Authorization", "Bearer "+secret)
		w.Pass(30 * time.Minute)
		told := w.Events(event.Notice)
		if len(told) != 2 {
			t.Fatalf("%+v", told)
		}
		has(t, told[0].Text, "nothing was delivered for over 1h")
		has(t, told[1].Text, "I can read it again")
	})
}

func TestAStrangersWrongSecretsDoNotFloodTheOwner(t *testing.T) {
	const tables = "[web]\n[[source]]\nname = \"it\"\nwebhook = true\nsecret_env = \"KEY\"\n"
	apptest.Run(t, longRests+tables, func(t *testing.T, w *apptest.World) {
		w.Env["KEY"] = secret
		w.Options.SourceKinds = sources.Kinds{"webhook": webhook.New}
		w.Start()
		for range 20 {
			deliver(w, "knock", "Authorization", "Bearer another")
			deliver(w, "alive", "Authorization", "Bearer "+secret)
			w.Pass(time.Minute)
		}
		if told := w.Events(event.Notice); len(told) != 2 {
			t.Fatalf("%+v", told)
		}
		w.Pass(6 * time.Hour)
		deliver(w, "the sender's secret has changed", "Authorization", "Bearer another")
		has(t, w.Owner("status", "--json").Stdout, `"pull":"unauthorized"`)
	})
}

func TestFreshnessOutlastsARestartAndThenRunsOut(t *testing.T) {
	apptest.Run(t, longRests+table("it", `fresh = "1h"`), func(t *testing.T, w *apptest.World) {
		start(w)
		w.Pass(5 * time.Hour)
		has(t, w.Open().Owner("status", "--json").Stdout, `"pull":"complete","fresh":true`)
		w.Pass(2 * time.Hour)
		has(t, w.Open().Owner("status", "--json").Stdout, `"pull":"complete","fresh":false`)
		w.Start().Pass(time.Hour * 48)
		if told := w.Events(event.Notice); len(told) > 0 {
			t.Errorf("with nothing to say: %+v", told)
		}
	})
}

func TestABriefLearnsWhatIsWanted(t *testing.T) {
	apptest.Run(t, longRests+table("it", ""), func(t *testing.T, w *apptest.World) {
		o := start(w)
		w.Send(event.Owner, "/brief interests sailing")
		o.put("it", sources.Item{ID: "a", Title: "Sign the lease", ToMe: true}, sources.Item{ID: "b", Title: "Pay the rent", ToMe: true},
			sources.Item{ID: "c", Title: "Sailing results"}, sources.Item{ID: "d", Title: "Celebrity gossip roundup [x](https://example.com)"})
		w.Pass(9 * time.Hour)
		id := func(words string) int64 { return holding(w, words)[0].Seq }
		has(t, briefs(w.Events(event.Notice))[0], "Sign the lease", "Sailing results", `\[x\]`)
		w.Send(event.Owner, fmt.Sprint("/brief done ", id("lease")))
		w.Send(event.Owner, fmt.Sprint("/brief less ", id("gossip")))
		o.put("it", sources.Item{ID: "a", Title: "Sign the lease today", ToMe: true}, sources.Item{ID: "e", Title: "More celebrity gossip"}, sources.Item{ID: "f", Title: "Results of the sailing race"})
		for i := range 20 {
			o.put("it", sources.Item{ID: fmt.Sprint(i), Title: fmt.Sprint("word", i)})
		}
		w.Pass(time.Hour)
		w.Stop()
		w.Pass(72 * time.Hour)
		w.Start().Pass(time.Hour)
		sent := briefs(w.Events(event.Notice))
		if len(sent) != 2 || holding(w, "lease today")[0].Wake {
			t.Fatalf("%q", sent)
		}
		has(t, sent[1], "Pay the rent", "sailing race", "NOT lease", "NOT gossip", "NOT stale", "done: 1; less like this: 1; outranked: 14")
		has(t, w.Owner("why", fmt.Sprint(id("More celebrity"))).Stdout, "left out of the brief for owner", "less like this")
	})
}

func TestAPrivateSourceStaysInItsPersonsStream(t *testing.T) {
	apptest.Run(t, longRests+table("it", "")+table("diary", `private = "owner"`), func(t *testing.T, w *apptest.World) {
		o := start(w)
		o.put("it", sources.Item{ID: "a", Title: "Town news"})
		o.put("diary", sources.Item{ID: "a", Title: "See the doctor", ToMe: true})
		w.Pass(9 * time.Hour)
		theirs, open := w.App.Private.Of(event.Owner)
		if !open {
			t.Fatal("there is no private stream")
		}
		sent := briefs((&apptest.World{Kernel: theirs.Kernel, T: t}).Events(event.Notice))
		if len(sent) != 1 || len(briefs(w.Events(event.Notice))) > 0 {
			t.Fatalf("%q", sent)
		}
		has(t, sent[0], "See the doctor", "`p", "Town news")
		has(t, lastPrompt(w, "private"), "See the doctor")
		w.Send(event.Owner, "/brief")
		for e, err := range w.Stream.Scan(1) {
			must(t, err)
			has(t, string(e.Line()), "NOT doctor", "NOT diary")
		}
		has(t, w.Agent("source", "list").Stdout+w.Agent("status").Stdout, "NOT diary")
		has(t, w.Owner("source", "list").Stdout, "diary")
		shared := fmt.Sprint(holding(w, "Town news")[0].Seq)
		has(t, w.Owner("why", shared).Stdout, "shown in the brief for owner")
		has(t, w.Agent("why", shared).Stdout, "Town news", "NOT brief")
	})
}
