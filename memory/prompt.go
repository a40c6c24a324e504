package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

// Label says in one line what a memory is, where it came from and how far to trust it.
func (m Memory) Label() string {
	parts := []string{m.Kind}
	add := func(used bool, part string) {
		if used {
			parts = append(parts, part)
		}
	}
	add(m.In == "stream", "in the stream")
	add(m.Scope != "" && m.Scope != Everyone, m.Scope)
	add(m.From != "", "from "+m.From)
	add(m.In != "stream", cmp.Or(m.Source, "no source"))
	add(m.Check != "" && m.Check != Checked, m.Check)
	add(true, m.Age+" old")
	add(!m.Worked.IsZero(), "last worked "+m.Worked.Format(time.DateOnly))
	add(!m.Expires.IsZero(), "expires "+m.Expires.Format(time.DateOnly))
	add(m.Excluded != "", m.Excluded)
	add(len(m.ReplacedBy) > 0, "replaced by "+strings.Join(m.ReplacedBy, " and "))
	return text.Line(m.ID+" ("+strings.Join(append(parts, m.Flags...), ", ")+")", 400)
}

// lineWidth is how much of a memory the prompt shows unasked.
const lineWidth = 90

// Section is the store's part of the prompt.
func (s *Store) Section(ctx context.Context, situation kernel.Situation) string {
	section, err := s.Prompt(ctx, situation.Tokens)
	s.k.Report(err)
	return section
}

// Prompt writes an index of the newest memories, in at most tokens.
func (s *Store) Prompt(ctx context.Context, tokens int) (string, error) {
	const mostListed = 15
	var newest []Memory
	err := s.read(ctx, func(r reader) (err error) {
		newest, err = r.memories(ctx, "SELECT id FROM files WHERE +kind != ? ORDER BY time DESC LIMIT ?",
			Directive, 2*mostListed)
		return err
	})
	if err != nil {
		return "", err
	}
	const head = "For what is not in view, run `mull mem recall WORDS` (what it calls nearby is no answer); " +
		"keep something with `mull mem add --source event:ID TEXT`."
	lines := []string{head}
	left := tokens - text.Tokens(head)
	var whole []string
	newest = slices.DeleteFunc(newest, func(m Memory) bool {
		return m.Excluded != "" || m.has(OwnWords) || m.has(Doubtful)
	})
	for _, m := range newest[:min(len(newest), mostListed)] {
		line := text.Line(m.Text.words, lineWidth)
		entry := quote.Wrap("memory", line, "id", m.ID, "for", scopeLabel(m.Scope))
		if text.Tokens(entry) >= left {
			continue
		}
		lines = append(lines, entry)
		left -= text.Tokens(entry) + 1
		if line == m.Text.words {
			whole = append(whole, m.ID)
		}
	}
	s.listed.Store(&whole)
	return strings.Join(lines, "\n"), nil
}

// scopeLabel is a scope as the prompt shows it. The widest is left unsaid.
func scopeLabel(scope string) string {
	if scope == Everyone {
		return ""
	}
	return text.Line(scope, 50)
}

// Relevant quotes the memories that bear on the lines of a transcript, in about tokens, and returns them too.
func (s *Store) Relevant(
	ctx context.Context, transcript string, tokens int,
) (quoted string, found []Memory, err error) {
	const hitsALine, leastShared, tokensEach = 3, 2, 150
	err = s.read(ctx, func(r reader) error {
		for line := range strings.Lines(transcript) {
			_, said, _ := strings.Cut(line, ": ")
			hits, err := r.glance(ctx, said, hitsALine)
			if err != nil {
				return err
			}
			for _, hit := range hits {
				if hit.Shared < leastShared || containsID(found, hit.Key) {
					continue
				}
				m, err := r.memory(ctx, hit.Key)
				if err != nil {
					return err
				}
				words := text.Clip(m.Text.words, tokensEach)
				entry := quote.Wrap("memory", words, "id", m.ID, "kind", m.Kind, "for", scopeLabel(m.Scope)) + "\n"
				if text.Tokens(quoted+entry) > tokens {
					return nil
				}
				if m.Excluded == "" {
					quoted += entry
					found = append(found, m)
				}
			}
		}
		return nil
	})
	return quoted, found, err
}
