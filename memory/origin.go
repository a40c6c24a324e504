package memory

import (
	"fmt"
	"slices"
)

// SourceInWords says where a memory comes from as a person would, to follow the word "from":
// "what sam said", "line 12 of notes.md", "a page on example.org". It may hold outside text.
func (m Memory) SourceInWords() string {
	const shortHash = 7
	from, err := parseSource(m.Source)
	switch {
	case m.Source == "":
		return "an unknown source"
	case err != nil:
		return m.Source
	case from.url != nil:
		return "a page on " + from.url.Host
	case from.hash != "":
		return fmt.Sprintf("commit %.*s in %s", shortHash, from.hash, from.path)
	case from.path != "":
		return fmt.Sprintf("line %d of %s", from.line, from.path)
	case m.Check == Imported:
		return "an imported history"
	case slices.Contains(m.Flags, OwnWords):
		return "the agent's own words"
	case m.From != "":
		return "what " + m.From + " said"
	}
	return "something that the agent saw"
}
