package reasoning

import "testing"

func TestOnly(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "<thought>hm, if": true, "[THINK]a[/THINK]\n": true, "no opener</think>": true,
		"<think>a</think>Yes.": false, "Yes. <seed:think>a": false, "plain": false,
		"<think>a</think><think>b</think>": true, "a</think>b": false, "a<think>b</think>": false,
	} {
		if Only(text) != want {
			t.Errorf("Only(%q) is not %v", text, want)
		}
	}
}
