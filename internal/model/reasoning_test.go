package model

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/config"
)

// thinker is a model with native tools that reasons before each call, and a piece of work with it.
type thinker struct {
	*rig
	blocks []Part
	tokens int
	stale  bool
}

func newThinker() *thinker {
	m := priced("a")
	m.Tools = config.NativeTools
	return &thinker{rig: newRig(m), tokens: 10}
}

// step takes a turn, and lists the reasoning that each attempt carried.
func (w *thinker) step(t *testing.T) string {
	t.Helper()
	n := len(w.blocks)
	var sent []string
	w.answer = func(req Request) (Reply, error) {
		carried := ""
		for _, p := range req.Messages[0].Parts {
			if hasReasoning(p) {
				carried += string(p.Block.Reasoning.Data)
			}
		}
		sent = append(sent, "["+carried+"]")
		if w.stale && carried != "" {
			return Reply{}, &Error{Kind: Rejected}
		}
		return Reply{
			Calls:     []ToolCall{{Name: "bash", Arguments: `{"command":"make\n"}`}},
			Reasoning: &Reasoning{Data: fmt.Append(nil, n), Tokens: w.tokens},
		}, nil
	}
	req := Request{Bash: true, Messages: []Message{{Assistant, w.blocks}}}
	if _, err := w.Complete(t.Context(), mind, req, w); err != nil || req.has(hasReasoning) {
		t.Fatalf("%v; the caller's request was changed: %v", err, req.has(hasReasoning))
	}
	w.blocks = append(w.blocks, Part{Block: &Block{ID: fmt.Sprint("b", n), Command: "make"}})
	return strings.Join(sent, "")
}

func (w *thinker) expect(t *testing.T, steps ...string) {
	t.Helper()
	for _, want := range steps {
		if got := w.step(t); got != want {
			t.Fatalf("step %d sent %s, want %s", len(w.blocks), got, want)
		}
	}
}

func TestReasoningStaysWithItsBlockAndIsPaidFor(t *testing.T) {
	w := newThinker()
	w.expect(t, "[]", "[0]", "[01]", "[012]")
	if w.reserved[3] <= w.reserved[0] {
		t.Errorf("reserved %v", w.reserved)
	}
	w.ForgetReasoning()
	w.expect(t, "[]", "[4]")
}

func TestReasoningIsBounded(t *testing.T) {
	w := newThinker()
	w.tokens = mostReasoningTokens/3 + 1
	w.expect(t, "[]", "[0]", "[01]", "[2]", "[23]")
}

func TestAStaleSignatureNeverFailsATurn(t *testing.T) {
	w := newThinker()
	w.stale = true
	w.expect(t, "[]", "[0][]", "[1][]", "[2][]", "[]", "[]")
}
