package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

// VersionCommand returns `mull version`.
func VersionCommand(c *cli.Call) *cobra.Command {
	cmd := c.Command("version", "Print this build's version", cobra.NoArgs, func(context.Context, []string) error {
		v := kernel.Version()
		return c.One(v, "mull %s (%s, %s, stream format %d)", v.Version, v.Go, v.Platform, v.Format)
	})
	return c.WithJSON(cli.Local(cmd))
}

// longestFolderName bounds the name of the folder that `mull self` makes.
const longestFolderName = 100

// SelfCommand returns `mull self`.
func SelfCommand(c *cli.Call, box sandbox.Sandbox) *cobra.Command {
	const short = "Unpack the source of this build onto the desk"
	cmd := c.Command("self [FOLDER]", short, cobra.MaximumNArgs(1), func(_ context.Context, args []string) error {
		name := "mull-source"
		if len(args) > 0 {
			name = args[0]
		}
		if name != text.Line(name, longestFolderName) || strings.Contains(name, "/") || strings.Trim(name, ".") == "" {
			return cli.Usagef("give a plain name for the folder, which is made on the desk")
		}
		if err := unpackSource(c.Kernel.Desk, name); err != nil {
			return err
		}
		desk := box.Info().Desk
		if c.Caller.Owner {
			desk = string(c.Kernel.Desk)
		}
		return c.Printf("%s", path.Join(desk, name))
	})
	cmd.Long = cmd.Short + ", and print where.\n\nIt is a copy: editing it does not change the running kernel. " +
		"To propose a fix, test it there, and send the owner a patch."
	cmd.Example = "  mull self; mull self fixed    # edit fixed/, and run go test there\n" +
		"  diff -ru mull-source fixed > fix.patch\n  mull say --to owner --file fix.patch \"A fix for …\""
	return cli.ForAgent(cmd)
}

// unpackSource writes this build's source into a new folder on the desk.
func unpackSource(desk files.Folder, name string) error {
	err := desk.Do(func(root *os.Root) error { return mull.Unpack(root, name) })
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is on the desk already, and may hold edits; remove it, or name another folder", name)
	}
	return err
}
