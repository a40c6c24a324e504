package markup

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func dialect() Dialect {
	return Dialect{
		Bold: "*%s*", Italic: "_%s_", Strike: "~%s~", Code: "`%s`", Escape: Escape,
		Block: func(_, code string) string { return "[" + code + "]" },
		Quote: func(text string) string { return "| " + text },
		Link:  func(address, label string) string { return "{" + address + "|" + label + "}" },
	}
}

func TestRender(t *testing.T) {
	for markdown, want := range map[string]string{
		"**a** *b* ~~c~~ `d<e`":    "*a* _b_ ~c~ `d&lt;e`",
		"~/a and ~/b, ~5 to ~9":    "~/a and ~/b, ~5 to ~9",
		"# T\n\n- a\n  - b":        "*T*\n\n• a\n  • b",
		"[x](https://a.example/|)": "{https://a.example/%7C|x}",
		"[x](!channel) <!here>":    "[x](!channel) &lt;!here&gt;",
		"[a[0](b)](HTTP://c)":      "{HTTP://c|a[0](b)}",
		"vector<std::string>":      "vector&lt;std::string&gt;",
		"| a |\n|---|":             "[| a |\n|---|]",
	} {
		if got := dialect().Render(markdown); got != want {
			t.Errorf("%q gave %q, want %q", markdown, got, want)
		}
	}
}

func TestSplitKeepsCodeWhole(t *testing.T) {
	prose, code := strings.Repeat("a", 150), "```go\n"+strings.Repeat("b\n\n", 30)+"```"
	if got := Split(prose+"\n"+code, 200, Units); !slices.Equal(got, []string{prose, code}) {
		t.Errorf("got %q", got)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("```\n" + strings.Repeat("😀 <x>\n", 90))
	f.Add(strings.Repeat("word ", 200) + "\n\n> [a]: b\n\n<!-- c -->")
	f.Fuzz(func(t *testing.T, markdown string) {
		for _, part := range Split(markdown, 200, Units) {
			if len(utf16.Encode([]rune(part))) > 200 || strings.Contains(dialect().Render(part), "<") {
				t.Errorf("%q is too long, or renders as a tag", part)
			}
		}
	})
}

func TestTextArrivesAsWritten(t *testing.T) {
	for _, written := range []string{
		"3~5 days, 10~20 dollars", "3~~5 and 10~~20", "2*3*4", "2**3**4", "(a+b)*(c+d)*(e)", "a*b and c*d", "가로*세로*높이",
		`C:\Users\_sam\*.txt`, `\\server\share\.git`, `logs\_old_\a`, "C:\\dir\\\nnext", `^\d+\.\d+$`, `¯\_(ツ)_/¯`,
		"__init__.py", "pkg/__pycache__/x", "/tmp/_a_/b", "snake_case_name", "_a_.txt", "*.go,*.md", "src/**/*.go and lib/**/*.go",
		"**/node_modules/**", "count(*), sum(*)", `"*" or "*"`, "[a]: https://a.example",
		"3. a\n7. b\n12. c", "2) a\n1) b", "handlers[0](req)", "f[i]() and ![a](b.png)", "[notes](docs/a.md)", "a [b",
	} {
		if got := dialect().Render(written); got != written {
			t.Errorf("%q arrived as %q", written, got)
		}
	}
	tags := dialect()
	tags.Bold, tags.Italic, tags.Strike = "<b>%s</b>", "<i>%s</i>", "<s>%s</s>"
	for markdown, want := range map[string]string{
		"**15%**입니다":             "<b>15%</b>입니다",
		"这是**“重要”**的":            "这是<b>“重要”</b>的",
		"**Note:** _a_, (*b*).":  "<b>Note:</b> <i>a</i>, (<i>b</i>).",
		"**/etc/hosts** ~~old~~": "<b>/etc/hosts</b> <s>old</s>",
		"**a**/**b** ***c***":    "<b>a</b>/<b>b</b> <i><b>c</b></i>",
		`\*plain\* 2\*3`:         "*plain* 2*3",
	} {
		if got := tags.Render(markdown); got != want {
			t.Errorf("%q gave %q, want %q", markdown, got, want)
		}
	}
}

func TestWhatNestsTooDeeplyIsShownAsWritten(t *testing.T) {
	for _, written := range []string{
		strings.Repeat("- ", 5000) + "a", strings.Repeat(">", 5000) + "a",
		strings.Repeat("*a ", 2000) + strings.Repeat("a* ", 2000),
	} {
		if got := dialect().Render(written); got != Escape(written) {
			t.Errorf("%.20q gave %d bytes, starting %.20q", written, len(got), got)
		}
	}
}
