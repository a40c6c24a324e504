package skills

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/matter"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

const (
	checkTimeout = 20 * time.Second
	// longestWarning is in characters.
	longestWarning = 600
)

// Needs is what a skill's front matter says that it cannot do without.
type Needs struct {
	// Programs are all needed, and of OneOf any will do.
	Programs, OneOf []string
	Variables       []string
	// Systems, if there are any, are those on which it works.
	Systems []string
	// Other is the format's own field for this, which is free text.
	Other string
}

// needsOf reads the format's compatibility, and the lists that other agents keep under metadata.
// They are only advice, so one of another shape is passed over.
func needsOf(m matter.Matter) (needs Needs) {
	var byAgent map[string]struct {
		OS       []string
		Requires struct {
			Bins, Env []string
			AnyBins   []string `yaml:"anyBins"`
		}
	}
	_ = m.Get("compatibility", &needs.Other)
	_ = m.Get("metadata", &byAgent) // the entries that do have this shape are still filled in
	for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
		said := byAgent[agent]
		needs.Programs = append(needs.Programs, said.Requires.Bins...)
		needs.OneOf = append(needs.OneOf, said.Requires.AnyBins...)
		needs.Variables = append(needs.Variables, said.Requires.Env...)
		needs.Systems = append(needs.Systems, said.OS...)
	}
	return needs
}

// Warnings says what the sandbox lacks, and what to do about it.
func (n Needs) Warnings(ctx context.Context, box sandbox.Sandbox) (warnings []string) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, text.Line(fmt.Sprintf(format, args...), longestWarning))
	}
	const install = "`mull sandbox install` adds Debian's packages"
	programs, variables, err := n.lookIn(ctx, box)
	if err != nil {
		warn("has requirements that could not be checked: %v", err)
		return warnings
	}
	if lacking := without(n.Programs, programs); len(lacking) > 0 {
		warn("needs %s, which the sandbox lacks; %s", strings.Join(lacking, ", "), install)
	}
	if len(n.OneOf) > 0 && len(without(n.OneOf, programs)) == len(n.OneOf) {
		warn("needs %s, which the sandbox lacks; %s", strings.Join(n.OneOf, " or "), install)
	}
	if lacking := without(n.Variables, variables); len(lacking) > 0 {
		warn("needs %s set. The sandbox holds no keys: add a [[service]] for it, "+
			"and have the skill call http://NAME.mull/", strings.Join(lacking, ", "))
	}
	if len(n.Systems) > 0 && !slices.Contains(n.Systems, "linux") && box.Info().Isolated {
		warn("is for %s, and the sandbox runs Linux", strings.Join(n.Systems, " or "))
	}
	if n.Other != "" {
		warn("says of its requirements: %s", n.Other)
	}
	return warnings
}

// lookIn returns those of the programs and of the variables that the sandbox has.
func (n Needs) lookIn(ctx context.Context, box sandbox.Sandbox) (programs, variables []string, err error) {
	if programs, err = passing(ctx, box, "command -v", slices.Concat(n.Programs, n.OneOf)); err != nil {
		return nil, nil, err
	}
	variables, err = passing(ctx, box, "printenv", n.Variables)
	return programs, variables, err
}

// passing returns the names for which a command succeeds in the sandbox.
func passing(ctx context.Context, box sandbox.Sandbox, command string, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var script strings.Builder
	for _, name := range names {
		fmt.Fprintf(&script, "%s -- %s >/dev/null 2>&1 && echo %[2]s\n", command, text.ShellQuote(name))
	}
	output := sandbox.NewCapture(maxText)
	result, err := box.Run(ctx, sandbox.Command{Script: script.String(), Output: output, Timeout: checkTimeout})
	if err == nil && result.TimedOut {
		err = context.DeadlineExceeded
	}
	return strings.Split(output.String(), "\n"), err
}

func without(names, present []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(present, name) })
}
