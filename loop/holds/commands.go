package holds

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/kernel"
)

// Command returns `mull hold`.
func Command(c *cli.Call, h *Holds) *cobra.Command {
	const short = "Run a command while holding a named resource; others queue for it"
	cmd := c.Command("hold NAME -- COMMAND...", short, cobra.MinimumNArgs(2),
		func(ctx context.Context, args []string) error {
			name, argv := args[0], args[1:]
			var lineage []string
			if c.Caller.Owner {
				// The owner's commands belong to no job, so nested holds cannot be detected that way.
				// Instead, the command is given a token that lists the holders that enclose it.
				token := strings.TrimSuffix(anonymous(c.Caller)+","+c.Token, ",")
				lineage = strings.Split(token, ",")
				argv = append([]string{"env", call.TokenEnv + "=" + token}, argv...)
			} else {
				lineage = h.lineageOf(c.Caller)
			}
			release, err := h.Take(ctx, name, lineage)
			if err != nil {
				return err
			}
			defer release()
			return cli.AsStatus(c.Run(ctx, argv...))
		})
	cmd.Example = "  mull hold staging -- ./deploy.sh"
	return cli.ForAgent(cmd)
}

// lineageOf names a caller in the sandbox, and then each job or block that is waiting for it to finish.
func (h *Holds) lineageOf(by kernel.Caller) (lineage []string) {
	block := by.Command
	for _, job := range h.jobs.Lineage(by.Branch) {
		lineage = append(lineage, "job "+job.ID)
		if !job.Waited {
			return lineage
		}
		block = job.Block
	}
	if block == 0 && lineage == nil {
		return []string{anonymous(by)}
	}
	// A block is named, and not the mind, since the mind may have many blocks running.
	return append(lineage, fmt.Sprintf("block %d", block))
}

// anonymous makes a unique name for a caller that is neither a job nor a block.
func anonymous(by kernel.Caller) string { return by.Actor() + " " + rand.Text()[:4] }
