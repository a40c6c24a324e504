package memory_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/memory"
)

// quoting is a checker that gives a quote from the item that has some words, and searches for them if none has.
func quoting(words, quote string) modeltest.Script {
	item := regexp.MustCompile(`item="(\d+)"[^>]*>[^<]*` + regexp.QuoteMeta(words))
	return func(r modeltest.Request) modeltest.Reply {
		if found := item.FindStringSubmatch(r.Last()); found != nil {
			return modeltest.Reply{Text: fmt.Sprintf("So {this}:\n```json\n"+`{"passages":[{"item":%s,"quote":%q}]}`, found[1], quote)}
		}
		return modeltest.Reply{Text: fmt.Sprintf(`{"passages":[],"search":[%q]}`, words)}
	}
}

func TestAskTriesOtherWordsAndTakesOnlyWhatASourceSays(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.remember("sam", "The old ladder is unsafe,  so use the stool")
		h.recall("How do I reach the top shelf?", memory.Abstain)
		h.SetScript(quoting("ladder", "unsafe, so use the stool"))
		got := h.answer("ask", "How do I reach the top shelf?", memory.Grounded)
		if got.Results[0].Passage != "unsafe, so use the stool" || len(h.Requests(model.Check)) != 2 {
			t.Errorf("got %+v", got)
		}
		for _, invented := range []string{"use the crane", "safe", "", ","} {
			h.SetScript(quoting("ladder", invented))
			if got := h.answer("ask", "old ladder", memory.Abstain); len(got.Warnings) != 1 || !has(got.Nearby, "ladder") {
				t.Errorf("the quote %q gave %+v", invented, got)
			}
		}
		h.SetScript(func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Text: `{"passages":[{"item":99,"quote":"ladder"}]}`}
		})
		h.answer("ask", "old ladder", memory.Abstain)
	})
}

func TestAskTakesNothingFromASourceThatDoesNotStand(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.mem("link", h.remember("sam", "Now it is 6543"), "falsifies", h.remember("sam", "The database port is 5433"))
		h.SetScript(quoting("5433", "port is 5433"))
		if got := h.answer("ask", "database port", memory.MissingEvidence); !has(got.ReplacedBy, "6543") {
			t.Errorf("got %+v", got)
		}

		h.Must(h.Stream.Record(event.Event{Type: event.Thought, Text: "Perhaps the ferry leaves at noon"}))
		h.SetScript(quoting("ferry", "leaves at noon"))
		h.answer("ask", "When does a boat go to the island?", memory.Abstain)

		secret := h.remember("sam", "The door code is zebrafish9183")
		h.SetScript(func(r modeltest.Request) modeltest.Reply {
			h.mem("forget", secret, "--reason", "asked to")
			h.SetScript(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: `{"passages":[]}`} })
			return quoting("zebrafish", "zebrafish9183")(r)
		})
		if got := h.mem("ask", "door code"); strings.Contains(got, "zebrafish") || !strings.HasPrefix(got, memory.Abstain) {
			t.Errorf("what was forgotten while the model wrote gave:\n%s", got)
		}
		calls := h.Requests(model.Check)
		if last := calls[len(calls)-1].Text; strings.Contains(last, "zebrafish") {
			t.Errorf("what was forgotten was sent to the model again:\n%s", last)
		}
	})
}

func TestAFailedCheckIsNoAbstention(t *testing.T) {
	run(t, func(_ *testing.T, h home) {
		h.refuses("did not reply in JSON", "ask", "door code")
		h.SetScript(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Status: 500, Text: "down"} })
		h.refuses("the check failed", "ask", "door code")
	})
}
