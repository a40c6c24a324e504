package prompt

import (
	"context"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// sections writes each section within the situation's room, and returns those that have something to say.
func sections(ctx context.Context, all []kernel.Section, s kernel.Situation) (texts []string) {
	for _, section := range all {
		if written := fitted(ctx, section, s); written != "" {
			texts = append(texts, written)
		}
	}
	return texts
}

func fitted(ctx context.Context, section kernel.Section, s kernel.Situation) string {
	whole := strings.TrimSpace(section(ctx, s))
	if head := text.Head(whole, s.Tokens); head != whole {
		return head[:strings.LastIndexByte(head, '\n')+1] + "[more left out]"
	}
	return whole
}

// shareRoom writes sections that divide one room. What the short ones leave goes to the long ones.
func shareRoom(ctx context.Context, all []kernel.Section, s kernel.Situation) []string {
	texts := make([]string, len(all))
	order := make([]int, len(all))
	for i, section := range all {
		texts[i] = fitted(ctx, section, s)
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return text.Tokens(texts[a]) - text.Tokens(texts[b]) })
	left := s.Tokens
	for done, i := range order {
		s.Tokens = left / (len(all) - done)
		if text.Tokens(texts[i]) > s.Tokens {
			texts[i] = fitted(ctx, all[i], s)
		}
		left -= text.Tokens(texts[i])
	}
	return slices.DeleteFunc(texts, func(written string) bool { return written == "" })
}

// lineKey stands for a line of a section, without its numbers, since times and counts change from turn to turn.
type lineKey [sha256.Size]byte

func keyOf(line string) lineKey {
	return sha256.Sum256([]byte(strings.Join(strings.FieldsFunc(line, unicode.IsDigit), "")))
}

// Withhold keeps a line of a section out of later prompts, because the provider refuses to read it.
func (b *Builder) Withhold(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.withheld == nil {
		b.withheld = map[lineKey]bool{}
	}
	b.withheld[keyOf(line)] = true
}

var subjectPattern = text.Pattern(`^(?:Task|Job) j?(\d+)`)

// Subject returns what a section's line is about, such as "Task 42", and the event that began that.
func Subject(line string) (subject string, seq int64) {
	found := subjectPattern().FindStringSubmatch(line)
	if found == nil {
		return "", 0
	}
	seq, err := strconv.ParseInt(found[1], 10, 64)
	if err != nil {
		return "", 0
	}
	return found[0], seq
}

// withhold returns sections with a note in place of each line that is withheld.
func (b *Builder) withhold(sections []string) []string {
	if len(b.withheld) == 0 {
		return sections
	}
	var shown []string
	for _, section := range sections {
		lines := strings.Split(section, "\n")
		for i, line := range lines {
			if b.withheld[keyOf(line)] {
				subject, _ := Subject(line)
				lines[i] = strings.TrimSpace(subject + " [withheld, since the model's provider refuses its words]")
			}
		}
		shown = append(shown, strings.Join(lines, "\n"))
	}
	return shown
}
