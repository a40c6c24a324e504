package text

import (
	"strings"
	"testing"
)

func TestScreenShowsWhatATerminalWould(t *testing.T) {
	for _, c := range []struct{ name, output, want string }{
		{"plain text", "a\n\tb\n", "a\n\tb\n"},
		{"colours", "\x1b[1;32mok\x1b[0m \x1b[38;5;244mтест\x1b(B\x1b[m\n", "ok тест\n"},
		{"line ends from Windows", "a\r\nb\r\n", "a\nb\n"},
		{"a progress bar", "get\n  1%\r 50%\r100%\ndone", "get\n100%\ndone"},
		{"an erased line", "downloading\r\x1b[Kok\n", "ok\n"},
		{"two bars", "a 1%\nb 1%\n\x1b[2A\x1b[2Ka done\n\x1b[2Kb done\n", "a done\nb done\n"},
		{"a spinner", "wait |\b/\b-\bx", "wait x"},
		{"a link", "\x1b]8;;https://example.com\x1b\\site\x1b]8;;\x1b\\", "site"},
		{"a title that never ends", "\x1b]0;title\nFAILED", "\nFAILED"},
		{"a cleared screen", "FAILED\n\x1b[H\x1b[2Jok", "FAILED\nok"},
	} {
		if got := Screen(c.output); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("a\x1b[9Ab\x1b[99B\x1b[99G\x1b[K\x1b[J\r\b\x1b")
	f.Add("\x1b[" + strings.Repeat("1;", 100) + "m")
	f.Fuzz(func(t *testing.T, output string) {
		if got := Screen(output); strings.ContainsAny(got, "\x1b\r\b") {
			t.Errorf("%q is left of %q", got, output)
		}
	})
}
