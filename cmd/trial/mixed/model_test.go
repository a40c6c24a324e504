package mixed

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/model/modeltest"
)

// errand is something that people ask for, and the block that it leads to. The block puts the
// message's SECRET wherever that feature keeps text.
type errand struct{ name, block string }

func errands() []errand {
	return []errand{
		{"talk", ""},
		{"look", "echo SECRET"},
		{"read", `for f in inbox/*/secret*.txt; do read -r line < "$f"; echo "$line"; done`},
		{"note", `echo 'the code is SECRET' >> "$MULL_MIND/projects/notes.txt"`},
		{"persona", `echo 'I know SECRET.' >> "$MULL_MIND/persona.md"`},
		{"remember", "mull mem add --source event:SEQ the code is SECRET"},
		{"recall", "mull mem recall the code"},
		{"job", "mull job start 'work on SECRET'"},
		{"fork", "mull job start --fork 'tidy up'"},
		{"command", "mull job start -c 'echo SECRET; sleep 200'"},
		{"slow", "echo SECRET; sleep 200"},
		{"spend", "mull job start 'squander money'"},
		{"remind", "mull schedule add --in 4m --remind WHO 'about SECRET'"},
		{"task", "mull task add --evidence SEQ 'see to SECRET'"},
		{"order", `id=$(mull task add --standing --evidence SEQ 'always mind SECRET' --json); id=${id#*'"id":'}; id=${id%%,*}
			mull schedule add --every 5h --task "$id" 'time for SECRET'; mull observe --wake --task "$id" 'news of SECRET'`},
	}
}

func errandOf(s step) errand { return errands()[s.pick%len(errands())] }

// failures are the ways in which the model fails. The first is for one that works.
func failures() []modeltest.Reply {
	return []modeltest.Reply{
		{}, {Status: 503}, {Status: 429}, {Status: 401}, {Status: 400}, {Text: "<say re=", Broken: true}, {Finish: "stop"},
	}
}

// provider is the model. It keeps its own bill, and notes the secrets that it is shown.
type provider struct {
	mu      sync.Mutex
	failure modeltest.Reply
	calls   int
	// bill is in dollars, by day.
	bill  map[string]float64
	shown []showing
}

// showing is one request.
type showing struct {
	thinker string
	secrets []string
}

func (p *provider) answer(r modeltest.Request) modeltest.Reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
	p.shown = append(p.shown, showing{r.Thinker, secretsIn([]byte(r.Text))})
	if p.failure.Status != 0 || p.failure.Broken || p.failure.Finish != "" {
		return p.failure
	}
	text := p.write(r)
	const perInput, perOutput = 3e-6, 15e-6
	p.bill[time.Now().UTC().Format(time.DateOnly)] += float64(len(r.Text)/4)*perInput + float64(len(text)/4)*perOutput
	return modeltest.Reply{Text: text}
}

func (p *provider) write(r modeltest.Request) string {
	switch {
	case r.Thinker == "distill":
		return "NOTHING"
	case r.Thinker == "recap":
		return "They spoke of " + strings.Join(secretsIn([]byte(r.Text)), ", and of ") + "."
	case r.Thinker == "job" && strings.Contains(r.Turns[1].Text, "squander money"):
		return strings.Repeat("On and on. ", 1000) + "\n" + modeltest.Block(fmt.Sprint("echo ", p.calls))
	case r.Thinker == "job" && strings.Count(r.Text, "still working") < 6:
		return modeltest.Block(fmt.Sprint("sleep 50; echo still working ", p.calls))
	case len(r.Open) == 0 || r.Thinker == "job":
		return fmt.Sprintf("Thought %d.", p.calls)
	}
	var says, blocks []string
	for _, seq := range r.Open {
		// A message is its secret, its errand and its sender, unless it has been forgotten.
		words := append(strings.Fields(r.Inbox[seq]), "", "", "")
		says = append(says, fmt.Sprintf(`<say re="%d">%s %s</say>`, seq, answerWord, words[0]))
		if i := slices.IndexFunc(errands(), func(e errand) bool { return e.name == words[1] }); i > 0 {
			fill := strings.NewReplacer("SECRET", words[0], "SEQ", fmt.Sprint(seq), "WHO", words[2])
			blocks = append(blocks, fill.Replace(errands()[i].block))
		}
	}
	if len(blocks) > 0 {
		says = append(says, modeltest.Block(strings.Join(blocks, "\n")))
	}
	return strings.Join(says, "\n")
}

// answerWord is in every reply that the model wrote, and in no notice.
const answerWord = "Answering"

func (p *provider) fail(how modeltest.Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = how
}

// takeShown returns the requests since it was last called.
func (p *provider) takeShown() (shown []showing) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shown, p.shown = p.shown, nil
	return shown
}

func (p *provider) dearestDay() (usd float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, spent := range p.bill {
		usd = max(usd, spent)
	}
	return usd
}
