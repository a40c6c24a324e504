package control

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

func (c commands) approvalsCommand() *cobra.Command {
	pending := c.Command("approvals", "List what waits for your approval", cobra.NoArgs,
		func(context.Context, []string) error {
			approvals, err := c.Kernel.Decisions.Approvals()
			if err != nil {
				return err
			}
			if len(approvals) == 0 && !c.JSON {
				c.Note("Nothing waits for your approval.")
			}
			for _, d := range approvals {
				indented := strings.ReplaceAll(d.Text, "\n", "\n    ")
				err := c.One(d, "%d  %s, expires %s\n    %s\n", d.ID, d.Kind, c.When(d.Expires), indented)
				if err != nil {
					return err
				}
			}
			return nil
		})
	return c.WithJSON(pending)
}

func (c commands) approveCommand() *cobra.Command {
	return c.decideCommand("approve ID", "Approve something that waits", decision.Approve, "Approved.")
}

func (c commands) denyCommand() *cobra.Command {
	return c.decideCommand("deny ID", "Deny something that waits", decision.Deny, "Denied.")
}

func (c commands) decideCommand(use, short string, choice int, done string) *cobra.Command {
	var reason string
	cmd := c.Command(use, short, cobra.ExactArgs(1), func(_ context.Context, args []string) error {
		id, err := cli.ParseID(args[0])
		if err != nil {
			return err
		}
		_, err = c.Kernel.Decisions.DecideApproval(id, event.Owner, choice, reason)
		return c.Did(err, done)
	})
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the agent to read")
	return cmd
}

func (c chat) approve(_ context.Context, m inbox.Incoming, args string) (string, error) {
	return c.approval(m.From, args, decision.Approve)
}

func (c chat) deny(_ context.Context, m inbox.Incoming, args string) (string, error) {
	return c.approval(m.From, args, decision.Deny)
}

func (c chat) approval(by, args string, choice int) (string, error) {
	id, reason := leadingNumber(args)
	if id == 0 {
		return "", errors.New("add the number that came with the question, such as 42")
	}
	return settled(c.k.Decisions.DecideApproval(id, by, choice, reason))
}

func (c chat) answer(_ context.Context, m inbox.Incoming, args string) (string, error) {
	id, rest := leadingNumber(args)
	option, reason := leadingNumber(rest)
	if id == 0 || option == 0 {
		return "", errors.New("add the question's number and then the option's, such as 42 1")
	}
	return settled(c.k.Decisions.Decide(id, m.From, int(option-1), reason))
}

// leadingNumber splits "42 the rest". The number is 0 if there is none.
func leadingNumber(args string) (n int64, rest string) {
	words := strings.Fields(args)
	if len(words) == 0 {
		return 0, ""
	}
	n, err := strconv.ParseInt(strings.TrimPrefix(words[0], "#"), 10, 64)
	if err != nil || n < 1 {
		return 0, ""
	}
	return n, strings.Join(words[1:], " ")
}

func settled(o decision.Outcome, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case len(o.Options) > 0:
		return fmt.Sprintf("Thanks. You chose %q.", text.Line(o.Options[o.Choice], 100)), nil
	case o.Choice == decision.Approve:
		return "Approved.", nil
	}
	return "Denied.", nil
}
