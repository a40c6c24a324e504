package app_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

// erratic is a model that does a little of everything.
func erratic(r modeltest.Request) modeltest.Reply {
	switch n := len(r.Text) % 7; {
	case n == 0:
		return modeltest.Reply{Status: 500}
	case n == 1:
		return modeltest.Reply{Text: modeltest.Block("sleep 100"), Delay: time.Second}
	case n == 2 && len(r.Open) > 0:
		return modeltest.Reply{Text: fmt.Sprintf(`<pass re="%d" until="3m"/>`, r.Open[0])}
	}
	return modeltest.Reply{Text: modeltest.Echo(r).Text, Delay: 5 * time.Second}
}

func TestASnapshotAndAReplayEqualTheLiveFolds(t *testing.T) {
	for seed := range uint64(3) {
		apptest.Run(t, apptest.PricedModel+"context_tokens = 10000\n", func(t *testing.T, w *apptest.World) {
			w.Options.FS = streamtest.New()
			w.SetScript(erratic)
			w.Start()
			dice, snapshots := rand.New(rand.NewPCG(seed, 0)), []stream.Snapshot{{}}
			for range 30 {
				w.Send(fmt.Sprint("p", dice.IntN(4)), strings.Repeat("word ", 1+dice.IntN(400)))
				_, err := w.Decisions.Ask(decision.Decision{Kind: "test", Text: "May I?", Expires: time.Now().Add(time.Duration(dice.IntN(300)) * time.Second)})
				w.Must(err)
				w.Must(w.Budget.SetPaused(dice.IntN(8) == 0))
				w.Pass(time.Duration(dice.IntN(60)) * time.Second)
				snapshot, err := w.Stream.Snapshot()
				w.Must(err)
				snapshots = append(snapshots, snapshot)
			}
			live := snapshots[len(snapshots)-1]
			for _, from := range snapshots {
				w.Must(w.Stream.Restore(from, nil))
				got, err := w.Stream.Snapshot()
				w.Must(err)
				for name, want := range live.Folds {
					if !bytes.Equal(got.Folds[name], want) {
						t.Fatalf("seed %d: from event %d, the %s fold is\n%s\nand live it was\n%s", seed, from.Seq, name, got.Folds[name], want)
					}
				}
			}
		})
	}
}

func TestAMissingStaleOrDamagedIndexIsRebuilt(t *testing.T) {
	other := apptest.New(t, "").Open()
	other.Send("kim", "a needle in another home")
	other.Stop()
	for name, spoil := range map[string]func(old, current string) string{
		"empty":          func(_, _ string) string { return "" },
		"behind":         func(old, _ string) string { return old },
		"another home's": func(_, _ string) string { return other.ReadFile("index.db") },
		"no database":    func(_, _ string) string { return strings.Repeat("junk", 5000) },
		"cut short":      func(_, db string) string { return db[:len(db)/2] },
		"overwritten":    func(_, db string) string { return db[:3*4096] + strings.Repeat("\xff", len(db)-3*4096) },
	} {
		t.Run(name, func(t *testing.T) {
			w := apptest.New(t, "").Open()
			w.Send("sam", "the first needle")
			w.Stop()
			old := w.ReadFile("index.db")
			w.Open().Send("sam", "the second needle")
			w.Stop()
			w.Must(os.WriteFile(w.Home.Path("index.db"), []byte(spoil(old, w.ReadFile("index.db"))), 0o600))
			found, err := w.Open().Index.Find(t.Context(), index.Query{Search: "needle", Person: "sam"})
			if open, _ := w.Inbox.Open(); err != nil || len(found) != 2 || len(open) != 2 {
				t.Errorf("found %d, with %d open: %v", len(found), len(open), err)
			}
		})
	}
}

func TestOnlyARebuildReadsTheOldStreamAndItShowsProgress(t *testing.T) {
	w, disk := apptest.New(t, ""), streamtest.New()
	var reports int
	w.Options.FS, w.Options.Progress = disk, func(string, int64, int64) { reports++ }
	batch := make([]event.Event, 1000)
	for i := range batch {
		batch[i] = event.Event{Type: "filler", Origin: strings.Repeat("x", 100)}
	}
	w.Open()
	for range 10 {
		w.Must(w.Stream.Record(batch...))
	}
	w.Stop()
	w.Must(index.Remove(w.Home.Path("index.db")))
	reports = 0
	if w.Open().Send("sam", "a needle"); reports == 0 {
		t.Error("the rebuild showed no progress")
	}
	w.Stop()
	disk.Put("000000000001.jsonl", nil) // reading it would now be an error
	w.Open()
	for _, args := range [][]string{{"status"}, {"log", "-n", "5"}, {"log", "--search", "needle"}, {"usage"}} {
		if r := w.Owner(args...); r.Exit != 0 {
			t.Errorf("%v: %s", args, r.Stderr)
		}
	}
}
