package pages_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/tools/reload"
)

// form encodes pairs of a field's name and its value.
func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return values.Encode()
}

// refused sends a form that must be refused, on a page that holds these words.
func refused(w *apptest.World, path, form string, want ...string) {
	w.T.Helper()
	answer := ask(w, event.Owner, "POST", path, form)
	_, page, _ := strings.Cut(html.UnescapeString(answer.Body.String()), "<main")
	for _, words := range want {
		if answer.Code != http.StatusConflict || !strings.Contains(page, words) || strings.Contains(page, "`mull ") {
			w.T.Errorf("%s: %d, and it should say %q and name no command:\n%.3000s", path, answer.Code, words, page)
		}
	}
}

func TestSavingKeepsAFilesLineEndingsAndMode(t *testing.T) {
	w := apptest.New(t, "").Open()
	const windows = "\uFEFFone\r\ntwo\r\n"
	put(w, w.Mind, "notes.txt", windows)
	press(w, "/mind/edit/notes.txt", form("version", reload.Version([]byte(windows)), "text", "\r\none\r\n2"))
	if got := w.ReadFile("mind/notes.txt"); got != "\uFEFF\r\none\r\n2\r\n" {
		t.Errorf("the file is now %q", got)
	}
	read(w, "/mind/edit/notes.txt", "\n\none\n2\n</textarea>")

	press(w, "/mind/new", form("name", "tools/hi", "text", "#!/bin/sh\r\n# hi: greet\r\necho hi"))
	version := reload.Version([]byte("#!/bin/sh\n# hi: greet\necho hi\n"))
	for range 2 { // as a double tap sends it
		press(w, "/mind/edit/tools/hi", form("version", version, "text", "#!/bin/sh\r\n# hi: wave\r\necho o/\r\n"))
	}
	if info, err := os.Stat(w.Options.Home.Path("mind/tools/hi")); err != nil || info.Mode().Perm() != 0o755 {
		t.Errorf("the tool is %v, %v", info, err)
	}
	read(w, "/mind/abilities", "Wave")
	changes, err := w.App.Reloader.Changes(t.Context(), 0, "tools/hi")
	if err != nil || len(changes) != 2 || changes[0].By != event.Owner || changes[1].By != event.Owner {
		t.Errorf("the history has %+v, %v", changes, err)
	}
}

func TestARefusedSaveChangesNothingAndKeepsTheText(t *testing.T) {
	w := withKey(t)
	persona := w.ReadFile("mind/persona.md")
	version := reload.Version([]byte(persona))
	refused(w, "/mind/edit/persona.md", form("version", "stale", "text", "my words"), "my words</textarea>", "changed")
	refused(w, "/mind/edit/persona.md", form("version", version, "text", "use "+key), "one of your keys")
	refused(w, "/mind/edit/persona.md", form("version", version, "text", strings.Repeat("a", 2<<20)), "over the limit")
	refused(w, "/mind/edit/persona.md", "version="+version+"&text=%zz", "did not arrive whole")
	refused(w, "/mind/edit/gone.md", form("version", version, "text", "my words"), "my words</textarea>", "anyway")
	for name, why := range map[string]string{
		"persona.md": "already a file", "../config.toml": "cannot be a file's name",
		"tools": "a folder", ".git/x": "undone",
	} {
		refused(w, "/mind/new", form("name", name, "text", "my words"), why, "my words</textarea>")
	}
	if w.ReadFile("mind/persona.md") != persona || w.Mind.Has("gone.md") {
		t.Error("a file was written")
	}
}

func TestWhatCouldNotBeUndoneIsNotSaved(t *testing.T) {
	w := apptest.New(t, "").Open()
	deep := strings.Repeat("d/", 17) + "notes.md"
	for _, name := range []string{deep, "real/notes.md", "repo/notes.md", "repo/.git/HEAD"} {
		put(w, w.Mind, name, "old\n")
	}
	w.Must(os.Symlink("real", w.Options.Home.Path("mind/link")))
	edit := form("version", reload.Version([]byte("old\n")), "text", "my words")
	for name, why := range map[string]string{
		deep: "folders deep", "link/notes.md": "is a link", "repo/notes.md": "git repository",
	} {
		refused(w, "/mind/edit/"+name, edit, why, "my words</textarea>")
		refused(w, "/mind/new", form("name", name+".new", "text", "my words"), why, "my words</textarea>")
		if w.ReadFile("mind/"+name) != "old\n" || w.Mind.Has(name+".new") {
			t.Errorf("%s was written", name)
		}
	}
}

func TestAScriptIsSavedSoThatItRunsAndNoEncodingIsChanged(t *testing.T) {
	w := apptest.New(t, "").Open()
	const script, wide = "\uFEFF#!/bin/sh\r\necho hi\r\n", "\xff\xfeh\x00i\x00"
	put(w, w.Mind, "tools/hi", script)
	press(w, "/mind/edit/tools/hi", form("version", reload.Version([]byte(script)), "text", "#!/bin/sh\r\necho hi"))
	if got := w.ReadFile("mind/tools/hi"); got != "#!/bin/sh\necho hi\n" {
		t.Errorf("the tool is now %q", got)
	}
	put(w, w.Mind, "wide.txt", wide)
	edit := form("version", reload.Version([]byte(wide)), "text", "my words")
	page := ask(w, event.Owner, "POST", "/mind/edit/wide.txt", edit).Body.String()
	if !strings.Contains(page, "its encoding") || !strings.Contains(page, "my words</textarea>") {
		t.Errorf("the answer is:\n%s", page)
	}
	if w.ReadFile("mind/wide.txt") != wide {
		t.Error("the file was written")
	}
}

func TestAbilitiesShowNoKeysAndNoPatterns(t *testing.T) {
	w := withKey(t)
	put(w, w.Mind, "tools/hi", "#!/bin/sh\n# hi: greet with "+key+"\n")
	w.Must(os.Chmod(w.Options.Home.Path("mind/tools/hi"), 0o755))
	put(w, w.Mind, "skills/wave/SKILL.md", "---\nname: wave\ndescription: Wave with "+key+"\n---\nWave.")
	put(w, w.Mind, "thinkers/odd/prompt.md",
		"---\ndescription: Think with "+key+"\non: [message]\nmatch: odd.*ly\nevery: 90m\n---\nThink.")
	page := read(w, "/mind/abilities", "Greet with [secret]", "Wave with [secret]", "Think with [secret]",
		"Runs on messages with certain words, and every 1 hour 30 minutes")
	if strings.Contains(page, key) || strings.Contains(page, "odd.*ly") {
		t.Errorf("the page is:\n%s", page)
	}
}

func TestABrokenEditIsSavedAndExplained(t *testing.T) {
	w := apptest.New(t, "").Open()
	press(w, "/mind/new", form("name", "thinkers/odd/prompt.md", "text", "---\nevery: soon\n---\nThink."))
	read(w, "/mind/files/thinkers/odd/prompt.md", `role="alert"`, "every")
}

func newestMemory(w *apptest.World) string {
	added := w.Events(memory.Added)
	return event.Unpack[memory.Ref](added[len(added)-1].Data).ID
}

func TestAnInstructionFromThePageStandsUntilItIsCorrectedOrErased(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start()
		stands := func(words string) bool {
			return regexp.MustCompile(`<directive[^>]*>\s*` + words).MatchString(w.Owner("prompt").Stdout)
		}
		press(w, "/mind/remember", form("kind", "directive", "text", "Answer in Klingon."))
		old := newestMemory(w)
		if !stands("Answer in Klingon") {
			t.Fatal("the instruction is not in the prompt")
		}
		refused(w, "/mind/remember", form("kind", "directive", "text", "Answer in Klingon."),
			"already says", "in Klingon")
		refused(w, "/mind/remember", form("kind", "wish", "text", "my words"), "not a kind", "my words</textarea>")

		correction := form("kind", "directive", "link", "supersedes", "text", "Answer in Sindarin.")
		press(w, "/mind/correct/"+old, correction)
		if stands("Answer in Klingon") || !stands("Answer in Sindarin") {
			t.Error("the correction is not what stands")
		}
		read(w, "/mind/memories/"+old, "out of date", "what you said")
		refused(w, "/mind/correct/"+old, correction, "in the meantime", "Sindarin.</textarea>")

		id := newestMemory(w)
		refused(w, "/mind/forget/"+id, "reason=+", "Say why")
		press(w, "/mind/forget/"+id, "reason=a+joke")
		if w.Mentions(memory.Told, "Sindarin") || strings.Contains(w.Owner("prompt").Stdout, "Sindarin") {
			t.Error("what was typed outlives the memory")
		}
	})
}

func TestTheOwnersWordIsNoDuplicateOfARuleWithoutForce(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start()
		tell := func(path, words string) {
			press(w, path, form("kind", "directive", "link", "supersedes", "text", words))
			if !regexp.MustCompile(`<directive[^>]*>\s*` + words).MatchString(w.Owner("prompt").Stdout) {
				t.Errorf("%q does not stand", words)
			}
		}
		for _, words := range []string{"Use /srv/old.", "Use /srv/data."} {
			added := w.Owner("mem", "add", "--kind", "directive", "--source", "https://example.com/rules", words)
			if added.Exit != 0 {
				t.Fatal(added.Stderr)
			}
		}
		tell("/mind/remember", "Use /srv/old.")
		tell("/mind/correct/"+newestMemory(w), "Use /srv/data.")
		tell("/mind/correct/"+newestMemory(w), "Use /srv/Data.")
	})
}

func TestErasingSaysWhatItCouldNotReach(t *testing.T) {
	w := apptest.New(t, "").Open()
	const secret = "The spare key is under the blue flowerpot by the shed."
	press(w, "/mind/remember", form("text", secret))
	put(w, w.Desk, "notes.txt", secret)
	path := "/mind/forget/" + newestMemory(w)
	read(w, path, "Copies may remain in: desk/notes.txt")
	page := ask(w, event.Owner, "POST", path, "reason=moved").Body.String()
	if !strings.Contains(page, "not everywhere") || !strings.Contains(page, "desk/notes.txt") {
		t.Errorf("the answer is:\n%s", page)
	}
}

func TestErasingCountsOtherMemoriesAndNamesNoneOfTheirFiles(t *testing.T) {
	w := apptest.New(t, "").Open()
	const secret = "The spare key is under the blue flowerpot by the shed."
	press(w, "/mind/remember", form("text", secret))
	path := "/mind/forget/" + newestMemory(w)
	press(w, "/mind/remember", form("text", "Sam told me this on Monday. "+secret+" The gate sticks in winter."))
	if page := read(w, path, "one other memory"); strings.Contains(page, "mind/memory/") {
		t.Errorf("the page is:\n%s", page)
	}
}

func onlySchedule(w *apptest.World) schedules.Schedule {
	w.T.Helper()
	all, err := w.App.Schedules.List()
	if err != nil || len(all) != 1 {
		w.T.Fatalf("the schedules are %+v, %v", all, err)
	}
	return all[0]
}

func TestEachWayToSayWhen(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) { // it is Saturday 1 January 2000, at midnight
		w.Start()
		for when, next := range map[string]string{
			"repeat=weekly&days=1&days=3&time=09:30":                 "2000-01-03 09:30:00",
			"repeat=monthly&day=15&time=09:00&zone=Asia/Seoul":       "2000-01-15 00:00:00",
			"repeat=interval&every=2&unit=60&zone=Local":             "2000-01-01 00:02:00",
			"repeat=interval&every=90&unit=60":                       "2000-01-01 01:30:00",
			"repeat=once&date=2000-02-29&time=17:00&zone=Asia/Seoul": "2000-02-29 08:00:00",
		} {
			press(w, "/control/schedules/new", "kind=remind&to=owner&text=water&"+when)
			s := onlySchedule(w)
			if got := s.Next.UTC().Format(time.DateTime); got != next || s.To != event.Owner {
				t.Errorf("%s is first due at %s, for %s", when, got, s.To)
			}
			repeat, _, _ := strings.Cut(strings.TrimPrefix(when, "repeat="), "&")
			read(w, fmt.Sprint("/control/schedules/", s.ID), `value="`+repeat+`" selected`)
			press(w, fmt.Sprintf("/control/schedules/%d/remove", s.ID), "")
		}
		press(w, "/control/schedules/new", "kind=note&text=look&repeat=interval&every=25&unit=3600")
		read(w, "/control/work", "next time: tomorrow 01:00")
		path := fmt.Sprint("/control/schedules/", onlySchedule(w).ID)
		refused(w, path, "kind=note&text=+&repeat=same", "Write what should happen")
		for when, why := range map[string]string{
			"repeat=weekly&time=09:00":                   "at least one day",
			"repeat=monthly&day=32&time=09:00":           "1 to 31",
			"repeat=interval&every=-1&unit=60":           "whole number",
			"repeat=once&date=1999-12-31&time=09:00":     "has passed",
			"repeat=weekly&days=1&time=25:00":            "time of day",
			"repeat=weekly&days=1&time=09:00&zone=Seoul": "not a time zone",
			"repeat=same": "Say when",
		} {
			refused(w, "/control/schedules/new", "kind=note&text=my+words&"+when, why, "my words</textarea>")
		}
	})
}

func TestAChangedScheduleStaysItsRequestersAndKeepsItsBeat(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		w.Play("<say>Yes.</say>\n```bash\nmull schedule add --every 2h --remind sam stretch\n```", "Set.")
		w.Send("sam", "remind me to stretch")
		w.Pass(time.Hour)
		old := onlySchedule(w)
		path := fmt.Sprint("/control/schedules/", old.ID)
		const change = "kind=remind&to=sam&repeat=interval&every=2&unit=3600&zone=UTC&text=walk"
		press(w, path, change)
		w.Start()
		if s := onlySchedule(w); s.For != "sam" || s.Conversation != old.Conversation || !s.Next.Equal(old.Next) {
			t.Errorf("%+v became %+v", old, s)
		}
		refused(w, path, change, "replaced", "walk</textarea>")
		w.Pass(61 * time.Minute)
		if !w.Mentions(event.Notice, "walk") || w.Mentions(event.Notice, "stretch") {
			t.Error("the changed reminder, and only that, should have been sent")
		}
	})
}

func TestAScheduleThatTheFormCannotSayKeepsItsTimes(t *testing.T) {
	w := apptest.New(t, "").Open()
	const line = "*/15 9-17 * * 1-5"
	w.Owner("schedule", "add", "--cron", line, "look")
	path := fmt.Sprint("/control/schedules/", onlySchedule(w).ID)
	read(w, path, `value="same" selected`)
	press(w, path, "kind=note&repeat=same&zone=UTC&text=look+closely")
	if s := onlySchedule(w); s.Cron != line || s.Text != "look closely" {
		t.Errorf("it is now %+v", s)
	}
}

func TestAStandingOrderWakesTheMindAndIsNotOverwritten(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		turns := len(w.Requests(event.Mind))
		press(w, "/control/orders/new", "text=review+each+branch")
		w.Pass(time.Second)
		if asked := w.Requests(event.Mind); len(asked) == turns || !strings.Contains(asked[turns].Text, "each branch") {
			t.Error("the mind was not woken with the order")
		}
		id := fmt.Sprint(w.Events("task")[0].Seq)
		read(w, "/control/orders/"+id, "it has not run yet")
		w.Agent("task", "update", id, "--done-when", "review each tag")
		stale := form("version", reload.Version([]byte("review each branch")), "text", "my words")
		refused(w, "/control/orders/"+id, stale, "review each tag", "my words</textarea>")
	})
}

func TestABudgetMustBeAnAmount(t *testing.T) {
	w := apptest.New(t, "").Open()
	before := w.ReadFile("config.toml")
	for _, typed := range []string{"-1", "inf", "nan", "1,5", "5\n[web]"} {
		refused(w, "/control/settings/budget", form("usd", typed), "an amount", `value="`+typed)
	}
	refused(w, "/control/settings/model", "model=2+other", "choose again")
	if w.ReadFile("config.toml") != before {
		t.Error("config.toml was changed")
	}
}

func TestNoPageNamesACommandOrMullsInsides(t *testing.T) {
	apptest.Run(t, longRests+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		asked := w.Start().Send("sam", "the port is 5433")
		w.Owner("mem", "add", "--source", fmt.Sprint("event:", asked), "The port is 5433.")
		w.Owner("schedule", "add", "--cron", "0 9 * * 1-5", "look")
		w.Owner("task", "add", "the report is done")
		w.Pass(time.Minute)
		jargon := regexp.MustCompile(`(?i)\bmull (mem|task|status|connect|schedule)|kernel|event:\d|\* \*|cron`)
		tags := regexp.MustCompile(`(?s)<details class="small">.*?</details>|<[^>]*>`)
		crawl(w, func(path, page string) {
			// These show the agent's own files, which are written for it.
			if regexp.MustCompile(`^/mind/(files|edit|abilities|changes/)`).MatchString(path) {
				return
			}
			if found := jargon.FindString(tags.ReplaceAllString(page, " ")); found != "" {
				t.Errorf("%s says %q", path, found)
			}
		})
		for _, path := range []string{"/control/tasks/1/close", "/control/devices/1/revoke", "/control/held/1/send"} {
			refused(w, path, "", "That did not work")
		}
	})
}

func TestPairingSavesThePublicAddress(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	const pair = "/control/devices/pair"
	refused(w, pair, "person=owner&address=mull.example.com", "https://", `value="mull.example.com"`)
	refused(w, pair, "person=owner&newcomer=mind", `value="mind"`)
	page := ask(w, event.Owner, "POST", pair, "person=owner&address=https://mull.example.com/").Body.String()
	if !strings.Contains(page, "https://mull.example.com/pair#") || strings.Contains(page, "works only on") {
		t.Errorf("the page is:\n%s", page)
	}
	read(w, pair, `value="https://mull.example.com"`)
}

// steady is a source that always answers.
type steady struct{}

func (steady) Pull(context.Context, sources.Request) sources.Result {
	return sources.Result{State: sources.Complete}
}

func TestCheckASourceNow(t *testing.T) {
	w := apptest.New(t, "[[source]]\nname = 'builds'\ncommand = ['builds']\n")
	w.Options.SourceKinds = sources.Kinds{
		"command": func(config.Source, sources.Env) sources.Source { return steady{} },
	}
	read(w.Open(), "/control/people", "Not read yet")
	press(w, "/control/sources/check", "name=builds")
	read(w, "/control/people", "up to date")
}

func TestAPersonaTooLongToThinkWithIsPointedOut(t *testing.T) {
	w := apptest.New(t, "[loop]\nprompt_tokens = 8000\n").Open()
	version := reload.Version([]byte(w.ReadFile("mind/persona.md")))
	press(w, "/mind/edit/persona.md", form("version", version, "text", strings.Repeat("Be brief. ", 4000)))
	read(w, "/mind/files/persona.md", `role="alert"`, "cannot think")
}
