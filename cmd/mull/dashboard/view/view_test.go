package view_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
)

func TestMarkdown(t *testing.T) {
	for written, want := range map[string]string{
		"**a** `<b>`":                  "<strong>a</strong> <code>&lt;b&gt;</code>",
		"<script>alert(1)</script>":    "&lt;script&gt;alert(1)&lt;/script&gt;",
		"[a](javascript:alert(1))":     "<p>[a](javascript:alert(1))</p>",
		"[a](/control/pause)":          "<p>[a](/control/pause)</p>",
		"handlers[0](req)":             "<p>handlers[0](req)</p>",
		"3. a\n7. b":                   `<li value="7">b</li>`,
		"![cat](https://a.example/c)":  `<a href="https://a.example/c" target="_blank" rel="noopener noreferrer">cat</a>`,
		"write to sam@example.com now": `href="mailto:sam@example.com"`,
	} {
		if got := string(view.Markdown(written)); !strings.Contains(got, want) {
			t.Errorf("%q became %q", written, got)
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add("<img src=x> ![a](b) [c](JaVaScRiPt:d) <e:f>\n\n| a |\n|:-:|\n| b |\n\n```\"><i>\nx\n```")
	tag := regexp.MustCompile(`<[^>]*>`)
	safe := regexp.MustCompile(`^</?(p|br|hr|em|strong|del|pre|code|h[1-6]|ul|ol|li|blockquote|table|thead|tbody|tr|th|td|a)` +
		`( (class|start|value|align|target|rel)="[^"]*"| href="(?i:https?|mailto):[^"]*")*>$`)
	f.Fuzz(func(t *testing.T, written string) {
		for _, found := range tag.FindAllString(string(view.Markdown(written)), -1) {
			if !safe.MatchString(found) {
				t.Errorf("%q made %s", written, found)
			}
		}
	})
}

func TestMarkdownIsBoundedAndLiteral(t *testing.T) {
	for _, written := range []string{
		"|" + strings.Repeat("a|", 1000) + "\n|" + strings.Repeat("-|", 1000) + "\n" + strings.Repeat("a\n", 1000),
		"[a]: https://a.example/" + strings.Repeat("x", 9000) + "\n\n" + strings.Repeat("[a] ", 4000),
		strings.Repeat("> - ", 4000) + "a",
	} {
		if got := view.Markdown(written); len(got) > 3*len(written) {
			t.Errorf("%d bytes that start %.20q became %d", len(written), written, len(got))
		}
	}
	const want = `<p>3~5, 10~20, 2*3*4, C:\a\_b_\c <del>old</del></p>`
	if got := view.Markdown(`3~5, 10~20, 2*3*4, C:\a\_b_\c ~~old~~`); !strings.Contains(string(got), want) {
		t.Errorf("got %s", got)
	}
}
