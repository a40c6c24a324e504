package pages_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

func TestMain(m *testing.M) { webtest.Main(m) }

func TestApproveADraftInABrowser(t *testing.T) {
	webtest.Sizes(t, func(t *testing.T, size webtest.Size) {
		received := make(chan string, 2)
		service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			received <- string(body)
		}))
		defer service.Close()
		w := webtest.World(t, longRests+fmt.Sprintf("[[service]]\nname = 'tracker'\nurl = %q\n", service.URL)).Start()
		const body = `{"title": "<b>Slow orders</b>"}`
		_, err := w.App.Gate.Drafts.Submit(t.Context(), drafts.Write{
			Request: drafts.Request{Service: "tracker", Method: "POST", URL: service.URL + "/issues"},
			Words:   drafts.Words{Why: "sam asked", Expect: "one issue"}, Body: []byte(body), Branch: event.Mind, Cause: event.Self,
		})
		w.Must(err)

		tab := webtest.Open(t, w, event.Owner, size)
		tab.Go("/control/approvals")
		tab.Type(".decision input[name=reason]", "wait\r")
		tab.Click(`.decision a[href^="/control/drafts/"]`)
		tab.Wait(".code", body)
		if got := tab.Eval(`fetch(location.pathname + "/text").then(r => r.text())`); got != body {
			t.Errorf("the download is %q", got)
		}
		tab.Go("/")
		tab.Wait(".decision", "title: <b>Slow orders</b>")
		if len(received) != 0 || w.Decisions.Count() != 1 {
			t.Fatal("the draft was settled before a button was pressed")
		}
		const colours = `new Set([...document.querySelectorAll(".decision [name=choice]")]
			.map(b => getComputedStyle(b).color))`
		if tab.Eval(colours+".size") != "2" {
			t.Error("Approve and Deny look alike")
		}
		tab.Click(".decision button.primary")
		tab.Wait("[role=status]", "recorded")
		if sent, err := trial.Await(t.Context(), "the write", received); sent != body {
			t.Errorf("the service got %q, %v", sent, err)
		}
		if tab.Eval(`location.pathname + document.querySelectorAll(".decision").length`) != "/0" {
			t.Error("Today should be back, with nothing to decide")
		}
	})
}

func TestRevertAnEditInABrowser(t *testing.T) {
	webtest.Sizes(t, func(t *testing.T, size webtest.Size) {
		w := webtest.World(t, longRests).Start()
		w.Must(w.SyncMind(t.Context()))
		before := w.ReadFile("mind/persona.md")
		w.Must(w.Mind.Write("persona.md", strings.NewReader(before+"You speak only in rhyme.\n"), 0o644))

		tab := webtest.Open(t, w, event.Owner, size)
		tab.Go("/mind/changes")
		tab.Click(".list a.title")
		tab.Wait(".diff ins", "only in rhyme")
		tab.Click("main button")
		tab.Wait("[role=status]", "Undone")
		if after := w.ReadFile("mind/persona.md"); after != before {
			t.Errorf("the persona is now:\n%s", after)
		}
	})
}

func TestTheStreamIsLiveAndKeepsItsFilter(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	tab := webtest.Open(t, w, event.Owner, webtest.Desktop())
	tab.Go("/stream?show=talk&person=sam")
	tab.Wait("#live", "Live")
	w.Send("kim", "from kim")
	w.Send("sam", "from sam")
	tab.Wait(".event.say", "from sam")
	if got := tab.Eval(`[...document.querySelectorAll(".event b, #none")].map(e => e.textContent)`); got != "sam,ada" {
		t.Errorf("the rows are by %s", got)
	}
}
