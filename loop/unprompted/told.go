package unprompted

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

// How much the mind is shown of what it has told people.
const (
	toldWithin = 7 * 24 * time.Hour
	toldEach   = 4
	toldWidth  = 140
	saysRead   = 40
)

// toldEarlier lists the says that have left the prompt. It changes only when a chapter leaves, so it stays cached.
func (l *Limits) toldEarlier(ctx context.Context, s kernel.Situation) string {
	const mostTokens = 700
	left := l.life.Place().Left
	if s.Branch != event.Mind || left == 0 {
		return ""
	}
	says := l.says(ctx, index.Query{Before: left + 1})
	const heading = "What you have lately told people, before the events below. Do not tell them again in other words:"
	return l.describe(heading, says, min(s.Tokens, mostTokens))
}

// toldRecently lists the news that the mind has sent since then. It is for an
// idle wake, which may be shown only the last few events, and is when news is repeated.
func (l *Limits) toldRecently(ctx context.Context, s kernel.Situation) string {
	const mostTokens = 300
	if s.Branch != event.Mind || !s.Idle {
		return ""
	}
	news := slices.DeleteFunc(l.says(ctx, index.Query{After: l.life.Place().Left}), isAnswer)
	return l.describe("News that you have already sent:", news, min(s.Tokens, mostTokens))
}

func isAnswer(say event.Event) bool { return len(say.Re) > 0 }

// says returns the recent says in a range, newest first.
func (l *Limits) says(ctx context.Context, q index.Query) []event.Event {
	q.Types = []string{event.Say}
	q.Since = l.now().Add(-toldWithin)
	q.Limit = saysRead
	says, err := l.k.Index.Find(ctx, q)
	l.k.Report(err)
	slices.Reverse(says)
	return says
}

// describe lists a few says to each person, within tokens. News gets room before answers do.
func (l *Limits) describe(heading string, says []event.Event, tokens int) string {
	news := slices.DeleteFunc(slices.Clone(says), isAnswer)
	answers := slices.DeleteFunc(says, func(say event.Event) bool { return !isAnswer(say) })
	tokens -= text.Tokens(heading)
	shown := map[string]int{}
	var lines []string
	for _, say := range slices.Concat(news, answers) {
		about := l.when(say.Time)
		if key := keyOf(say); key != "" {
			about += ", key " + quote.Line(key, 60)
		}
		line := fmt.Sprintf("- %s (%s): %s", say.To, about, quote.Line(say.Text, toldWidth))
		if size := text.Tokens(line) + 1; shown[say.To] < toldEach && size <= tokens {
			shown[say.To]++
			tokens -= size
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return heading + "\n" + strings.Join(lines, "\n")
}
