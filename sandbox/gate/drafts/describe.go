package drafts

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// shownLines bounds a draft's facts, and the changes of a push.
const shownLines = 40

// Describe is what the owner decides on. All that the agent wrote is in fences that it cannot close.
func (d Draft) Describe(body []byte) string {
	seen := []string{d.Method + " " + d.URL}
	if plain, err := url.PathUnescape(d.URL); err == nil && plain != d.URL {
		seen = append(seen, "which reads: "+strings.Join(strings.Fields(plain), " "))
	}
	var notes []string // what is not shown, and how to see it
	for _, lines := range [][]string{d.Facts, d.Changes} {
		seen = append(seen, lines[:min(len(lines), shownLines)]...)
		if more := len(lines) - shownLines; more > 0 {
			notes = append(notes, fmt.Sprintf("Not shown: %s. To see the rest, write `!draft %d`.",
				text.Count(more, "more line"), d.ID))
		}
	}
	switch {
	case d.IsPush():
		notes = append(notes, fmt.Sprintf("To see the changes line by line, write `!draft %d`.", d.ID))
	case len(body) > 0:
		laidOut, whole := layOut(d.Header, body)
		seen = append(seen, "", laidOut)
		if !whole {
			notes = append(notes, fmt.Sprintf("Some of its %d bytes are not shown.", len(body)))
		}
		notes = append(notes, fmt.Sprintf("To see the content exactly as it is, write `!draft %d`.", d.ID))
	}
	reasons := d.agent() + " gave no reason, and did not say what effect it expects."
	if d.Words != (Words{}) {
		why := cmp.Or(d.Why, "(not given)")
		expects := cmp.Or(d.Expect, "(not given)")
		reasons = d.agent() + " explains it like this, which nobody has checked:\n" +
			Fenced("Why: "+why+"\nExpects: "+expects)
	}
	heading := []string{d.headline(), "This is what would be sent:", Fenced(strings.Join(seen, "\n"))}
	return strings.Join(slices.Concat(heading, notes, []string{reasons}), "\n")
}

// Unshown returns the facts and changes that Describe has no room for.
func (d Draft) Unshown() []string {
	return slices.Concat(d.Facts[min(len(d.Facts), shownLines):], d.Changes[min(len(d.Changes), shownLines):])
}

func (d Draft) agent() string { return cmp.Or(d.Agent, "The agent") }

// headline says what will happen and for whom, from what the kernel knows and not from the agent's reasons.
func (d Draft) headline() string {
	whom := "while working on a request from " + event.Person(d.For)
	if d.For == "" {
		whom = "though nobody seems to have asked"
	}
	line := fmt.Sprintf("%s wants to %s in %s", d.agent(), cmp.Or(d.Action, d.action()), d.Service)
	if d.Agent == "" { // a draft from before this was recorded
		return line + "."
	}
	return line + ", " + whom + "."
}

// action names a request by the conventions of its method and the end of its path.
func (r Request) action() string {
	u, err := url.Parse(r.URL)
	if err != nil {
		return "make a request"
	}
	place := Code(cmp.Or(u.Path, "/"))
	last := u.Path[strings.LastIndex(u.Path, "/")+1:]
	created := map[string]string{
		"issues": "create an issue", "comments": "post a comment", "pulls": "open a pull request",
		"merge_requests": "open a merge request", "reviews": "submit a review", "releases": "publish a release",
		"messages": "send a message",
	}[last]
	switch {
	case u.Scheme == "mcp":
		return "call the tool " + Code(last)
	case r.IsPush():
		return "push to " + place
	case strings.Contains(strings.ToLower(u.Path), "graphql"):
		return "run a GraphQL request that may change anything"
	case r.Method == http.MethodPost && created != "":
		return created
	case r.Method == http.MethodPut && last == "merge":
		return "merge at " + place
	}
	verb := map[string]string{
		http.MethodPost: "send data to", http.MethodPut: "create or replace",
		http.MethodPatch: "change", http.MethodDelete: "DELETE",
	}[r.Method]
	return cmp.Or(verb, "send "+Code(r.Method)+" to") + " " + place
}

// Code makes the agent's text a short span of code, which it cannot end.
func Code(s string) string {
	const width = 100
	return "`" + text.Line(Visible(strings.ReplaceAll(s, "`", "'")), width) + "`"
}

// Fenced makes the agent's text a block of code, which it cannot end.
func Fenced(s string) string {
	// Slack has no fence longer than three backticks, so backticks inside are broken up with zero-width spaces.
	return "```\n" + strings.ReplaceAll(Visible(s), "``", "`\u200b`\u200b") + "\n```"
}

// Visible writes each character that cannot be seen, or that changes the direction of others, as its code.
func Visible(s string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		const blankBraille = 0x2800
		unseen := !unicode.IsPrint(r) || r == blankBraille ||
			unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		if unseen && r != '\n' && r != '\t' {
			fmt.Fprintf(&out, "<U+%04X>", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
