package language

import "testing"

func TestAPassageStartsAndEndsWhereWordsDo(t *testing.T) {
	const text = "Take 0.5 mg. Ana can't come. It is unsafe to climb; the stool is safe. 会议在三点"
	for part, want := range map[string]bool{
		"5 mg": false, "Take 0": false, "Ana can": false, "safe to climb": false, "": false,
		"0.5 mg": true, "Ana can't come.": true, "safe": true, "三点": true,
	} {
		if HasWords(text, part) != want {
			t.Errorf("%q is not %v", part, want)
		}
	}
}
