// Package demo is a scripted mind, for trying mull without a key.
//
// Left alone it gives a tour, in which it notices a file on its desk, writes a tool and keeps a promise.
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
	"time"
	"unicode"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// readingTime comes before each turn that nobody asked for, so that a person can follow the tour.
const readingTime = 3 * time.Second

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
	reply := "NOTHING"
	switch req.Thinker {
	case "mind", "private":
		reply = c.turn(ctx, read(req))
	case "recap":
		reply = summary
	case "job":
		reply = jobAnswer
	}
	if err := ctx.Err(); err != nil {
		return model.Reply{}, err
	}
	return model.Reply{Text: reply, Usage: model.Estimate(req, reply)}, nil
}

// exchange is one turn of the mind, and what came to it before its next.
type exchange struct{ turn, heard string }

// life is a prompt as exchanges, oldest first. The first has no turn.
type life []exchange

func read(req model.Request) life {
	l := life{{}}
	for _, m := range req.Messages {
		var joined strings.Builder
		for _, p := range m.Parts {
			joined.WriteString(p.Text)
		}
		switch m.Role {
		case model.Assistant:
			l = append(l, exchange{turn: joined.String()})
		case model.User:
			l[len(l)-1].heard += joined.String()
		}
	}
	return l
}

func (l life) latest() exchange { return l[len(l)-1] }

// heard is all that came to the mind.
func (l life) heard() string {
	var all strings.Builder
	for _, e := range l {
		all.WriteString(e.heard)
	}
	return all.String()
}

// took reports whether one of the mind's turns was this step.
func (l life) took(s step) bool { return slices.ContainsFunc(l, s.isIn) }

func (c *client) turn(ctx context.Context, l life) string {
	var open []string
	if found := c.now.FindAllStringSubmatch(l.latest().heard, -1); found != nil {
		open = strings.FieldsFunc(found[len(found)-1][1], func(r rune) bool { return !unicode.IsDigit(r) })
	}
	if len(open) > 0 {
		return c.answers(l, open)
	}
	if len(l) > 1 {
		clock.Wait(ctx, clock.System{}, readingTime, nil)
	}
	return c.alone(l)
}

// answers is the turn for the open messages, which are given by their ids.
func (c *client) answers(l life, open []string) string {
	inbox := map[string]string{}
	for _, found := range c.message.FindAllStringSubmatch(l.heard(), -1) {
		inbox[found[1]] = found[2]
	}
	var lines []string
	var next *errand
	for _, id := range open {
		// A message that asks for an errand stays open until the result is in.
		switch e := errandFor(inbox[id]); {
		case e == nil:
			lines = append(lines, say(id, answer))
		case e.isIn(l.latest()):
			lines = append(lines, say(id, c.report(e, l.latest())))
		case next == nil:
			next = e
		}
	}
	if next != nil {
		lines = append(lines, next.reply(""))
	}
	return strings.Join(lines, "\n")
}

// alone is the next scene of the tour. While that waits for its cue, and after the tour, it is the next thought.
func (c *client) alone(l life) string {
	done, since := placeInTour(l)
	thought := lastThought(l)
	nextThought := thoughts[(thought+1)%len(thoughts)]
	tourHasLeftThePrompt := done == 0 && (thought >= 0 || strings.Contains(l.heard(), summary))
	if done == len(tour) || tourHasLeftThePrompt || l.took(stumble) {
		return nextThought
	}
	next := tour[done]
	before := c.resultOf(since[0])
	switch {
	case next.needsResult && before.exit != "0":
		return stumble.reply(before.fenced())
	case strings.Contains(since.heard(), next.cue):
		return next.reply(before.fenced())
	case !since.took(next.meanwhile):
		return next.meanwhile.reply("")
	}
	return nextThought
}

// placeInTour returns how many scenes have been played, and the exchanges from the last of them on.
func placeInTour(l life) (done int, since life) {
	for at, e := range slices.Backward(l) {
		if i := slices.IndexFunc(tour, func(s scene) bool { return s.isIn(e) }); i >= 0 {
			return i + 1, l[at:]
		}
	}
	return 0, l
}

// lastThought returns the index of the mind's latest thought, or -1.
func lastThought(l life) int {
	for _, e := range slices.Backward(l) {
		if i := slices.IndexFunc(thoughts, func(t string) bool { return strings.HasPrefix(e.turn, t) }); i >= 0 {
			return i
		}
	}
	return -1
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

// result is how a block ended. It has no exit if no result came back.
type result struct{ exit, output string }

func (c *client) resultOf(e exchange) result {
	found := c.output.FindStringSubmatch(e.heard)
	if found == nil {
		return result{output: "No result came back."}
	}
	return result{exit: found[1], output: strings.TrimSpace(html.UnescapeString(found[2]))}
}

// fenced is the start of the output, to be put in a say.
func (r result) fenced() string {
	// A file's name must not be able to end the fence or the say.
	printed := strings.NewReplacer("`", "'", "<", "‹").Replace(text.Head(r.output, 500))
	return "\n```text\n" + printed + "\n```\n"
}

func (c *client) report(e *errand, ran exchange) string {
	r := c.resultOf(ran)
	if r.exit == "" {
		return fmt.Sprintf("My script tried `%s`, but no result came back. `mull log` shows why.", e.block)
	}
	lead := e.report
	if r.exit != "0" {
		lead = fmt.Sprintf("`%s` failed with exit %s", e.block, r.exit)
	}
	return lead + " (scripted words, real output):" + r.fenced()
}

func say(id, words string) string { return fmt.Sprintf(`<say re="%s">%s</say>`, id, words) }

// isIn reports whether an exchange's turn was this step. The loop puts a turn's note first.
func (s step) isIn(e exchange) bool { return strings.HasPrefix(e.turn, s.note) }

// reply writes the step as a model would. output is what the block before it printed.
func (s step) reply(output string) string {
	lines := []string{s.note}
	if s.say != "" {
		tag := `<say to="owner">`
		if s.task != "" {
			tag = fmt.Sprintf(`<say to="owner" task=%q>`, s.task)
		}
		lines = append(lines, tag+strings.ReplaceAll(s.say, theOutput, output)+"</say>")
	}
	if s.rest {
		lines = append(lines, "<rest/>")
	}
	if s.block != "" {
		lines = append(lines, "```bash", s.block, "```")
	}
	return strings.Join(lines, "\n")
}
