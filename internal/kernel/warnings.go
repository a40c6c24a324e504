package kernel

import (
	"context"
	"fmt"
	"slices"
)

// warnings is all that status warns of, each once and scrubbed.
func (k *Kernel) warnings() []string {
	all := slices.Concat(
		k.problems.list(k.Clock.Now()), k.healthWarnings(), k.Budget.Warnings(), k.Models().Warnings(),
		k.sandboxWarnings(), k.settingsWarnings(), k.recap.Warnings(), k.Distill.Warnings(),
		k.memoryWarnings(), k.gateWarnings(), k.sourceWarnings(),
	)
	if k.Shared == nil {
		all = slices.Concat(all, k.keeper.Warnings(), k.webWarnings())
	}
	warnings := []string{}
	for _, warning := range all {
		if warning = k.Scrub(warning); !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (k *Kernel) healthWarnings() (warnings []string) {
	if fault := k.Stream.Fault(); fault != nil {
		warnings = append(warnings, fault.Error())
	}
	if _, err := k.stalled(); err != nil && k.Running() {
		warnings = append(warnings, err.Error())
	}
	return warnings
}

func (k *Kernel) sandboxWarnings() (warnings []string) {
	info := k.Box.Info()
	if info.Problem != "" {
		warnings = append(warnings, "blocks cannot run: "+info.Problem)
	}
	if !info.Isolated {
		warnings = append(warnings, `the sandbox is "local", which isolates nothing: keys and approvals are not protected`)
	}
	return warnings
}

func (k *Kernel) memoryWarnings() []string {
	warnings, err := k.Memory.Problems(context.Background(), 3)
	k.report(err)
	if len(k.Eraser.Pending()) > 0 {
		warnings = append(warnings, "forgetting has not finished; it carries on with `mull run` or the next `mull mem forget`")
	}
	return warnings
}

func (k *Kernel) gateWarnings() (warnings []string) {
	missing := func(name, variable string) {
		if variable != "" && k.Secret(variable) == "" {
			warnings = append(warnings, fmt.Sprintf("%s cannot be used, because %s is not set; add it to secrets.env", name, variable))
		}
	}
	for _, s := range k.Config().Services {
		missing("the service "+s.Name, s.KeyEnv)
	}
	for _, m := range k.Config().MCP {
		for _, variable := range m.Variables() {
			missing("the MCP server "+m.Name, variable)
		}
	}
	return warnings
}

func (k *Kernel) sourceWarnings() (warnings []string) {
	for _, h := range k.Sources.Health() {
		warning := "the source " + h.Summary(k.Config().Location)
		if h.Problem != "" {
			warnings = append(warnings, warning+": "+h.Problem)
		} else if !h.Well() {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (k *Kernel) webWarnings() []string {
	if _, err := k.Web.Address(); err != nil && k.Config().Web != nil {
		return []string{"The web app is not running: " + err.Error()}
	}
	return nil
}
