package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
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

// Prompt writes the standing directives and an index of the newest memories, in at most tokens.
func (s *Store) Prompt(ctx context.Context, tokens int) (string, error) {
	const mostListed = 15
	var directives []directive
	var newest []Memory
	err := s.read(ctx, func(r reader) (err error) {
		if directives, err = r.directives(ctx); err != nil {
			return err
		}
		newest, err = r.memories(ctx, "SELECT id FROM files WHERE +kind != ? ORDER BY time DESC LIMIT ?",
			Directive, 2*mostListed)
		return err
	})
	if err != nil {
		return "", err
	}
	const head = "For what is not in view, run `mull mem recall WORDS`; " +
		"keep something with `mull mem add --source event:ID TEXT`."
	const reserved = 30 // for the line that counts the directives that did not fit
	lines := []string{head}
	left := tokens - text.Tokens(head) - reserved
	addLine := func(line string) bool {
		if text.Tokens(line) >= left {
			return false
		}
		lines = append(lines, line)
		left -= text.Tokens(line) + 1
		return true
	}
	whole, unshown, err := s.quoteDirectives(directives, addLine)
	if unshown > 0 {
		count := text.Count(unshown, "more directive")
		lines = append(lines, count+" did not fit: see `mull mem list --kind directive`.")
	}
	newest = slices.DeleteFunc(newest, func(m Memory) bool {
		return m.Excluded != "" || m.has(OwnWords) || m.has(Doubtful)
	})
	for _, m := range newest[:min(len(newest), mostListed)] {
		line := text.Line(m.Text.words, lineWidth)
		fitted := addLine(quote.Wrap("memory", line, "id", m.ID, "for", scopeLabel(m.Scope)))
		if fitted && line == m.Text.words {
			whole = append(whole, m.ID)
		}
	}
	s.listed.Store(&whole)
	return strings.Join(lines, "\n"), err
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

// directive is a memory of that kind which is shown in every prompt.
type directive struct {
	Memory
	// corrections are the memories that replace something else that its message said.
	corrections []string
}

// directives returns those that are in force, one for each message.
func (r reader) directives(ctx context.Context) (standing []directive, err error) {
	// The owner's come first, so that no member can crowd them out.
	all, err := r.memories(ctx, `SELECT id FROM files f JOIN events e ON e.seq = f.event
		WHERE kind = ? AND type = ? AND (person = ?3 OR scope = 'person:' || person)
		AND NOT EXISTS (SELECT 1 FROM trail WHERE other = f.id AND other != '' AND what != ?4)
		AND (expires = 0 OR expires > ?5)
		ORDER BY person != ?3, e.seq DESC LIMIT 40`, Directive, event.Message, event.Owner, DerivesFrom, r.now.Unix())
	if err != nil {
		return nil, err
	}
	for _, m := range all {
		sameMessage := func(d directive) bool { return d.event == m.event }
		if m.Excluded != "" || m.event == 0 || m.has(SourceGone) || slices.ContainsFunc(standing, sameMessage) {
			continue
		}
		made, err := r.madeFrom(ctx, m.event)
		if err != nil {
			return nil, err
		}
		d := directive{Memory: m}
		for _, other := range made {
			d.corrections = append(d.corrections, other.ReplacedBy...)
		}
		standing = append(standing, d)
	}
	return standing, nil
}

// quoteDirectives passes each directive to addLine, which reports whether it fitted. It quotes the
// message that is the source, and never the file, which the agent can write.
func (s *Store) quoteDirectives(all []directive, addLine func(string) bool) (shown []string, unshown int, err error) {
	const longest = 200 // tokens
	for _, d := range all {
		e, err := s.k.Stream.Get(d.event)
		if err != nil {
			return nil, 0, err
		}
		line := quote.Wrap("directive", text.Clip(e.Text, longest), "from", e.From, "for", scopeLabel(d.Scope),
			"event", quote.IDs(e.Seq), "partly-replaced-by-memory", strings.Join(d.corrections, ","))
		if addLine(line) {
			shown = append(shown, d.ID)
		} else {
			unshown++
		}
	}
	return shown, unshown, nil
}
