package dashboard_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
)

const longRests = "[loop]\nbackoff_base = \"1h\"\n"

func TestMain(m *testing.M) { webtest.Main(m) }

func TestPairingInChromium(t *testing.T) {
	webtest.Sizes(t, func(t *testing.T, size webtest.Size) {
		w := webtest.World(t, "").Start()
		tab := webtest.Unpaired(t, w, size)
		tab.Go("/chat")
		tab.Wait("h1", "Pair with ada")
		tab.Look("pair-" + size.Name)
		tab.ExpectRefusals()
		tab.Type("#code", "AAAA-BBBB-CCCC\r")
		tab.Wait("[role=alert]", "That code did not work")
		tab.Dark(true)
		tab.Look("pair-wrong-" + size.Name)

		code, err := w.App.Web.Devices.Offer("sam")
		w.Must(err)
		tab.Eval(`location.hash = "` + code + `"`)
		tab.Until(`location.pathname !== "/pair"`)
	})
}

func say(tab *webtest.Tab, text string) {
	tab.Type("#text", text)
	tab.Click("#send")
}

func TestChatInChromium(t *testing.T) {
	webtest.Sizes(t, func(t *testing.T, size webtest.Size) {
		w := webtest.World(t, longRests).Start()
		tab := webtest.Open(t, w, "owner", size)
		tab.Go("/chat")
		tab.Wait("#empty", "Say hello")
		tab.Look("chat-empty-" + size.Name)

		w.Play("<say>It fails on a **missing index**. This mends it:\n\n```sql\nCREATE INDEX by_customer ON invoices (customer_id, issued_at);\n```\n\n" +
			"<img src=x onerror=alert(1)> ![x](http://elsewhere.invalid/x.png)</say>")
		tab.Do(chromedp.SetUploadFiles(chromedp.CSS("#files"), []string{photo(t)}))
		say(tab, "Why is the nightly export slow?")
		tab.Wait(".theirs pre", "CREATE INDEX")
		tab.Until(`document.querySelector(".mine .photo img").naturalWidth > 0 && !document.querySelector(".theirs img")`)

		_, err := w.Decisions.Ask(decision.Decision{Kind: "test", Text: "Send the reply to **Kim** about invoice 2041?"})
		w.Must(err)
		tab.Wait(".choices button:enabled", "Approve")
		tab.Look("chat-" + size.Name)
		tab.Click(".choices button")
		tab.Wait(".aside", "Approved.")
		tab.Wait(".choices button:disabled", "Approve")

		tab.Offline(true)
		tab.Click("#private")
		tab.Wait("#unsent", "Go private")
		say(tab, "Written in a tunnel")
		tab.Wait("#unsent .secret", "Will be sent when connected")
		w.Must(w.Stream.Record(event.Event{Type: event.Say, Conversation: "web:owner", Text: "Said meanwhile"}))
		tab.Dark(true)
		tab.Look("chat-offline-" + size.Name)
		tab.Offline(false)
		tab.Wait(".theirs.secret", "echo Written in a tunnel")
		tab.Look("chat-private-" + size.Name)
		for words, want := range map[string]string{"Written in a tunnel": "2", "Said meanwhile": "1", "nightly export": "1"} {
			if got := tab.Eval(fmt.Sprintf(`[...document.querySelectorAll("article")].filter(a => a.textContent.includes(%q)).length`, words)); got != want {
				t.Errorf("%q is shown %s times, want %s", words, got, want)
			}
		}
		if messages := w.Events(event.Message); len(messages) != 1 {
			t.Errorf("the shared stream has %v, want only the first message", messages)
		}

		w.Must(w.App.Web.Devices.Revoke(w.App.Web.Devices.Of("owner")...))
		tab.Wait("h1", "Pair with ada")
	})
}

func TestHistoryAndAStoppedServerInChromium(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	tab := webtest.Open(t, w, "sam", webtest.Phone())
	var history []event.Event
	for n := range 70 {
		history = append(history, event.Event{Type: event.Say, Conversation: "web:sam", Text: fmt.Sprintf("Number %d.", n)})
	}
	w.Must(w.Stream.Record(history...))
	tab.Go("/chat")
	tab.Wait("article", "Number 69.")
	tab.Until(`(document.getElementById("scroller").scrollTop = 0, document.getElementById("older").hidden)`)
	tab.Until(`[...document.querySelectorAll("article .prose")].filter((p, n) => p.textContent.trim() === "Number " + n + ".").length === 70`)

	// The app opens with no server, and what is written there outlasts a reload.
	tab.Until("navigator.serviceWorker.controller")
	w.Must(config.SetValue(string(w.Home), "[web]", config.Web{Listen: strings.TrimPrefix(tab.URL, "http://")}))
	tab.ExpectRefusals()
	w.Stop()
	tab.Go("/chat")
	say(tab, "Are you there?")
	tab.Wait("#unsent", "Will be sent when connected")
	tab.Go("/chat")
	tab.Wait("#unsent", "Are you there?")
	w.Start()
	tab.Wait(".theirs", "echo Are you there?")
	if messages := w.Events(event.Message); len(messages) != 1 {
		t.Errorf("got %v, want one message", messages)
	}
}

func photo(t *testing.T) string {
	path, err := filepath.Abs("view/static/icon-512.png")
	if err != nil {
		t.Fatal(err)
	}
	return path
}
