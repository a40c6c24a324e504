package memory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

// notFitting returns the directives that the mind's last prompt had no room for.
func (r *Rules) notFitting() []directive {
	if unfit := r.unfit.Load(); unfit != nil {
		return *unfit
	}
	return nil
}

func (r *Rules) warnings() []string {
	unfit := r.notFitting()
	if len(unfit) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("There is no room to keep %s in view, such as one from %s. "+
		"Withdraw or shorten some, or raise [loop] prompt_tokens.",
		text.Count(len(unfit), "standing rule"), event.Person(unfit[0].message.From))}
}

// watchFit tells people which of their directives do not fit, until ctx ends.
func (r *Rules) watchFit(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.refit:
		}
		theirs := map[string][]directive{}
		for _, d := range r.notFitting() {
			theirs[d.message.From] = append(theirs[d.message.From], d)
			if !r.isOwn(d) {
				theirs[r.owner] = append(theirs[r.owner], d) // who approved it
			}
		}
		for _, person := range slices.Sorted(maps.Keys(theirs)) {
			r.k.Report(r.tellUnfit(ctx, person, theirs[person]))
		}
	}
}

func (r *Rules) tellUnfit(ctx context.Context, person string, unfit []directive) error {
	lines := []string{"I have no room to keep these standing rules in view, so I may miss them:"}
	for _, d := range unfit[:min(len(unfit), unfitNamed)] {
		lines = append(lines, fmt.Sprintf("- %s (from %s, %s)", opening(d.message.Text),
			event.Person(d.message.From), r.k.When(d.message.Time, person)))
	}
	if more := len(unfit) - unfitNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more, which I can list if you ask", more))
	}
	remedy := "Give them to me again in fewer words, or tell me which rules no longer hold."
	if person == event.Owner {
		remedy += " A larger `prompt_tokens` under `[loop]` makes more room."
	}
	key := fmt.Sprintf("unfit:%s:%.10x", person, sha256.Sum256([]byte(quote.IDs(eventsOf(unfit)...))))
	return r.k.Inbox.Tell(ctx, person, key, strings.Join(lines, "\n")+"\n\n"+remedy)
}

// opening returns the start of a message. It cuts between words where
// it can, since forget would not find half a word to be a quotation.
func opening(message string) string {
	const width = 100
	line, cut := strings.CutSuffix(text.Line(message, width), "…")
	if !cut {
		return line
	}
	if space := strings.LastIndexByte(line, ' '); space > 0 {
		line = line[:space]
	}
	return line + " …"
}
