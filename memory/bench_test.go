package memory_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/memory"
)

// BenchmarkRecall searches 100,000 items, 5,000 of them files, whose words are as skewed as a language's.
func BenchmarkRecall(b *testing.B) {
	w := apptest.New(b, "").Open()
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 10, 30_000)
	sentence := func(n int) string {
		var s strings.Builder
		for range n {
			fmt.Fprintf(&s, "word%d ", words.Uint64())
		}
		return s.String()
	}
	for range 95 {
		batch := make([]event.Event, 1000)
		for i := range batch {
			batch[i] = event.Event{Type: []string{event.Observation, event.Output}[i%2], Text: sentence(20)}
		}
		w.Must(w.Stream.Record(batch...))
	}
	drafts := make([]memory.Draft, 5000)
	for i := range drafts {
		drafts[i] = memory.Draft{Text: sentence(15), Source: "notes"}
	}
	_, err := w.App.Memory.Import(b.Context(), drafts, memory.Author{}, func(_ int, why error) { b.Error(why) })
	w.Must(err)
	w.Must(w.App.Memory.Refresh(b.Context()))

	// Only the daemon trusts that files are watched, so this becomes one whose workers have all stopped.
	stopped, stop := context.WithCancel(b.Context())
	stop()
	w.Kernel.Start(stopped)()

	for _, watched := range []bool{true, false} {
		b.Run(fmt.Sprintf("watched=%v", watched), func(b *testing.B) {
			w.Unwatched = !watched
			for b.Loop() {
				_, err := w.App.Memory.Recall(b.Context(), memory.Question{Text: sentence(5), Limit: 10}, nil)
				w.Must(err)
			}
		})
	}
	b.Run("thinker", func(b *testing.B) {
		remind := home{w}.part(memory.RecallName).BeforeTurn
		for b.Loop() {
			b.StopTimer()
			stored, err := w.Stream.Append(event.Event{Type: event.Output, Text: sentence(12)})
			w.Must(err)
			b.StartTimer()
			w.Must(remind(b.Context(), []inbox.Open{{Seq: stored[0].Seq}}))
		}
	})
}

// BenchmarkOldFact recalls a fact from under 1,000,000 newer lines of talk, each with two of the query's three words.
func BenchmarkOldFact(b *testing.B) {
	h := home{apptest.New(b, "").Open()}
	h.Send("sam", "The staging database port is 5433")
	for range 1000 {
		batch := make([]event.Event, 1000)
		for i := range batch {
			words := []string{"staging database", "database port", "staging port"}[i%3]
			batch[i] = event.Event{Type: event.Say, To: "kim", Text: words}
		}
		h.Must(h.Stream.Record(batch...))
	}
	h.Must(h.App.Memory.Refresh(b.Context()))
	for b.Loop() {
		if got := h.recall("staging database port", memory.Grounded); !has(got.Results[:1], "5433") {
			b.Fatalf("got %+v", got)
		}
	}
}
