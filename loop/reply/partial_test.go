package reply_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mull-agent/mull/loop/reply"
)

// shown joins what a reply so far says to message 1.
func shown(textSoFar string) string {
	var texts []string
	for _, say := range reply.ParsePartial(textSoFar).Says {
		if len(say.Re) == 1 && say.Re[0] == 1 {
			texts = append(texts, say.Text)
		}
	}
	return strings.Join(texts, "|")
}

// In these replies, § marks what must not be shown at any point.
func TestAReplyShowsOnlyItsSaysAsItArrives(t *testing.T) {
	for _, c := range []struct{ written, want string }{
		{`§ <say re="1">안녕, a < b</say> §`, "안녕, a < b"},
		{`<say re="1">half a sent`, "half a sent"},
		{`<say re="1">one</say><say to="kim">§</say><say re="1">two</sa`, "one|two"},
		{`<think><say re="1">§</say></think><say re="1">yes</say>`, "yes"},
		{`<say re="1">a<think>§</say><say re="1">§</think>b</say>`, "ab"},
		{`<say re="1">a[THINK]§[/THINK]b</say>`, "ab"},
		{`<|channel|>analysis<|message|><say re="1">§</say><|end|>`, ""},
		{`<say re="1">a <say to="kim">§</say>`, "a"},
		{"<say re=\"1\">a ` b</say><say to=\"kim\">§ ` c</say>", "a ` b"},
		{"<say re=\"1\">ok</say>\n```bash\necho '<say re=\"1\">§</say>'\n```\n<say re=\"1\">§</say>", "ok"},
		{"<bash>\necho '<say re=\"1\">§</say>'\n</bash>", ""},
		{`<tool_call>{"name":"bash","arguments":{"command":"echo <say re=1>§</say>"}}</tool_call>`, ""},
		{"I could write `<say re=\"1\">§</say>` here.", ""},
		{"```text\n<say re=\"1\">§</say>\n```\n<say re=\"1\">yes</say>", "yes"},
		{"<say re=\"1\">On it.\n```bash\ncat §\n```\n<rest/>", "On it."},
		{"<say re=\"1\">On it.\n<bash>cat §</bash>", "On it."},
		{"<say re=\"1\">Run:\n```bash\nls\n```\nand then", "Run:\n```bash\nls\n```\nand then"},
		{"<say re=\"1\">Try:\n```sql\nSELECT", "Try:\n```sql\nSELECT"},
	} {
		for n := range len(c.written) + 1 {
			if got := shown(c.written[:n]); strings.Contains(got, "§") || !utf8.ValidString(got) {
				t.Errorf("%q shows %q", c.written[:n], got)
				break
			}
		}
		if got := shown(c.written); got != c.want {
			t.Errorf("%q shows %q, want %q", c.written, got, c.want)
		}
	}
}

func FuzzParsePartial(f *testing.F) {
	f.Add("a <say re=\"1\">b\r\n```bash\nls\n```\nc <think>d")
	f.Fuzz(func(t *testing.T, written string) {
		partial := reply.ParsePartial(written)
		if partial.AfterProse > len(partial.Says) {
			t.Errorf("%q gives %+v", written, partial)
		}
		for _, say := range partial.Says {
			if strings.Contains(say.Text, "<say") || strings.Contains(say.Text, "<think>") {
				t.Errorf("%q shows %q", written, say.Text)
			}
		}
	})
}
