package preview

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
)

type command struct {
	*cli.Call
	previews           *Previews
	person, life, stop string
	team               bool
}

// Command returns `mull preview`.
func Command(call *cli.Call, previews *Previews) *cobra.Command {
	c := &command{Call: call, previews: previews}
	const short = "Make a link to a server or a folder in the sandbox"
	cmd := c.Command("preview [PORT|FOLDER]", short, cobra.MaximumNArgs(1), c.run)
	cmd.Long = short + ".\n\nIt opens in a paired browser of whoever asked. With no argument, the links are listed."
	cmd.Example = "  mull preview 8000\n  mull preview site --team --time 24h"
	cmd.Flags().StringVar(&c.person, "for", "", "the `NAME` of the one person who may open it")
	cmd.Flags().BoolVar(&c.team, "team", false, "let every member open it")
	cmd.Flags().StringVar(&c.life, "time", "", "how long it lasts, up to 7d (default 2h)")
	cmd.Flags().StringVar(&c.stop, "stop", "", "end the preview with this `ID`")
	cmd.MarkFlagsMutuallyExclusive("for", "team", "stop")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c *command) run(ctx context.Context, args []string) error {
	switch {
	case c.stop != "" && len(args) > 0:
		return cli.Usagef("--stop takes only a preview's id")
	case c.stop != "":
		return c.Did(c.previews.Stop(c.stop), "Ended.")
	case len(args) > 0:
		return c.start(ctx, args[0])
	}
	return cli.List(c.Call, c.previews.List(), "No preview is open.", "ID\tOF\tFOR\tENDS\tLINK", func(p Preview) []string {
		return []string{p.ID, p.Of, cmp.Or(p.For, "the team"), c.When(p.Ends), p.URL}
	})
}

func (c *command) start(ctx context.Context, word string) error {
	life, err := cli.Length("time", c.life)
	if err != nil {
		return err
	}
	if life > longestLife {
		return cli.Usagef("a preview lasts at most 7d")
	}
	of, err := c.target(word)
	if err != nil {
		return err
	}
	person, err := c.viewer()
	if err != nil {
		return err
	}
	p, err := c.previews.Start(ctx, of, person, cmp.Or(life, usualLife))
	if err != nil {
		return err
	}
	printErr := c.One(p, "%s", p.URL)
	c.Note("It is for %s, until %s.", cmp.Or(person, "the team"), c.When(p.Ends))
	notes, err := c.previews.obstacles(person)
	for _, note := range notes {
		c.Note("%s", note)
	}
	return errors.Join(printErr, err)
}

// target returns a port, or a folder's absolute path in the sandbox.
func (c *command) target(word string) (string, error) {
	if strings.Trim(word, "0123456789") == "" {
		number, err := strconv.ParseUint(word, 10, 16)
		if err != nil || number == 0 {
			return "", cli.Usagef("a port is a number from 1 to 65535; for a folder, write ./%s", word)
		}
		return strconv.FormatUint(number, 10), nil
	}
	if path.IsAbs(word) {
		return path.Clean(word), nil
	}
	if c.Caller.Owner || !path.IsAbs(c.Dir) { // the owner's working folder is not in the sandbox
		return path.Join(c.previews.box.Info().Desk, word), nil
	}
	return path.Join(c.Dir, word), nil
}

// viewer returns whom the link is for: by default whoever asked, or else the owner.
func (c *command) viewer() (string, error) {
	if c.team {
		return "", nil
	}
	asked, err := c.previews.jobs.Person(c.Caller)
	if err != nil {
		return "", err
	}
	return cli.Person(cmp.Or(c.person, c.previews.only, asked))
}
