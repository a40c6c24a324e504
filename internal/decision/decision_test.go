package decision_test

import (
	"errors"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
)

func TestADecisionIsSettledOnceAndOnlyByItsPerson(t *testing.T) {
	w := apptest.New(t, "").Open()
	question := decision.Decision{Kind: "test", Subject: "colour", To: "sam", Text: "Which?", Options: []string{"red", "blue"}}
	id, err := w.Decisions.Ask(question)
	w.Must(err)
	if again, err := w.Open().Decisions.Ask(question); err != nil || again != id {
		t.Fatalf("asking again after a restart gave %d: %v", again, err)
	}
	if _, err := w.Decisions.DecideApproval(id, "sam", decision.Approve, ""); err == nil {
		t.Fatal("approving a question chose its first option")
	}
	for _, try := range []struct {
		by     string
		choice int
		counts bool
	}{{event.Owner, 0, false}, {"sam", 2, false}, {"sam", decision.Expired, false}, {"sam", 1, true}, {"sam", 1, false}} {
		if _, err := w.Decisions.Decide(id, try.by, try.choice, ""); (err == nil) != try.counts {
			t.Errorf("%+v: %v", try, err)
		}
	}
}

func TestDecisionsAreBoundedAndExpireAfterADay(t *testing.T) {
	apptest.Run(t, "[budget]\nunprompted = 0.0\n", func(t *testing.T, w *apptest.World) {
		w.Start()
		var err error
		for err == nil {
			_, err = w.Decisions.Ask(decision.Decision{Kind: "test", Text: "May I?"})
		}
		w.Pass(24*time.Hour - time.Second)
		if !errors.Is(err, decision.ErrTooMany) || w.Decisions.Count() != 100 {
			t.Fatalf("%d are pending: %v", w.Decisions.Count(), err)
		}
		w.Pass(time.Second)
		if w.Decisions.Count() != 0 {
			t.Errorf("%d outlived their day", w.Decisions.Count())
		}
	})
}
