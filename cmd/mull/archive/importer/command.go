package importer

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/home"
)

// Command returns `mull import`. It is local, because it replaces what a kernel would have open.
func Command(c *cli.Call, opts app.Options) *cobra.Command {
	im := Import{Tell: func(line string) { c.Note("%s", line) }}
	var gigabytes float64
	const short = "Restore an export, or move in from Headlong"
	cmd := c.Command("import PATH", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if !(gigabytes > 0 && gigabytes < 1e9) {
			return cli.Usagef("--max-gb takes a number above 0")
		}
		im.Path = args[0]
		im.MaxBytes = int64(gigabytes * 1e9)
		report, err := runLocked(ctx, c, im, opts)
		if err != nil {
			return err
		}
		return c.One(report, "%s", report.Describe("Imported"))
	})
	cmd.Long = short + ".\n\nPATH is a mull archive, or a Headlong identity's folder or archive. The home keeps its\n" +
		"config.toml, and is unchanged unless all goes well. Nothing old is sent or answered again."
	flags := cmd.Flags()
	flags.BoolVar(&im.Replace, "replace", false, "replace a mind that is in use; it is set aside in the home")
	flags.BoolVar(&im.DryRun, "dry-run", false, "only show what would come in, and what --summarise would cost")
	flags.BoolVar(&im.Summarise, "summarise", false, "pay for summaries of what Headlong had not summarised")
	flags.StringVar(&im.Identity, "identity", "", "the `NAME` of the Headlong identity, if PATH holds several")
	flags.Float64Var(&gigabytes, "max-gb", 20, "refuse an archive that unpacks to more than this")
	return c.WithJSON(cli.Local(cmd))
}

// runLocked takes both of the home's locks, and runs the import.
func runLocked(ctx context.Context, c *cli.Call, im Import, opts app.Options) (_ *archive.Report, err error) {
	dir, err := c.Home()
	if err != nil {
		return nil, err
	}
	daemon, err := cli.Lock(dir, home.Daemon)
	if errors.Is(err, home.ErrLocked) {
		return nil, errors.New("mull is running in this home, or another import is; stop it, then import")
	} else if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, daemon.Close()) }()

	var held *os.File
	err = c.WhileLocked(ctx, func() (err error) {
		held, err = cli.Lock(dir, home.Stream)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, held.Close()) }()

	opts.Opening = c.Opening(dir)
	return im.Run(ctx, opts)
}
