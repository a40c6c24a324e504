package drafts

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/text"
)

const (
	shownTokens = 400
	shownFacts  = 20
)

func (d Draft) line() string { return text.Line(d.Method+" "+d.URL, 200) }

// held is what the agent is told of a draft.
func (d Draft) held() string {
	if d.State == approved || d.State == sending {
		return fmt.Sprintf("Draft %d is this same request, and is being sent. Its receipt will come as an observation.", d.ID)
	}
	words := fmt.Sprintf("Draft %d (%s) waits for the owner's approval. The kernel will send it, and the outcome will come as an observation; do not repeat it.", d.ID, d.line())
	if !d.whole() {
		words += fmt.Sprintf(" Give your reasons now: mull drafts explain %d --why '…' --expect '…'", d.ID)
	}
	return words
}

// Describe is what the owner decides on. All that the agent wrote is in fences that it cannot close.
func (d Draft) Describe(body []byte) string {
	seen, cut := []string{d.Method + " " + d.URL}, ""
	seen = append(seen, d.Facts[:min(len(d.Facts), shownFacts)]...)
	if more := len(d.Facts) - shownFacts; more > 0 {
		cut = fmt.Sprintf("%s of this are not shown; `mull drafts show %d --json` has all.\n", text.Count(more, "more line"), d.ID)
	}
	head := text.Head(string(body[:min(len(body), 8*shownTokens)]), shownTokens)
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		head = ""
	}
	if head != "" {
		seen = append(seen, "", head)
	}
	if len(head) < len(body) {
		cut += fmt.Sprintf("%d of the body's %d bytes are not shown; `mull drafts show %d --body` prints all.\n", len(body)-len(head), len(body), d.ID)
	}
	reasons := "The agent gave no reason, and did not say what effect it expects."
	if d.Words != (Words{}) {
		reasons = "The agent says:\n" + fenced("Why: "+cmp.Or(d.Why, "(not given)")+"\nExpects: "+cmp.Or(d.Expect, "(not given)"))
	}
	return fmt.Sprintf("Draft %d is a write to %s. The kernel saw:\n%s\n%s%s", d.ID, d.Service, fenced(strings.Join(seen, "\n")), cut, reasons)
}

func fenced(s string) string {
	// Slack knows no longer fence than this, so one inside is broken with a zero-width space.
	return "```\n" + strings.ReplaceAll(text.Harmless(s), "``", "`\u200b`\u200b") + "\n```"
}
