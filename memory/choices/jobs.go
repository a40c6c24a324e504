package choices

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
)

// ForJob returns the role and the effort that a person has settled on for a kind of job. Either may be "".
func (c *Choices) ForJob(person, kind string) (role, effort string) {
	ctx := context.Background()
	person = cmp.Or(person, event.Owner)
	model, err := c.Settled(ctx, person, "job."+kind+".model")
	c.k.Report(err)
	effort, err = c.Settled(ctx, person, "job."+kind+".effort")
	c.k.Report(err)
	role = roleFor(c.k.Config().Models, model)
	if role == "" && model != "" {
		words := fmt.Sprintf("%s prefers the model %q for %s jobs, but no role selects it, "+
			"so I am using the usual one. Give it a [[model]] with a role of its own in config.toml.",
			person, model, kind)
		c.k.Report(c.k.Inbox.Tell(ctx, event.Owner, "no-role:"+c.now().Format(time.DateOnly), words))
	}
	return role, strings.ToLower(effort)
}

// roleFor returns a role whose first model has this name, or else the role of this name, or "".
func roleFor(models []config.Model, name string) string {
	var taken []string
	for _, m := range models {
		for _, role := range m.Roles {
			if name != "" && strings.EqualFold(m.Name, name) && !slices.Contains(taken, role) {
				return role
			}
		}
		taken = append(taken, m.Roles...)
	}
	if i := slices.IndexFunc(taken, func(role string) bool { return strings.EqualFold(role, name) }); i >= 0 {
		return taken[i]
	}
	return ""
}
