package pages

import (
	"cmp"
	"errors"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
)

type abilitiesPage struct {
	Tools, Skills listing[tools.Entry]
	Thinkers      listing[thinker]
}

type thinker struct {
	thinkers.Status
	// Runs says in words what sets it off.
	Runs string
}

func (v *request) abilities() (any, error) {
	programs, toolsErr := tools.List(v.home.Mind)
	skills, skillsErr := v.home.Skills.List()
	v.home.Reloader.Refresh(v.ctx)
	thinking, err := v.thinkers()
	const each = maxListed / 2 // the page has three lists
	p := abilitiesPage{
		Tools:    paged(v, "tools", v.withoutKeys(programs), each),
		Skills:   paged(v, "skills", v.withoutKeys(skills), each),
		Thinkers: paged(v, "thinkers", thinking, each),
	}
	return p, errors.Join(toolsErr, skillsErr, err)
}

func (v *request) withoutKeys(entries []tools.Entry) (scrubbed []tools.Entry) {
	for _, e := range entries {
		e.Description = v.home.Scrub(e.Description)
		e.Problem = v.home.Scrub(e.Problem)
		scrubbed = append(scrubbed, e)
	}
	return scrubbed
}

func (v *request) thinkers() (list []thinker, err error) {
	all, err := v.home.Thinkers.List()
	for _, s := range all {
		s.Description = v.home.Scrub(s.Description)
		s.Problem = v.home.Scrub(s.Problem)
		definition, _ := v.home.Thinkers.Library.Get(s.Name) // its error is s.Problem
		list = append(list, thinker{s, whenItRuns(definition)})
	}
	return list, err
}

// whenItRuns words a thinker's trigger. Its pattern is left to its file.
func whenItRuns(d thinkers.Definition) string {
	if d.Builtin {
		return "Built in"
	}
	var occasions []string
	if len(d.On) > 0 {
		occasions = append(occasions, onEvents(d))
	}
	if d.Every > 0 {
		occasions = append(occasions, text.Every(d.Every))
	}
	if len(occasions) == 0 {
		return ""
	}
	return "Runs " + strings.Join(occasions, ", and ")
}

func onEvents(d thinkers.Definition) string {
	const mostNamed = 3
	names := map[string]string{
		event.Message: "messages", event.Say: "replies", event.Pass: "messages left unanswered",
		event.Notice: "notices", event.Thought: "thoughts", event.Command: "commands",
		event.Output: "results of commands", event.Observation: "news", event.Error: "errors",
	}
	var kinds []string
	for _, kind := range d.On {
		kinds = append(kinds, cmp.Or(names[kind], kind))
	}
	if len(kinds) > mostNamed {
		kinds = []string{"many kinds of event"}
	}
	if d.Match != nil {
		return "on " + text.And(kinds) + " with certain words"
	}
	return "on " + text.And(kinds)
}

// Purpose is a description without the line of usage that a tool's starts with.
func (screen) Purpose(name, description string) string {
	if usage, purpose, found := strings.Cut(description, ": "); found && strings.HasPrefix(usage+" ", name+" ") {
		description = purpose
	}
	return capitalised(text.Line(strings.ReplaceAll(withoutCommands(description), "`", ""), 200))
}
