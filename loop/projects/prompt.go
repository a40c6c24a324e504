package projects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
)

// section shows the two latest projects and the most neglected, or with none an invitation
// to start one. It does so only when nothing is owed, so that projects yield to people.
func (p *Projects) section(_ context.Context, s kernel.Situation) string {
	if s.Branch != event.Mind || len(s.Open) > 0 || p.tasks.Pressing() {
		return ""
	}
	mind := p.box.Info().Mind
	list, err := p.List()
	p.k.Report(err)
	var lines, barred []string
	for _, project := range list {
		if project.Ruling != "" && len(barred) < 5 {
			barred = append(barred, quote.Line(project.Name, 64))
		} else if project.stateWord() == Paused && len(lines) < 2 {
			lines = append(lines, fmt.Sprintf("Paused project %s | next: %s",
				quote.Line(project.Name, 64), quote.Line(project.Next, 120)))
		}
	}
	list = slices.DeleteFunc(list, func(project Project) bool { return !project.Active() })
	if len(list) > 3 {
		list = slices.Delete(list, 2, len(list)-1)
	}
	for _, project := range list {
		lines = append(lines, project.describe(mind, p.k.Clock.Now()))
	}
	if len(lines) == 0 && s.Idle {
		lines = append(lines, "No project is active. "+
			"If what these people are working on, or your own interests, suggest one, "+
			"start it: write "+mind+"/projects/NAME/project.md "+
			"with lines for aim:, for: (whom it helps), done: (what ends it), state: (active, paused or done) and next:. "+
			"Get something crude to them on its first day.")
	}
	if len(barred) > 0 {
		lines = append(lines, "The owner has stopped these projects, so leave them: "+strings.Join(barred, ", "))
	}
	return strings.Join(lines, "\n")
}

// describe is an active project's line in the prompt, with what it most lacks.
func (p Project) describe(mind string, now time.Time) string {
	idle := "not begun"
	if !p.Worked.IsZero() {
		idle = "last worked on " + now.Sub(p.Worked).Round(time.Minute).String() + " ago"
	}
	line := fmt.Sprintf("Project %s/projects/%s (%s): %s | next: %s", mind, quote.Line(p.Name, 64), idle,
		quote.Line(cmp.Or(p.Problem, p.Aim), 120), quote.Line(p.Next, 160))
	if p.For == "" || p.Done == "" {
		return line + " | First add for: (whom it helps) and done: (what ends it) to its project.md."
	}
	line += fmt.Sprintf(" | for: %s | done: %s", quote.Line(p.For, 40), quote.Line(p.Done, 120))
	switch {
	case p.hasDelivered():
		return line
	case !p.Began.IsZero() && now.Sub(p.Began) > 24*time.Hour:
		return line + " | Its first day is over and they have had nothing: send what there is " +
			"and note it as delivered:, or pause it."
	}
	return line + " | Get something crude to them today, and note it as delivered:."
}

// hasDelivered sees through a line such as "delivered: nothing yet".
func (p Project) hasDelivered() bool {
	return !slices.Contains([]string{"", "-", "no", "none", "not", "nothing"}, firstWord(p.Delivered))
}
