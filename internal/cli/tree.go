package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

// The annotations that mark a command.
const (
	// AgentMark is set on a command that is open to the agent.
	AgentMark = "agent"
	localMark = "local"
)

// Group is the commands under one heading of the help.
type Group struct {
	Title    string
	Commands []*cobra.Command
}

// Body is what a command does.
type Body func(ctx context.Context, args []string) error

// Command makes a command that runs where the home is open, for the owner only.
func (c *Call) Command(use, short string, args cobra.PositionalArgs, run Body) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: args, Annotations: map[string]string{},
		RunE: func(cmd *cobra.Command, args []string) error {
			c.parsed = true
			isLocal := cmd.Annotations[localMark] != ""
			switch {
			case isLocal && c.Kernel != nil:
				return errors.New("this command cannot be run through another process")
			case !isLocal && c.Kernel == nil:
				return c.Forward(cmd.Context(), c.Call)
			}
			return run(cmd.Context(), args)
		},
	}
}

// ForAgent opens a command to the agent. Use it only for one that reads or
// changes nothing but the agent's own things.
func ForAgent(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations[AgentMark] = "yes"
	return cmd
}

// Local makes a command run in the process that was started, with no home open.
// It can run other commands through Invoke.
func Local(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations[localMark] = "yes"
	return cmd
}

// WithJSON gives a command the --json flag.
func (c *Call) WithJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&c.JSON, "json", false, "print JSON: one object, or one a line for a list")
	return cmd
}

// Parent makes a command that only holds others.
func Parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}

// Tree returns the root command, with what this caller may use of the groups.
func (c *Call) Tree(groups []Group) *cobra.Command {
	root := &cobra.Command{
		Use: "mull", Short: "An agent that never stops thinking", SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().StringVar(&c.HomeFlag, "home", "", "the agent's home (default $MULL_HOME, or ~/.mull)")
	if !c.Caller.Owner {
		root.CompletionOptions.DisableDefaultCmd = true
		root.PersistentFlags().Lookup("home").Hidden = true
	}
	for _, group := range groups {
		c.addGroup(root, group)
	}
	return root
}

func (c *Call) addGroup(root *cobra.Command, group Group) {
	if !c.Caller.Owner {
		for _, cmd := range group.Commands {
			c.restrict(cmd)
		}
	}
	if slices.ContainsFunc(group.Commands, func(cmd *cobra.Command) bool { return !cmd.Hidden }) {
		root.AddGroup(&cobra.Group{ID: group.Title, Title: group.Title + ":"})
		for _, cmd := range group.Commands {
			cmd.GroupID = group.Title
		}
	}
	root.AddCommand(group.Commands...)
}

// restrict makes the owner's commands refuse the agent, and hides them. It reports
// whether cmd, or any command below it, is open to the agent.
func (c *Call) restrict(cmd *cobra.Command) (open bool) {
	for _, child := range cmd.Commands() {
		if c.restrict(child) {
			open = true
		}
	}
	onlyHoldsOthers := cmd.Annotations == nil
	if cmd.Annotations[AgentMark] != "" || (open && onlyHoldsOthers) {
		return true
	}
	cmd.Hidden = !open
	cmd.DisableFlagParsing = true
	cmd.Args = cobra.ArbitraryArgs
	cmd.ResetFlags()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c.parsed = true
		refusal := fmt.Errorf("`%s` is the owner's command; ask them. `mull help` lists yours", cmd.CommandPath())
		return errors.Join(refusal, c.Kernel.Refuse(cmd.Context(), c.Caller, "command", refusal.Error()))
	}
	return open
}
