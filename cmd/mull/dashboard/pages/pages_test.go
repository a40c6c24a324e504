package pages_test

import (
	"context"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard/pages"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

const longRests = "[loop]\nbackoff_base = '1h'\nbackoff_cap = '1h'\n"

func ask(w *apptest.World, person, method, path, form string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, path, strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return serve(w, person, r)
}

func serve(w *apptest.World, person string, r *http.Request) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	for _, route := range pages.Routes(w.App) {
		if route.Member || person == event.Owner {
			mux.Handle(route.Pattern, route.Handler)
		}
	}
	answer := httptest.NewRecorder()
	viewer := view.Viewer{Handle: person, Owner: person == event.Owner, Name: "ada", Zone: time.UTC}
	mux.ServeHTTP(answer, r.WithContext(view.With(w.T.Context(), viewer)))
	return answer
}

// read returns a page of the owner's, which must hold these words.
func read(w *apptest.World, path string, want ...string) string {
	w.T.Helper()
	answer := ask(w, event.Owner, "GET", path, "")
	page := answer.Body.String()
	if answer.Code != http.StatusOK {
		w.T.Fatalf("%s: %d\n%.3000s", path, answer.Code, page)
	}
	for _, words := range want {
		if !strings.Contains(html.UnescapeString(page), words) {
			w.T.Errorf("%s lacks %q:\n%.6000s", path, words, page[strings.Index(page, "<main"):])
		}
	}
	return page
}

// crawl reads every page that links lead to from Today.
func crawl(w *apptest.World, check func(path, page string)) {
	seen, queue := map[string]bool{"/": true}, []string{"/"}
	link := regexp.MustCompile(`<a [^>]*href="(/[^"#]*)`)
	varying := regexp.MustCompile(`\d+|(?:memories|correct|forget)/.*|(?:path|in)=.*`)
	for ; len(queue) > 0; queue = queue[1:] {
		page := read(w, queue[0])
		check(queue[0], page)
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			path := html.UnescapeString(found[1])
			// One of each kind of address is enough.
			isPage := path != "/chat" && !strings.HasSuffix(path, "/text") && !strings.Contains(path, "/raw/")
			if kind := varying.ReplaceAllStringFunc(path, firstWord); !seen[kind] && isPage {
				seen[kind], queue = true, append(queue, path)
			}
		}
	}
}

func firstWord(part string) string { return regexp.MustCompile(`^[a-z]*`).FindString(part) }

func TestEveryEmptyStateSaysWhatToDo(t *testing.T) {
	w := apptest.New(t, "").Open()
	empty := regexp.MustCompile(`(?s)class="[a-z ]*empty".*?</p>`)
	crawl(w, func(path, page string) {
		for _, state := range empty.FindAllString(page, -1) {
			if !regexp.MustCompile(`<a |below|is offered`).MatchString(state) {
				t.Errorf("%s leads nowhere from %s", path, state)
			}
		}
	})
}

func TestOutsideTextStaysTextAndPagesStaySmall(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start()
		words := `<img src=x onerror=alert(1)> ![i](https://evil.example/i) [j](javascript:alert(1)) ` + strings.Repeat(`"&<`, 1000)
		asked := w.Send("sam", words)
		for n := range 55 {
			w.Owner("task", "add", words)
			w.Owner("schedule", "add", "--in", "9h", words)
			w.Owner("mem", "add", "--source", fmt.Sprint("event:", asked), fmt.Sprint(n, words))
		}
		w.Must(w.Mind.Write("tools/odd", strings.NewReader("#!/bin/sh\n# odd: "+strings.Repeat(words+"\n", 100)), 0o755))
		for n := range 55 {
			w.Owner("task", "add", "--standing", fmt.Sprint(n, words))
		}
		for name, content := range map[string]string{
			"a.md": strings.Repeat(words+"\n\n", 200), "a.csv": strings.Repeat(strings.Repeat("<&'<&'<&'<&',", 300)+"\n", 300),
			"a.html": strings.Repeat(words, 900), words[:200]: "",
		} {
			name = strings.ReplaceAll(name, "/", "-")
			w.Must(w.Desk.Write(name, strings.NewReader(content), 0o644))
			w.Must(w.Mind.Write("projects/odd/"+name, strings.NewReader(content[:min(len(content), 900_000)]), 0o644))
		}
		w.Must(w.Mind.Write("projects/odd/project.md", strings.NewReader("aim: "+words+"\ndelivered: a.csv"), 0o644))
		w.Pass(time.Minute)
		for range 20 {
			for _, kind := range []string{event.Say, event.Output, event.Thought, "novel"} {
				w.Must(w.Stream.Record(event.Event{Type: kind, Text: "[a]: https://a.example/" + strings.Repeat("a", 900) + "\n\n" + strings.Repeat("[a] ", 99) + strings.Repeat(words, 9)}))
			}
		}
		crawl(w, func(path, page string) {
			if _, content, _ := strings.Cut(page, "<main"); strings.Contains(content, "<img") || strings.Contains(content, `href="javascript`) || len(page) > 275_000 {
				t.Errorf("%s has markup from outside, or its %d bytes are too many", path, len(page))
			}
		})
	})
}

func TestPagingShowsEachEventOnce(t *testing.T) {
	w := apptest.New(t, "").Open()
	var batch []event.Event
	for n := range 120 {
		batch = append(batch, event.Event{Type: event.Thought, Text: fmt.Sprintf("needle %d.", n)}, event.Event{Type: event.Thought, Text: "hay"})
	}
	w.Must(w.Stream.Record(batch...))
	for rel, path := range map[string]string{"prev": "/stream?q=needle", "next": "/stream?q=needle&first=1"} {
		var all string
		for more := []string{"", path}; more != nil; {
			page := read(w, html.UnescapeString(more[1]))
			all, more = all+page, regexp.MustCompile(`href="([^"]+)" rel="`+rel).FindStringSubmatch(page)
		}
		for n := range 120 {
			if times := strings.Count(all, fmt.Sprintf("needle %d.", n)); times != 1 || strings.Contains(all, "hay") {
				t.Fatalf("by %s, match %d shows %d times, or something else does", rel, n, times)
			}
		}
	}
}

func TestWhyGoesBackToWhereItBegan(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		why := func(want ...string) {
			t.Helper()
			commands := w.Events(event.Command)
			read(w, fmt.Sprint("/stream/events/", commands[len(commands)-1].Seq), want...)
		}
		w.Play("I wonder about owls.\n"+modeltest.Block("echo hoot"), "And more.\n"+modeltest.Block("echo two"), "Enough.")
		w.Pass(time.Hour)
		why("own thought", "I wonder about owls.", "And more.", "hoot")

		w.Play("<say>On it.</say>\n"+modeltest.Block("mull job start -c 'sleep 1; mull job start -c true'"), "Waiting.")
		w.Send("sam", "count the owls")
		w.Pass(time.Minute)
		started := w.Events(jobs.Started)
		read(w, fmt.Sprint("/stream/events/", started[len(started)-1].Seq), "a message from sam", "count the owls", "sleep 1;")

		w.Owner("schedule", "add", "--in", "5m", "feed the owls")
		w.Play(modeltest.Block("echo fed"), "Done.")
		w.Pass(6 * time.Minute)
		why("a schedule that the owner set", "feed the owls")

		w.Play(modeltest.Block("echo read"), "Done.")
		w.Must(w.Stream.Record(event.Event{Type: event.Observation, Origin: "source:mail", Cause: "source:mail", Wake: true, Text: "an owl wrote"}))
		w.Pass(time.Minute)
		why("the source mail", "an owl wrote")
	})
}

func TestAMemberSeesOnlyTheirOwnTasks(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		for _, person := range []string{"sam", "kim"} {
			w.Play(fmt.Sprintf(`<say task="a gift from %s">Yes.</say>`, person))
			w.Send(person, "please")
			w.Pass(time.Second)
		}
		if page := ask(w, "sam", "GET", "/tasks", "").Body.String(); !strings.Contains(page, "gift from sam") || strings.Contains(page, "kim") || strings.Contains(page, "/stream") {
			t.Errorf("sam sees:\n%s", page)
		}
		for _, route := range pages.Routes(w.App) {
			if route.Member && route.Pattern != "GET /tasks" {
				t.Errorf("%s is open to members", route.Pattern)
			}
		}
	})
}

func TestAPrivateConversationNeverShows(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start()
		w.Owner("send", "--from", "sam", "/private on")
		w.Owner("send", "--from", "sam", "my secret is marzipan")
		w.Pass(time.Minute)
		if len(w.App.Private.All()) != 1 {
			t.Fatal("there is no private conversation")
		}
		crawl(w, func(path, page string) {
			if strings.Contains(page, "marzipan") {
				t.Errorf("%s shows it", path)
			}
		})
		read(w, "/mind?q=my+secret+marzipan", "It does not know")
	})
}

func TestControls(t *testing.T) {
	apptest.Run(t, longRests+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		post := func(path, form string, status int) {
			t.Helper()
			if answer := ask(w, event.Owner, "POST", path, form); answer.Code != status {
				t.Fatalf("%s: %d\n%s", path, answer.Code, answer.Body)
			}
		}
		const done, refused = http.StatusSeeOther, http.StatusConflict
		post("/control/cap", "usd=12.5", done)
		post("/control/cap", "usd=NaN", refused)
		post("/control/pause", "", done)
		read(w, "/", "ada is paused", "of $12.50")
		post("/control/resume", "", done)
		read(w, "/control?days=30", "Its own thinking", ">Pause<")

		job := strings.TrimSpace(w.Owner("job", "start", "-c", "sleep 500").Stdout)
		post("/control/jobs/"+job+"/stop", "", done)
		read(w, "/stream/jobs", "stopped")
		w.Owner("task", "add", "the report is done")
		task := fmt.Sprint("/control/tasks/", w.Events("task")[0].Seq)
		post(task+"/drop", "reason=not+needed", done)
		post(task+"/close", "", refused)
		w.Owner("schedule", "add", "--in", "9h", "later")
		post(fmt.Sprintf("/control/schedules/%d/remove", w.Events("schedule")[0].Seq), "", done)
		read(w, "/control/work", "Nothing is owed", "Nothing is scheduled")

		w.Must(w.Mind.Write("projects/owls/project.md", strings.NewReader("aim: count them\n"), 0o644))
		post("/mind/projects/rule", "name=owls&verdict=paused", done)
		read(w, "/mind/projects/owls", "count them", ">Resume<")
		post("/mind/thinkers/switch", "name=recall&to=off", done)
		read(w, "/mind/abilities", "Switch on")
		post("/control/decisions/1", "choice=0", refused)
	})
}

func press(w *apptest.World, path, form string) {
	w.T.Helper()
	if answer := ask(w, event.Owner, "POST", path, form); answer.Code != http.StatusSeeOther {
		w.T.Fatalf("%s: %d\n%s", path, answer.Code, answer.Body)
	}
}

// knocker is a bridge on which a stranger who goes by Sam writes.
type knocker struct{}

func (knocker) Run(ctx context.Context, host bridges.Host) error {
	_, err := host.Hear(ctx, bridges.Post{ID: "1", Chat: "9", Direct: true, Sender: bridges.Sender{ID: "9", Name: "Sam"}, Text: "hi"})
	<-ctx.Done()
	return err
}

func (knocker) Send(context.Context, bridges.Outgoing) error { return nil }

func TestAdmitAndRemove(t *testing.T) {
	apptest.Run(t, longRests+"[web]\n", func(t *testing.T, w *apptest.World) {
		w.Options.ServeWeb = func(ctx context.Context, _ *app.Home, _ func(net.Addr)) error {
			<-ctx.Done()
			return nil
		}
		w.Options.Bridges = func(*config.Config, func(string) string) []bridges.Link {
			return []bridges.Link{{Name: "chat", Bridge: knocker{}}}
		}
		w.Start().Send("sam", "I was here first")
		w.Pass(time.Second)
		button := regexp.MustCompile(`name="who" value="([^"]*)">Admit`).FindStringSubmatch(read(w, "/control/people"))
		if button == nil {
			t.Fatal("the stranger has no button")
		}
		press(w, "/control/people/admit", "who="+button[1])
		read(w, "/control/people", `remove?who=sam2">Remove`)
		press(w, "/control/people/remove", "who=sam2")
		read(w, "/control/people", `value="sam2">Admit`)

		device, _, err := w.App.Web.Devices.NewToken("sam", "deploys")
		w.Must(err)
		w.Must(w.App.Web.Devices.Revoke(device.ID))
		page := read(w, "/stream", "A stranger wrote on Chat", "Approve: Someone new wrote",
			"now belongs to sam2", "sam2 is no longer heard",
			"deploys can now use", "1 device can no longer")
		if strings.Contains(page, "{&#34;") {
			t.Errorf("a record is shown raw:\n%s", page)
		}
	})
}

func TestRevokeARuleAndSuggestAProject(t *testing.T) {
	w := apptest.New(t, "").Open()
	for w.Decisions.Count() == 0 {
		_, err := w.Stream.Update(func(next int64) ([]event.Event, error) {
			return w.App.Gate.Rules.Succeeded(next, rules.Write{Pattern: "POST tracker /issues"}), nil
		})
		w.Must(err)
	}
	action := func(pattern string) string {
		approvals := read(w, "/control/approvals", "POST tracker /issues")
		found := regexp.MustCompile(`(?:action|href)="(` + pattern + `)"`).FindStringSubmatch(approvals)
		if found == nil {
			t.Fatalf("no form goes to %s", pattern)
		}
		return found[1]
	}
	press(w, action(`/control/decisions/\d+`), "choice=0")
	press(w, action(`/control/rules/\d+/revoke`), "")
	read(w, "/control/approvals", "Every change to a service needs your approval")

	press(w, "/mind/projects/suggest", "idea=chart+the+tides")
	read(w, "/stream", "chart the tides")
}

func TestALongTextIsDownloadedWhole(t *testing.T) {
	w := apptest.New(t, "").Open()
	long := strings.Repeat("<b>line</b>\n", 20_000)
	w.Must(w.Stream.Record(event.Event{Type: event.Output, Text: long}))
	path := fmt.Sprint("/stream/events/", w.Stream.Last())
	read(w, path, path+"/text")
	answer := ask(w, event.Owner, "GET", path+"/text", "")
	if answer.Body.String() != long || !strings.HasPrefix(answer.Header().Get("Content-Disposition"), "attachment") {
		t.Errorf("got %d bytes, with %v", answer.Body.Len(), answer.Header())
	}
}

func TestAddressesThatNameNothing(t *testing.T) {
	w := apptest.New(t, "").Open()
	for _, path := range []string{
		"/stream/events/0", "/stream/events/99999", "/stream/events/x", "/stream/timeline/99999", "/stream/jobs/j9", "/mind/memories/none",
		"/mind/changes/c99", "/mind/files/..%2Fconfig.toml", "/mind/files/none",
		"/desk/files/none", "/desk/raw/..%2Fconfig.toml", "/desk/raw/", "/mind/edit/..%2Fconfig.toml", "/mind/edit/tools",
		"/mind/projects/none", "/mind/correct/none", "/mind/forget/none", "/control/schedules/1", "/control/orders/1",
		"/control/devices/1/revoke", "/control/people/remove?who=owner", "/control/previews/x/end",
	} {
		if answer := ask(w, event.Owner, "GET", path, ""); answer.Code != http.StatusNotFound || !strings.Contains(answer.Body.String(), "Go back") {
			t.Errorf("%s: %d", path, answer.Code)
		}
	}
	read(w, "/stream?before=x&after=-4&first=99999999999999999999&show=odd&q=%22")
}
