package doctor_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/admin/doctor"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

const longRests = "[loop]\nbackoff_base = '1h'\n"

// findings keeps the newest finding of each check.
type findings map[string]doctor.Finding

func (all findings) add(f doctor.Finding) { all[f.Check] = f }

func (all findings) want(t *testing.T, check string, state doctor.State, words string) {
	t.Helper()
	if f := all[check]; f.State != state || !strings.Contains(f.Text, words) || (state == doctor.Failed && f.Remedy == "") {
		t.Errorf("%s: got %+v, want %s with %q", check, f, state, words)
	}
}

func obliging(r modeltest.Request) modeltest.Reply {
	if len(r.Open) > 0 && !strings.Contains(r.Last(), "<output") {
		return modeltest.Reply{Text: modeltest.Block("echo noon")}
	}
	return modeltest.Echo(r)
}

func TestTheJourneyIsPaidFromTheRealCapAndTakesNoLiveMessage(t *testing.T) {
	apptest.Run(t, apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.SetScript(obliging)
		w.Open().Send("sam", "a live message")
		all := findings{}
		doctor.Journey(t.Context(), w.App, all.add)
		all.want(t, "journey", doctor.OK, "2 calls")
		if open, _ := w.Inbox.Open(); len(open) != 1 || w.Budget.Today().Spent == 0 || strings.Contains(w.Requests(event.Mind)[0].Text, "live message") {
			t.Errorf("open: %v; today: %+v", open, w.Budget.Today())
		}
	})
}

func TestTheJourneyUsesTheRealInstructionsAndJudgesFormAndCache(t *testing.T) {
	for cached, state := range map[int]doctor.State{4000: doctor.OK, 0: doctor.Warning} {
		apptest.Run(t, apptest.PricedModel, func(t *testing.T, w *apptest.World) {
			w.SetScript(func(r modeltest.Request) modeltest.Reply {
				reply := obliging(r)
				reply.Cached = cached
				return reply
			})
			w.Must(w.Open().Mind.Write("persona.md", strings.NewReader("You are a lighthouse keeper."), 0o644))
			w.Must(w.SyncMind(t.Context()))
			all := findings{}
			doctor.Journey(t.Context(), w.App, all.add)
			all.want(t, "form", doctor.OK, "fake follows")
			all.want(t, "cache", state, "second call")
			if sent := w.Requests(event.Mind)[0].Text; !strings.Contains(sent, "lighthouse") || len(sent) < 4*4096 {
				t.Errorf("the prompt is:\n%s", sent)
			}
		})
	}
}

func TestTheJourneyNamesWhereItBroke(t *testing.T) {
	for words, reply := range map[string]modeltest.Reply{
		"no such key":         {Status: 401, Text: "no such key"},
		"the block failed":    {Text: modeltest.Block("exit 3")},
		"not managed":         {Text: "Hm."},
		"no answer came in 3": {Text: "<say>It is noon.</say>"},
	} {
		apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
			w.SetScript(func(modeltest.Request) modeltest.Reply { return reply })
			all := findings{}
			doctor.Journey(t.Context(), w.Open().App, all.add)
			all.want(t, "journey", doctor.Failed, words)
		})
	}
}

func TestMessagesThatWaitWhileNothingMovesFailHealthAndTellTheOwnerOnce(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Status: 503} })
		w.Start().Send("sam", "a confidence")
		if w.Pass(9 * time.Minute); w.App.Health.Healthy() != nil {
			t.Errorf("too soon: %v", w.App.Health.Healthy())
		}
		w.Pass(time.Hour)
		all, told := findings{}, 0
		for _, e := range w.Events(event.Notice) {
			told += strings.Count(e.Text, "Nothing is moving")
		}
		doctor.Live(t.Context(), w.App, all.add)
		if all.want(t, "mind", doctor.Failed, "failing"); w.App.Health.Healthy() == nil || told != 1 {
			t.Errorf("health: %v; the owner was told %d times", w.App.Health.Healthy(), told)
		}
		w.SetScript(modeltest.Echo)
		if w.Pass(time.Minute); w.App.Health.Healthy() != nil {
			t.Errorf("after the outage: %v", w.App.Health.Healthy())
		}
	})
}

func TestFilesFindsLooseModesAndDamage(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Open().Send("sam", "first")
		w.Send("sam", "second")
		w.Stop()
		const segment = "stream/000000000001.jsonl"
		w.Must(os.WriteFile(w.Home.Path(segment), []byte(strings.Replace(w.ReadFile(segment), "first", "frost", 1)), 0o600))
		w.Must(os.Chmod(w.Home.Path("config.toml"), 0o644))
		for i, state := range []doctor.State{doctor.Warning, doctor.Fixed, doctor.OK} {
			all := findings{}
			if doctor.Files(t.Context(), w.Home, w.Getenv, i == 1, all.add) {
				t.Error("a damaged home is said to open")
			}
			all.want(t, "modes", state, "")
			all.want(t, "stream", doctor.Failed, segment+":2")
		}
	})
}

func TestFilesFindsDamageInAPrivateStream(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Open().Owner("send", "--from", "sam", "/private first")
		w.Owner("send", "--from", "sam", "second")
		w.Stop()
		const segment = "private/sam/stream/000000000001.jsonl"
		w.Must(os.WriteFile(w.Home.Path(segment), []byte(strings.Replace(w.ReadFile(segment), "first", "frost", 1)), 0o600))
		all := findings{}
		if !doctor.Files(t.Context(), w.Home, w.Getenv, false, all.add) {
			t.Error("the home is said not to open")
		}
		all.want(t, "private stream", doctor.Failed, segment)
	})
}

func TestAReportHoldsNoKeyAddressOrConversation(t *testing.T) {
	const tables = "[[service]]\nname = 'tracker'\nurl = 'https://hidden.example/path'\nkey_env = 'K'\n[telegram]\nowner = 424242\n"
	apptest.Run(t, longRests+tables, func(t *testing.T, w *apptest.World) {
		w.Env["K"] = "hidden-key-value"
		w.Play(`<say to="nobody">hidden words</say>`)
		w.Start().Send("sam", "hidden question")
		w.Pass(time.Second)
		w.Must(w.Stream.Record(event.Event{Type: event.Error, Text: "the provider refused hidden-key-value"}))
		recent, err := doctor.RecentErrors(t.Context(), w.Kernel)
		w.Must(err)
		report := doctor.Report(w.Config(), nil, recent)
		if strings.Contains(report, "hidden") || strings.Contains(report, "424242") || !strings.Contains(report, "provider refused") || !strings.Contains(report, "loop.backoff_base = 1h") {
			t.Errorf("the report is:\n%s", report)
		}
	})
}
