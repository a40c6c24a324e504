package memory_test

import (
	"testing"

	"github.com/mull-agent/mull/memory"
)

func TestASourceIsPutIntoWords(t *testing.T) {
	for want, m := range map[string]memory.Memory{
		"what sam said":                {Source: "event:69", From: "sam"},
		"something that the agent saw": {Source: "event:69"},
		"the agent's own words":        {Source: "event:69", Flags: []string{memory.OwnWords}},
		"an imported history":          {Source: "event:69", From: "sam", Check: memory.Imported},
		"line 12 of notes.md":          {Source: "file:notes.md:12"},
		"commit 0123456 in site":       {Source: "commit:site:0123456789abcdef"},
		"a page on example.org":        {Source: "https://example.org/a?b"},
		"the old wiki":                 {Source: "the old wiki"},
		"an unknown source":            {},
	} {
		if got := m.SourceInWords(); got != want {
			t.Errorf("%q is %q; want %q", m.Source, got, want)
		}
	}
}
