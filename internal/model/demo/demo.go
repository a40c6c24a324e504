// Package demo is a scripted mind, for trying mull without a key.
//
// It says that it is scripted, reads its place in the script from the prompt,
// and runs only its own fixed blocks: nobody's text reaches a command.
package demo

import (
	"context"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

type client struct{ now, message, output *regexp.Regexp }

// New returns the scripted mind.
func New() model.Client {
	return &client{
		now:     regexp.MustCompile(`<now\b[^>]*\bopen="([^"]*)"`),
		message: regexp.MustCompile(`(?s)<message id="(\d+)"[^>]*>(.*?)</message>`),
		output:  regexp.MustCompile(`(?s)<output\b[^>]*\bexit="(-?\d+)"[^>]*>(.*?)</output>`),
	}
}

func (c *client) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	if err := ctx.Err(); err != nil {
		return model.Reply{}, err
	}
	reply := "NOTHING"
	switch req.Thinker {
	case "mind", "private":
		reply = c.turn(read(req))
	case "recap":
		reply = summary
	case "job":
		reply = jobAnswer
	}
	return model.Reply{Text: reply, Usage: model.Estimate(req, reply)}, nil
}

// life is a prompt, sorted by speaker.
type life struct {
	turns    []string // the mind's
	heard    string   // what came to it
	latest   string   // what came since its last turn
	recapped bool
}

func read(req model.Request) life {
	var l life
	var heard strings.Builder
	for _, m := range req.Messages {
		var joined strings.Builder
		for _, p := range m.Parts {
			joined.WriteString(p.Text)
		}
		l.recapped = l.recapped || strings.Contains(joined.String(), summary)
		switch m.Role {
		case model.Assistant:
			l.turns = append(l.turns, joined.String())
			l.latest = ""
		case model.User:
			heard.WriteString(joined.String())
			l.latest += joined.String()
		}
	}
	l.heard = heard.String()
	return l
}

func (c *client) turn(l life) string {
	var open []string
	if found := c.now.FindAllStringSubmatch(l.latest, -1); found != nil {
		open = strings.FieldsFunc(found[len(found)-1][1], func(r rune) bool { return !unicode.IsDigit(r) })
	}
	if len(open) == 0 {
		return alone(l)
	}
	inbox := map[string]string{}
	for _, found := range c.message.FindAllStringSubmatch(l.heard, -1) {
		inbox[found[1]] = found[2]
	}
	var lines []string
	var next *errand
	for _, id := range open {
		// A message that asks for an errand stays open until the result is in.
		switch e := errandFor(inbox[id]); {
		case e == nil:
			lines = append(lines, say(id, answer))
		case len(l.turns) > 0 && strings.Contains(l.turns[len(l.turns)-1], e.text):
			lines = append(lines, say(id, c.report(e, l.latest)))
		case next == nil:
			next = e
		}
	}
	if next != nil {
		lines = append(lines, next.String())
	}
	return strings.Join(lines, "\n")
}

// alone is the next step of the tour or, after it, the next thought.
func alone(l life) string {
	for _, turn := range slices.Backward(l.turns) {
		if i := slices.IndexFunc(thoughts, func(t string) bool { return strings.Contains(turn, t) }); i >= 0 {
			return thoughts[(i+1)%len(thoughts)]
		}
		i := slices.IndexFunc(tour, func(s step) bool {
			first, _, _ := strings.Cut(s.text, "\n")
			return strings.Contains(turn, first)
		})
		if i == len(tour)-1 {
			return thoughts[0]
		}
		if i >= 0 {
			return tour[i+1].String()
		}
	}
	if l.recapped {
		return thoughts[0]
	}
	return tour[0].String()
}

func errandFor(message string) *errand {
	words := strings.FieldsFunc(strings.ToLower(message), func(r rune) bool { return !unicode.IsLetter(r) })
	for _, word := range words {
		if i := slices.IndexFunc(errands, func(e errand) bool { return slices.Contains(e.words, word) }); i >= 0 {
			return &errands[i]
		}
	}
	return nil
}

func (c *client) report(e *errand, latest string) string {
	found := c.output.FindStringSubmatch(latest)
	if found == nil {
		return fmt.Sprintf("My script tried `%s`, but no result came back. `mull log` shows why.", e.block)
	}
	output := strings.TrimSpace(html.UnescapeString(found[2]))
	// A file's name must not be able to end the fence or the say.
	printed := strings.NewReplacer("`", "'", "<", "‹").Replace(text.Head(output, 500))
	lead := e.report
	if found[1] != "0" {
		lead = fmt.Sprintf("`%s` failed with exit %s", e.block, found[1])
	}
	return fmt.Sprintf("%s (scripted words, real output):\n```text\n%s\n```\n", lead, printed)
}

func say(id, words string) string { return fmt.Sprintf(`<say re="%s">%s</say>`, id, words) }

func (s step) String() string {
	if s.block == "" {
		return s.text
	}
	return s.text + "\n```bash\n" + s.block + "\n```"
}
