package pages

import (
	"errors"
	"strings"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
)

type abilitiesPage struct {
	Tools, Skills listing[tools.Entry]
	Thinkers      listing[thinkers.Status]
}

func (v *request) abilities() (any, error) {
	programs, toolsErr := tools.List(v.home.Mind)
	skills, skillsErr := v.home.Skills.List()
	v.home.Reloader.Refresh(v.ctx)
	thinking, err := v.home.Thinkers.List()
	const each = maxListed / 2 // the page has three lists
	p := abilitiesPage{
		paged(v, "tools", programs, each), paged(v, "skills", skills, each), paged(v, "thinkers", thinking, each),
	}
	return p, errors.Join(toolsErr, skillsErr, err)
}

// Purpose is a description without the line of usage that a tool's starts with.
func (screen) Purpose(name, description string) string {
	if usage, purpose, found := strings.Cut(description, ": "); found && strings.HasPrefix(usage+" ", name+" ") {
		description = purpose
	}
	return capitalised(text.Line(strings.ReplaceAll(withoutCommands(description), "`", ""), 200))
}
