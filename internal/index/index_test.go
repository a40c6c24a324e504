package index_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
)

func TestASpanOfTimeFindsItsEventsThoughTheClockWasSetBack(t *testing.T) {
	w := apptest.New(t, "").Open()
	at := func(hour int) time.Time { return time.Date(2020, 1, 1, hour, 30, 0, 0, time.UTC) }
	before := w.Stream.Last()
	for _, hour := range []int{9, 14, 15, 10, 11, 16} {
		w.Must(w.Stream.Record(event.Event{Type: "note", Time: at(hour)}))
	}
	for _, c := range []struct {
		q    index.Query
		want []int64
	}{
		{index.Query{Since: at(11)}, []int64{2, 3, 5, 6}},
		{index.Query{Until: at(15)}, []int64{1, 2, 4, 5}},
		{index.Query{Since: at(10).Add(time.Minute), Until: at(14).Add(time.Minute)}, []int64{2, 5}},
	} {
		c.q.Types = []string{"note"}
		got, err := w.Index.Seqs(t.Context(), c.q)
		if w.Must(err); !slices.EqualFunc(got, c.want, func(seq, nth int64) bool { return seq == before+nth }) {
			t.Errorf("from %v to %v: %v", c.q.Since, c.q.Until, got)
		}
	}
}

func TestTheIndexRemembersASegmentThatHasGone(t *testing.T) {
	w := apptest.New(t, "").Open()
	sent := w.Send("sam", "hello")
	w.Stop()
	segment := w.Home.Path("stream/000000000001.jsonl")
	w.Must(os.Rename(segment, segment+".away"))
	_, err := app.Open(t.Context(), w.Options)
	if _, damaged := errors.AsType[*stream.Damage](err); !damaged || index.Seen(t.Context(), w.Home.Path("index.db")) < sent {
		t.Fatalf("open: %v", err)
	}
	w.Must(os.Rename(segment+".away", segment))
	if len(w.Open().Events(event.Message)) != 1 {
		t.Error("putting the segment back did not help")
	}
}

func TestARebuildThatIsCancelledLeavesAWorkingIndex(t *testing.T) {
	w := apptest.New(t, "").Open()
	w.Send("sam", "a needle")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.Index.Rebuild(cancelled); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if found, err := w.Index.Seqs(t.Context(), index.Query{Search: "needle"}); len(found) != 1 {
		t.Errorf("found %v: %v", found, err)
	}
}

func TestAKeyIsStoredOnceByCallersSideBySideAndAfterARebuild(t *testing.T) {
	w := apptest.New(t, "")
	for range 2 {
		w.Open()
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				if _, _, err := w.Index.Once(t.Context(), event.Event{Type: "note", Key: "same"}); err != nil {
					t.Error(err)
				}
			})
		}
		if callers.Wait(); len(w.Events("note")) != 1 {
			t.Errorf("stored %d times", len(w.Events("note")))
		}
		w.Stop()
		w.Must(index.Remove(w.Home.Path("index.db")))
	}
}

func TestEachYieldsTheNewestMatchesAcrossPages(t *testing.T) {
	w := apptest.New(t, "").Open()
	const matches = index.MaxLimit + 100
	var batch []event.Event
	for range matches {
		batch = append(batch, event.Event{Type: "other"}, event.Event{Type: "note"})
	}
	w.Must(w.Stream.Record(batch...))
	for n, want := range map[int]int64{0: matches, 1: 1, index.MaxLimit: index.MaxLimit, matches - 1: matches - 1, 5000: matches} {
		next := w.Stream.Last() - 2*(want-1)
		for e, err := range w.Index.Each(t.Context(), index.Query{Types: []string{"note"}}, n, false) {
			if w.Must(err); e.Seq != next {
				t.Fatalf("the newest %d: got event %d, want %d", n, e.Seq, next)
			}
			next += 2
		}
		if next != w.Stream.Last()+2 {
			t.Errorf("the newest %d ended before event %d", n, next)
		}
	}
}
