package bridges

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

type commands struct {
	*cli.Call
	people *People
}

// PeopleCommand returns `mull people`.
func PeopleCommand(call *cli.Call, people *People) *cobra.Command {
	c := commands{call, people}
	cmd := c.Command("people", "List the owner, the members and the strangers who have written", cobra.NoArgs, c.list)
	cmd.Long = "List people. Below, WHO is a handle, or an account such as telegram:2002 or slack:U02."
	cmd.AddCommand(c.admitCommand(), c.removeCommand(), c.linkCommand(), c.zoneCommand())
	return c.WithJSON(cmd)
}

func (c commands) list(context.Context, []string) error {
	return cli.List(c.Call, c.people.List(), "", "HANDLE\tROLE\tACCOUNTS", func(p Person) []string {
		return []string{p.Handle, p.Role, strings.Join(p.Accounts, " ")}
	})
}

func (c commands) admitCommand() *cobra.Command {
	var as string
	admit := func(_ context.Context, args []string) error {
		handle, err := c.people.Admit(args[0], as)
		return c.Did(err, handle+" is a member.")
	}
	cmd := c.Command("admit WHO", "Make someone a member", cobra.ExactArgs(1), admit)
	cmd.Flags().StringVar(&as, "as", "", "the `HANDLE` that they get")
	return cmd
}

func (c commands) removeCommand() *cobra.Command {
	remove := func(_ context.Context, args []string) error {
		return c.Did(c.people.Remove(args[0]), args[0]+" is no longer heard.")
	}
	return c.Command("remove WHO", "Stop hearing someone", cobra.ExactArgs(1), remove)
}

func (c commands) linkCommand() *cobra.Command {
	link := func(_ context.Context, args []string) error {
		handle, who := args[0], args[1]
		return c.Did(c.people.Link(handle, who), who+" now speaks as "+handle+".")
	}
	cmd := c.Command("link HANDLE WHO", "Give WHO's accounts to the person with this handle", cobra.ExactArgs(2), link)
	cmd.Example = "  mull people link kim telegram:2002"
	return cmd
}

func (c commands) zoneCommand() *cobra.Command {
	set := func(_ context.Context, args []string) error {
		handle, zone := strings.ToLower(args[0]), args[1]
		if _, ok := inbox.Zone(zone); !ok {
			return cli.Usagef("%q is not a time zone; write one such as Europe/Berlin", zone)
		}
		if _, err := c.Kernel.Inbox.Address(handle); err != nil {
			return err
		}
		return c.Did(c.Kernel.Stream.Record(event.Event{
			Type: inbox.Profile, Actor: c.Caller.Actor(), Branch: inbox.Branch, Cause: c.Caller.Cause, To: handle,
			Data: event.Pack(inbox.ProfileData{Zone: zone}),
		}), "Times for "+handle+" are now read in "+zone+".")
	}
	cmd := c.Command("zone HANDLE ZONE", "Set a person's time zone, where their chat does not give it", cobra.ExactArgs(2), set)
	cmd.Example = "  mull people zone kim Asia/Seoul"
	return cli.ForAgent(cmd)
}
