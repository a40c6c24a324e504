package loop

import (
	"crypto/sha256"
	"slices"

	"github.com/mull-agent/mull/internal/event"
)

const (
	// longestCycle is the most commands in a cycle that the guard notices.
	longestCycle = 4
	// A cycle earns a warning on its third round, and a rest once it has taken restAfter turns.
	warnRounds = 3
	restAfter  = 16
)

// checkStuck takes note of a turn's block, and returns a warning if the branch is repeating itself.
func (b *Branch) checkStuck(turn *Result, result string) (warnings []event.Event) {
	block := sha256.Sum256([]byte(turn.Command.Text + "\x00" + result))
	turn.Repeated = slices.Contains(b.stuck.recent, block)
	repeats := b.stuck.note(block)
	if repeats == 0 {
		return nil
	}
	words := "You have run the same commands several times with the same result. Change your approach, or rest."
	if turn.Stuck = repeats >= restAfter; turn.Stuck {
		words = "You are still repeating yourself, so you are being made to rest. " +
			"Do something different, or say that you are stuck."
	}
	return []event.Event{b.correction(turn.Command.Cause, words)}
}

// guard notices a command, or a short cycle of them, that keeps giving the same result.
type guard struct {
	recent [][sha256.Size]byte
}

// note takes one more block, and returns how many turns the cycle has lasted, or 0 if there is none.
func (g *guard) note(block [sha256.Size]byte) (turns int) {
	g.recent = append(g.recent, block)
	if len(g.recent) > restAfter {
		g.recent = g.recent[1:]
	}
	for length := 1; length <= longestCycle; length++ {
		run := length
		for i := len(g.recent) - 1; i >= length && g.recent[i] == g.recent[i-length]; i-- {
			run++
		}
		if run >= warnRounds*length {
			turns = max(turns, run)
		}
	}
	return turns
}
