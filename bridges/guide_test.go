package bridges_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/need"
)

const (
	guidePath = "../docs/guide.md"
	gitHubKey = "github_pat_0123456789abcdef"
	refunds   = "order,product,reason\n101,kettle,charged twice\n102,mug,broken\n103,teapot,charged twice\n" +
		"104,kettle,too small\n105,mug,charged twice\n106,kettle,charged twice\n"
)

// TestTheGuideIsCurrent lives the guide's day, and compares each transcript on the page with what happened.
func TestTheGuideIsCurrent(t *testing.T) {
	need.Program(t, "curl")
	page, err := os.ReadFile(guidePath)
	if err != nil {
		t.Fatal(err)
	}
	transcripts := liveFirstDay(t)
	marked := regexp.MustCompile("(?s)<!-- transcript: ([a-z ]+) -->\n```text\n(?:.*?\n)??```\n")
	current := marked.ReplaceAllStringFunc(string(page), func(old string) string {
		name := marked.FindStringSubmatch(old)[1]
		transcript := transcripts[name]
		if transcript == "" {
			t.Errorf("the page has a place for %q, but the day has no such transcript left", name)
		}
		delete(transcripts, name)
		return fmt.Sprintf("<!-- transcript: %s -->\n```text\n%s\n```\n", name, transcript)
	})
	for name := range transcripts {
		t.Errorf("the page has no place for the transcript %q", name)
	}
	switch {
	case t.Failed() || current == string(page):
	case os.Getenv("MULL_TEST_UPDATE") != "":
		if err := os.WriteFile(guidePath, []byte(current), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("docs/guide.md is out of date; run `make docs`. It should read:\n%s", current)
	}
}

// liveFirstDay returns the transcripts of the guide, by name.
func liveFirstDay(t *testing.T) map[string]string {
	issues := make(chan string, 10)
	gitHub := httptest.NewServer(fakeGitHub(issues))
	defer gitHub.Close()
	transcripts := map[string]string{}
	apptest.Run(t, apptest.PricedModel, func(_ *testing.T, w *apptest.World) {
		d := newDay(w)
		defer d.service.Drop()
		defer w.Stop()
		d.showAs(gitHub.URL, "https://api.github.com")

		d.at("09:00")
		transcripts["connect slack"] = d.connectSlack()
		w.Start()
		d.firstTask()
		transcripts["first task"] = d.transcript()
		d.standingOrder()
		transcripts["standing order"] = d.transcript()
		d.orderRuns()
		transcripts["order runs"] = d.transcript()
		d.approval(gitHub.URL, issues)
		transcripts["approval"] = d.transcript()
		d.at("18:00")
		d.says(post{user: owner, text: "!budget"})
		transcripts["budget"] = d.transcript()
		transcripts["usage"] = d.terminal("usage", "--by", "person")
	})
	return transcripts
}

// fakeGitHub takes new issues from whoever has the key.
func fakeGitHub(issues chan<- string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		switch {
		case err != nil || r.Header.Get("Authorization") != "Bearer "+gitHubKey:
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodPost && r.URL.Path == "/repos/acme/shop/issues":
			issues <- string(body)
			w.WriteHeader(http.StatusCreated)
			answer(w, `{"number":7}`)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}
}

func (d *day) firstTask() {
	d.at("09:30")
	d.handle("refunds.csv", func(w http.ResponseWriter, _ *http.Request) { answer(w, "%s", refunds) })
	d.script(
		line{cue: "asking for refunds", reply: `<say re="{message}" task="sam knows why people ask for refunds">` +
			"On it.</say>\n" +
			modeltest.Block("tail -n +2 inbox/*/*refunds.csv | cut -d, -f3 | sort | uniq -c | tee reasons.txt")},
		line{cue: "4 charged twice", reply: `<say re="{message}">Four of the six were charged twice, ` +
			"across three products. That points at the checkout.</say>\n<rest/>\n" +
			modeltest.Block("task=$(mull task list | grep refunds | cut -d' ' -f1)\n"+
				"mull task close $task --check 'test -s reasons.txt'")},
	)
	d.says(post{user: sam, channel: general, text: "<@UBOT> why are people asking for refunds?", file: "refunds.csv"})
	d.holds("the closed tasks", d.Owner("task", "list", "--closed", "--json").Stdout, `"state":"done"`)
}

func (d *day) standingOrder() {
	d.at("10:00")
	d.script(
		line{cue: "every weekday", reply: modeltest.Block(
			`task=$(mull task add --standing --evidence {message} "each weekday at 17:00, #general gets a summary ` +
				`of the day" | cut -d' ' -f2)` + "\n" +
				`mull schedule add --cron "0 17 * * 1-5" --task "$task" "Sum up the day in #general"`)},
		line{cue: `exit="0"`, reply: `<say re="{message}">That is set up. The first one comes today at 17:00.</say>`},
	)
	d.says(post{user: kim, channel: general, text: "<@UBOT> every weekday at 17:00, sum up what we decided here"})
	d.showAs(d.idIn("task", "list"), "42")
}

func (d *day) orderRuns() {
	d.at("14:00")
	d.says(post{user: sam, channel: general, text: "The Pay button can be pressed twice. I will fix it tomorrow."})
	d.at("14:05")
	d.says(post{user: kim, channel: general, text: "Then the sale moves to Thursday."})
	d.script(
		line{cue: "Sum up the day in #general", reply: modeltest.Block("mull channel read general")},
		line{cue: "the sale moves to Thursday", reply: `<say to="#general">Today: the double charges come from ` +
			"the Pay button, which Sam will fix tomorrow. The sale moves to Thursday.</say>"},
	)
	d.at("17:05")
	d.says(post{user: kim, text: "!tasks"})
}

func (d *day) approval(gitHub string, issues <-chan string) {
	d.at("17:10")
	home := string(d.Options.Home)
	d.Must(config.SetSecret(home, "GITHUB_TOKEN", gitHubKey))
	d.Must(config.SetValue(home, "[[service]]", config.Service{Name: "github", URL: gitHub, KeyEnv: "GITHUB_TOKEN"}))
	d.Must(d.ReloadSettings(d.T.Context()))

	d.at("17:15")
	const issue = `{"title":"The Pay button can charge twice","body":"It caused four of the last six refunds."}`
	d.script(
		line{cue: "open an issue", reply: modeltest.Block("curl -sS http://github.mull/repos/acme/shop/issues " +
			"-H 'Content-Type: application/json' -H 'X-Mull-Why: Sam asked for an issue about the double charges' " +
			"-H 'X-Mull-Expect: one new issue in acme/shop' -d '" + issue + "'")},
		line{cue: `exit="0"`, reply: `<say re="{message}">I have written it. It waits for the owner's approval.</say>`},
	)
	d.says(post{user: sam, channel: general, text: "<@UBOT> open an issue in acme/shop for the Pay button"})
	d.showAs(d.idIn("approvals"), "97")
	if len(issues) > 0 {
		d.T.Fatal("the issue was sent before it was approved")
	}

	d.at("17:20")
	d.script(line{cue: `"number":7`, reply: `<say re="{message}">It is open, as issue 7 in acme/shop.</say>`})
	d.presses(owner, "Approve")
	d.Pass(time.Minute)
	if len(issues) != 1 || !strings.Contains(<-issues, issue) {
		d.T.Error("the service did not get the approved issue, once")
	}
}
