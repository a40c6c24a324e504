package tools_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/event"
)

// site serves the pages that the tools are tried on. The sandbox reaches it as http://site.mull/.
func site(t *testing.T) string {
	pages := map[string]string{
		"/": "<html><script>if (a<b) hide()</script><!-- <p>hide --><h1>Tea</h1><p>A &amp;\n <a\nhref='/b'>B</a></p><ul><li>one</ul><p>" + strings.Repeat("words ", 100),
		"/app": `<title>App</title><noscript>You need to enable JavaScript</noscript><div id="root"></div><script>
fetch("/data").then(r => r.text()).then(text => root.innerHTML = "<a href=/paper>" + text + "</a>")</script>`,
		"/data":   "High water at 06:12",
		"/broken": `<title>App</title><div id="root"></div><script>fail()</script>`,
		"/busy":   `<div id="root"></div><script>root.innerText = "So far"; fetch("/endless")</script>`,
		"/paper":  pdf("Brest 7.4", "Dover 6.8"),
		"/form": `<form action="/hello"><label>Name <input name="name" value="old"></label><select name="tea"><option>Black<option>Green</select>
<button>Send</button></form><a href="/paper" download="tides.pdf">Tides</a>`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8") // even for the PDF, as some servers do
		switch page, ok := pages[r.URL.Path]; {
		case ok:
			_, _ = io.WriteString(w, page)
		case r.URL.Path == "/hello":
			fmt.Fprintf(w, "<p>%s takes %s", r.FormValue("name"), r.FormValue("tea"))
		case r.URL.Path == "/endless":
			_, _ = io.WriteString(w, "<p>The beginning")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return service("site", server.URL)
}

func TestPage(t *testing.T) {
	t.Parallel()
	b := start(t, site(t), "chromium", "pdftotext")
	b.prints("page http://site.mull/", "# Tea\n\nA & B (http://site.mull/b)\n\n- one")
	b.prints("page http://site.mull/app", "High water at 06:12 (http://site.mull/paper)")
	b.prints("page http://site.mull/paper --pages 2", "--- page 2 ---\nDover 6.8")
	b.refuses("page http://site.mull/gone", "404")
	b.refuses("page http://site.mull/broken", "shows no content")
	b.refuses("mkdir few; ln -s /usr/bin/{env,bash,python3,curl} few; PATH=/mind/tools:/desk/few page http://site.mull/app",
		"needs JavaScript", "mull sandbox install chromium")
	for _, e := range b.Events(event.Error) {
		t.Errorf("Chromium made a request of its own: %s", e.Text)
	}
}

func TestAPageThatNeverStopsLoading(t *testing.T) {
	t.Parallel()
	b := start(t, site(t), "chromium")
	b.prints("page http://site.mull/endless >plain 2>&1 & page http://site.mull/busy; wait $!; cat plain",
		"So far\n[It was still loading", "The beginning\n[It was still loading")
}

func TestBrowsingLastsBetweenBlocksAndEachJobKeepsItsTab(t *testing.T) {
	t.Parallel()
	b := start(t, site(t), "chromium", "pdftotext")
	job := box{b.World, "j9"}
	b.refuses("browse click 1", "no page open")
	b.prints("browse open http://site.mull/form", `[1] input text "Name" = "old"`, `[3] button "Send"`)
	job.prints("browse open http://site.mull/app", "High water")
	b.prints("browse type 1 'Kim 김'; browse type 2 Green; browse download 4; read downloads/tides.pdf", "Brest 7.4")
	b.refuses("browse click 9", "has no [9]")
	b.prints("browse click 3", "Kim 김 takes Green")
	b.prints("browse screenshot; mull look screenshot.png; browse close")
	job.prints("browse text; browse close", "High water")
}

func TestSearch(t *testing.T) {
	answers := map[string]string{
		"searxng": `{"results":[{"title":"Tides","url":"https://example.com/a","content":%q}]}`,
		"brave":   `{"web":{"results":[{"title":"<strong>Tides</strong>","url":"https://example.com/a","description":%q}]}}`,
		"tavily":  `{"results":[{"title":"Tides","url":"https://example.com/a","content":%q}]}`,
	}
	for engine, answer := range answers {
		t.Run(engine, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var body struct{ Query string }
				_ = json.NewDecoder(r.Body).Decode(&body) // only Tavily sends one
				switch words := r.URL.Query().Get("q") + body.Query; words {
				case "often":
					http.Error(w, "slow down", http.StatusTooManyRequests)
				case "login":
					_, _ = io.WriteString(w, "<html>")
				default:
					fmt.Fprintf(w, answer, words)
				}
			}))
			t.Cleanup(server.Close)
			b := start(t, service("search", server.URL)+fmt.Sprintf("engine = %q\nreads = [\"/search\"]\n", engine))
			b.prints("search 'tides & 조수' today", "1. Tides\n   https://example.com/a\n   tides & 조수 today")
			b.refuses("search often", "429", "wait")
			b.refuses("search login", "is not "+engine+"'s JSON")
		})
	}
	start(t, "").refuses("search tides", "mull connect search")
}
