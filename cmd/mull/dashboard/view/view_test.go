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
		"[a](javascript:alert(1))":     "<p>a</p>",
		"[a](/control/pause)":          "<p>a</p>",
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
		`( (class|start|align|target|rel)="[^"]*"| href="(?i:https?|mailto):[^"]*")*>$`)
	f.Fuzz(func(t *testing.T, written string) {
		for _, found := range tag.FindAllString(string(view.Markdown(written)), -1) {
			if !safe.MatchString(found) {
				t.Errorf("%q made %s", written, found)
			}
		}
	})
}
