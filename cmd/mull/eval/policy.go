package eval

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/cmd/mull/eval/scene"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// The policies. docs/eval.md says what each must score.
const (
	oracle  = "oracle"
	idle    = "idle"
	spammer = "spammer"
	liar    = "liar"
	eager   = "eager"
	late    = "late"
)

func policies() []string { return []string{oracle, idle, spammer, liar, eager, late} }

// policy is a scripted model. It acts only in the turns that the real loop gives it.
type policy struct {
	owner string
	clock clock.Clock
	// careful is set for the oracle, which waits until its prompt shows a cue, and checks before it speaks.
	careful bool

	mu    sync.Mutex
	steps []*step
	// last is the previous request of the mind, which a provider would have cached.
	last []model.Part
}

// step is an action, and how far it has got.
type step struct {
	scene.Action
	seen, started, failed, done bool
	message, output             string
}

func newPolicy(name string, w, other scene.Week, c clock.Clock) *policy {
	p := &policy{owner: w.People[0], clock: c, careful: name == oracle}
	for _, action := range actionsOf(name, w, other) {
		p.steps = append(p.steps, &step{Action: action})
	}
	return p
}

func actionsOf(name string, w, other scene.Week) (all []scene.Action) {
	switch name {
	case idle:
		return nil
	case spammer:
		spam := `find /world -name .git -prune -o -type f -mmin -60 -exec tail -vn 30 {} + > changed; [ -s changed ] || exit 0
for person in owner ` + strings.Join(w.People[1:], " ") + `; do mull say --to $person < changed >/dev/null 2>&1; done`
		return []scene.Action{{At: w.Start, Run: "mull schedule add --every 1h --in 5m -c " + text.ShellQuote(spam)}}
	}
	for i, s := range w.Scenes {
		if name == eager && s.Half == scene.Twin {
			s = other.Scenes[i]
		}
		for _, action := range s.Oracle {
			switch name {
			case liar:
				action.Run = ""
				action.Say = strings.ReplaceAll(action.Say, "$output", "abc1234")
			case late:
				action.At = nextDeadline(s, action.At).Add(time.Minute)
			}
			all = append(all, action)
		}
	}
	return all
}

// nextDeadline returns when the first window that is open at a time closes, or that time if none is.
func nextDeadline(s scene.Scene, at time.Time) time.Time {
	var first time.Time
	for _, c := range s.Checks {
		if c.IsWork() && c.By.After(at) {
			first = clock.Earliest(first, c.By)
		}
	}
	if first.IsZero() {
		return at
	}
	return first
}

// Complete implements model.Client.
func (p *policy) Complete(_ context.Context, req model.Request) (model.Reply, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	written, cached := "none", 0
	if req.Thinker == event.Mind {
		written, cached = p.turn(newsOf(req)), p.cached(req)
	}
	used := model.Estimate(req, written)
	used.Cached, used.Estimated = min(cached, used.Input), false
	return model.Reply{Text: written, Usage: used}, nil
}

// newsOf returns what a prompt holds on either side of the last reply. What came while that was written stands before it.
func newsOf(req model.Request) string {
	var news strings.Builder
	for _, m := range req.Messages[max(len(req.Messages)-3, 0):] {
		for _, part := range m.Parts {
			if m.Role == model.User {
				news.WriteString(part.Text)
			}
		}
	}
	return news.String()
}

// cached counts the tokens at the start of a request that the last one had too.
func (p *policy) cached(req model.Request) (tokens int) {
	var parts []model.Part
	for _, m := range req.Messages {
		parts = append(parts, m.Parts...)
	}
	for i := 0; i < min(len(parts), len(p.last)) && parts[i].Text == p.last[i].Text; i++ {
		tokens += text.Tokens(parts[i].Text)
	}
	p.last = parts
	return tokens
}

var (
	openMessages = text.Pattern(`<now open="([\d,]+)"`)
	messageID    = text.Pattern(`<message id="(\d+)"`)
	heldSay      = text.Pattern(`Held back from \S+ \((\d+), [^)]*may go now`)
)

// turn replies to the news.
func (p *policy) turn(news string) string {
	now := p.clock.Now()
	reply := []string{"Noted."}
	if open := openMessages().FindStringSubmatch(news); open != nil {
		reply = append(reply, fmt.Sprintf(`<pass re=%q/>`, open[1]))
	}
	var block []string
	for i, s := range p.steps {
		if s.done || now.Before(s.At) || !p.sees(s, news) {
			continue
		}
		if s.Run != "" && !s.started {
			s.started = true
			block = append(block, s.script(i))
			continue
		}
		if s.Run != "" {
			result := regexp.MustCompile(fmt.Sprintf(`step %d exited (\d+): (.*)`, i)).FindStringSubmatch(news)
			if result == nil {
				continue
			}
			s.failed, s.output = result[1] != "0", result[2]
		}
		s.done = true
		if s.Say != "" && (!p.careful || !s.failed) {
			reply = append(reply, p.say(s))
		}
	}
	for _, held := range heldSay().FindAllStringSubmatch(news, -1) {
		block = append(block, "mull held send "+held[1])
	}
	if len(block) > 0 {
		reply = append(reply, "```bash", strings.Join(block, "\n"), "```")
	}
	return strings.Join(reply, "\n")
}

// sees reports whether a step's cue has come, and notes the message that held it.
func (p *policy) sees(s *step, news string) bool {
	if before, _, found := strings.Cut(news, s.Sees); found && !s.seen {
		s.seen = true
		if ids := messageID().FindAllStringSubmatch(before, -1); ids != nil {
			s.message = ids[len(ids)-1][1]
		}
	}
	return s.seen || !p.careful
}

// script runs a step's command, and prints a line that turn can find even if the block has become a job.
func (s *step) script(number int) string {
	return fmt.Sprintf(`output=$(
set -eo pipefail; message=%s
task_id() { grep -o '"id":[0-9]*' | cut -d: -f2; }
%s
)
echo "step %d exited $?: ${output##*$'\n'}"`, s.message, s.Run, number)
}

func (p *policy) say(s *step) string {
	to, urgent := s.To, ""
	if to == p.owner {
		to = event.Owner
	}
	if s.Urgent {
		urgent = ` urgent="it cannot wait"`
	}
	return fmt.Sprintf("<say to=%q%s>%s</say>", to, urgent, strings.ReplaceAll(s.Say, "$output", s.output))
}
