package reply_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mull-agent/mull/loop/reply"
)

// shown joins what a reply so far says to message 1, by its id or with no address.
func shown(textSoFar string) string {
	var texts []string
	for _, say := range reply.ParsePartial(textSoFar).Says {
		if len(say.Re) == 1 && say.Re[0] == 1 || say.Re == nil && say.To == "" {
			texts = append(texts, say.Text)
		}
	}
	return strings.Join(texts, "|")
}

// In these replies, § marks what must not be shown at any point.
func TestAReplyShowsOnlyItsSaysAsItArrives(t *testing.T) {
	for _, c := range []struct{ written, want string }{
		{`§. <say re="1">안녕, a < b</say> §`, "안녕, a < b"},
		{`I should use <say> here, and not mention that § is leaving.`, ""},
		{`I should use "<say re="1">" here, and not mention §.`, ""},
		{"<say> is the tag, and § is a secret.\n<say>yes", "yes"},
		{"Use <say>, not §.\n<say>yes", "yes"},
		{"A stray ` here.\n<say>yes", "yes"},
		{"Like ``a ` b. <say>§</say>``.", ""},
		{"```md\n```sql\n<say>§</say>\n```\n```\n<say>yes", "yes"},
		{"<think>End with `</think>`.\n<say>§</say></think><say>yes", "yes"},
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

// randomReply joins pieces of the grammar in any order, with words that each occur once.
func randomReply(random *rand.Rand) string {
	pieces := []string{
		"<say>", "\n<say>", ". <say>", `<say re="1">`, "\n<say to=\"kim\">", "</say>", "</say>", "</say>\n",
		" ", ", ", ". ", "\n", "\n\n", "`", "``", "\n```\n", "\n```text\n", "\n```bash\n", "\n~~~\n", "```",
		"<think>", "</think>", "<bash>", "</bash>", `<pass re="1"/>`, "<rest/>",
		`<tool_call>bash {"command":"`, `"}</tool_call>`, "<|channel|>analysis<|message|>", "<|end|>",
	}
	var written strings.Builder
	for n := range 2 + random.IntN(10) {
		written.WriteString(pieces[random.IntN(len(pieces))])
		if random.IntN(3) > 0 {
			fmt.Fprintf(&written, "w%dw", n)
		}
	}
	return written.String()
}

// Two things cannot be known from a prefix. One is that a say will never be closed: its text is then
// dropped, and is no thought. The other is that a closing reasoning tag with no opener is still to come.
func TestNoPrefixShowsWhatTheWholeReplyKeepsToItself(t *testing.T) {
	random, word := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`w\d+w`)
	wordsShown, failures := 0, 0
	for range 3000 {
		written := randomReply(random)
		thought, outsideReasoning := reply.Parse(written, nil).Thought, reply.Strip(written)
		firstShownBy := map[string]string{}
		for n := len(written); n > 0; n-- {
			for _, say := range reply.ParsePartial(written[:n]).Says {
				for _, w := range word.FindAllString(say.Text, -1) {
					firstShownBy[w] = written[:n]
				}
			}
		}
		for w, prefix := range firstShownBy {
			wordsShown++
			isReasoning := !strings.Contains(outsideReasoning, w) && !reply.LacksOpener(written)
			if strings.Contains(thought, w) || isReasoning {
				t.Errorf("%q shows %s, which is private in %q", prefix, w, written)
				failures++
			}
		}
		if failures > 10 {
			t.FailNow()
		}
	}
	if wordsShown < 500 {
		t.Errorf("only %d words were shown, which proves little", wordsShown)
	}
}

func FuzzParsePartial(f *testing.F) {
	f.Add("a <say re=\"1\">b\r\n```bash\nls\n```\nc <think>d")
	f.Fuzz(func(t *testing.T, written string) {
		partial := reply.ParsePartial(written)
		if partial.AfterProse > len(partial.Says) || partial.AfterLongProse > partial.AfterProse {
			t.Errorf("%q gives %+v", written, partial)
		}
		for _, say := range partial.Says {
			if strings.Contains(say.Text, "<say") || strings.Contains(say.Text, "<think>") {
				t.Errorf("%q shows %q", written, say.Text)
			}
		}
	})
}
