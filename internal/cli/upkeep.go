package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

const writeArchive = "write-archive"

func exportFlags(cmd *cobra.Command, opts *kernel.ExportOptions) *cobra.Command {
	cmd.Flags().BoolVar(&opts.Mind, "mind", false, "only the mind: no stream, history or desk")
	cmd.Flags().BoolVar(&opts.Private, "private", false, "add people's private conversations")
	return cmd
}

// exportCommand is local, so that the file is written by the caller.
func (a *app) exportCommand() *cobra.Command {
	var opts kernel.ExportOptions
	const short = "Write the agent to one archive, with no secrets"
	cmd := a.command("export [FILE]", short, cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		write := func(to io.Writer) error {
			request := call.Request{Args: []string{writeArchive, fmt.Sprint("--mind=", opts.Mind), fmt.Sprint("--private=", opts.Private)}}
			return a.reach(ctx, call.Local(request, strings.NewReader(""), to, a.Stderr))
		}
		path := strings.Join(args, "")
		switch {
		case opts.Mind && opts.Private:
			return usagef("--mind leaves out every conversation, so it cannot go with --private")
		case path == "-" && (a.StdoutTerminal || a.json):
			return usagef("- writes the archive itself to stdout; redirect that, and leave out --json")
		case path == "-":
			return write(a.Stdout)
		}
		if info, err := os.Stat(path); path == "" || (err == nil && info.IsDir()) {
			path = filepath.Join(path, "export-"+time.Now().Format("20060102-150405")+archive.Suffix)
		} else if err == nil {
			return fmt.Errorf("%s exists already; remove it, or name another file", path)
		}
		if err := archive.Create(path, write); err != nil {
			return err
		}
		return one(a, struct {
			Path string `json:"path"`
		}{path}, "%s", path)
	})
	cmd.Long = short + ".\n\nIt works while mull runs, and prints the file's name. FILE may be a folder, or - for stdout."
	return a.withJSON(local(exportFlags(cmd, &opts)))
}

func (a *app) writeArchiveCommand() *cobra.Command {
	var opts kernel.ExportOptions
	cmd := a.command(writeArchive, "The part of export that runs in the kernel", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		report, err := a.k.Export(ctx, a.Stdout, opts)
		if err == nil {
			a.note("%s", describeMove("Exported", report))
		}
		return err
	})
	cmd.Hidden = true
	return exportFlags(cmd, &opts)
}

// importCommand is local, because it replaces what a kernel would have open.
func (a *app) importCommand() *cobra.Command {
	im := kernel.Import{Tell: func(line string) { a.note("%s", line) }}
	var gigabytes float64
	const short = "Restore an export, or move in from Headlong"
	cmd := a.command("import PATH", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if !(gigabytes > 0 && gigabytes < 1e9) {
			return usagef("--max-gb takes a number above 0")
		}
		im.Path, im.MaxBytes = args[0], int64(gigabytes*1e9)
		report, err := a.runImport(ctx, im)
		if err != nil {
			return err
		}
		return one(a, report, "%s", describeMove("Imported", report))
	})
	cmd.Long = short + ".\n\nPATH is a mull archive, or a Headlong identity's folder or archive. The home keeps its\n" +
		"config.toml, and is unchanged unless all goes well. Nothing old is sent or answered again."
	flags := cmd.Flags()
	flags.BoolVar(&im.Replace, "replace", false, "replace a mind that is in use; it is set aside in the home")
	flags.BoolVar(&im.DryRun, "dry-run", false, "only show what would come in, and what --summarise would cost")
	flags.BoolVar(&im.Summarise, "summarise", false, "pay for summaries of what Headlong had not summarised")
	flags.StringVar(&im.Identity, "identity", "", "the `NAME` of the Headlong identity, if PATH holds several")
	flags.Float64Var(&gigabytes, "max-gb", 20, "refuse an archive that unpacks to more than this")
	return a.withJSON(local(cmd))
}

func (a *app) runImport(ctx context.Context, im kernel.Import) (_ *archive.Report, err error) {
	opts := a.opts
	if opts.Home, err = a.home(); err != nil {
		return nil, err
	}
	daemon, err := lock(opts.Home, home.Daemon)
	if errors.Is(err, home.ErrLocked) {
		return nil, errors.New("mull is running in this home, or another import is; stop it, then import")
	} else if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, daemon.Close()) }()
	var held *os.File
	if err := a.await(ctx, func() (err error) { held, err = lock(opts.Home, home.Stream); return err }); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, held.Close()) }()
	opts.Progress = func(what string, done, total int64) { a.note("%s: %d of %d events", what, done, total) }
	opts.Log = func(line string) { a.note("mull: %s", line) }
	return im.Run(ctx, opts)
}

func describeMove(done string, r *archive.Report) string {
	var lines []string
	if len(r.Moved) > 0 {
		lines = append(lines, done+":")
	}
	for _, c := range r.Moved {
		lines = append(lines, fmt.Sprintf("%9d  %s", c.Count, c.What))
	}
	if len(r.LeftOut) > 0 {
		lines = append(lines, "Left out:")
	}
	for _, c := range r.LeftOut {
		lines = append(lines, fmt.Sprintf("%9d  %s: %s (first: %s)", c.Count, c.What, c.Reason, text.Line(c.First, 200)))
	}
	return strings.Join(append(lines, r.Notes...), "\n")
}

func diskLine(d kernel.Disk) string {
	size := archive.Size(d.Bytes)
	switch {
	case d.Measured.IsZero():
		return "at least " + size + "; the running daemon measures it daily"
	case d.BytesPerDay == nil:
		return size + "; its growth shows after a day"
	case *d.BytesPerDay <= 0:
		return size + ", not growing"
	}
	return fmt.Sprintf("%s, growing by %s a day", size, archive.Size(*d.BytesPerDay))
}
