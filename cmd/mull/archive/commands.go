package archive

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/call"
)

// writeArchive is the hidden command that runs where the home is open, and writes the archive to its stdout.
const writeArchive = "write-archive"

type commands struct {
	*cli.Call
	exporter *Exporter
}

// Commands returns `mull export`, and its hidden half.
func Commands(invocation *cli.Call, exporter *Exporter) []*cobra.Command {
	c := commands{invocation, exporter}
	return []*cobra.Command{c.exportCommand(), c.writeArchiveCommand()}
}

// exportCommand is local, so that the file is written by the caller.
func (c commands) exportCommand() *cobra.Command {
	var opts ExportOptions
	const short = "Write the agent to one archive, with no secrets"
	cmd := c.Command("export [FILE]", short, cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		return c.export(ctx, strings.Join(args, ""), opts)
	})
	cmd.Long = short + ".\n\nIt works while mull runs, and prints the file's name. " +
		"FILE may be a folder, or - for stdout."
	return c.WithJSON(cli.Local(exportFlags(cmd, &opts)))
}

func (c commands) export(ctx context.Context, path string, opts ExportOptions) error {
	write := func(to io.Writer) error {
		args := []string{writeArchive, fmt.Sprint("--mind=", opts.Mind), fmt.Sprint("--private=", opts.Private)}
		return c.Forward(ctx, call.Local(call.Request{Args: args}, strings.NewReader(""), to, c.Stderr))
	}
	switch {
	case opts.Mind && opts.Private:
		return cli.Usagef("--mind leaves out every conversation, so it cannot go with --private")
	case path == "-" && (c.StdoutTerminal || c.JSON):
		return cli.Usagef("- writes the archive itself to stdout; redirect that, and leave out --json")
	case path == "-":
		return write(c.Stdout)
	}
	if info, err := os.Stat(path); path == "" || (err == nil && info.IsDir()) {
		path = filepath.Join(path, "export-"+time.Now().Format("20060102-150405")+Suffix)
	} else if err == nil {
		return fmt.Errorf("%s exists already; remove it, or name another file", path)
	}
	if err := Create(path, write); err != nil {
		return err
	}
	return c.One(struct {
		Path string `json:"path"`
	}{path}, "%s", path)
}

func (c commands) writeArchiveCommand() *cobra.Command {
	var opts ExportOptions
	const short = "The part of export that runs in the kernel"
	cmd := c.Command(writeArchive, short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		report, err := c.exporter.Export(ctx, c.Stdout, opts)
		if err == nil {
			c.Note("%s", report.Describe("Exported"))
		}
		return err
	})
	cmd.Hidden = true
	return exportFlags(cmd, &opts)
}

func exportFlags(cmd *cobra.Command, opts *ExportOptions) *cobra.Command {
	cmd.Flags().BoolVar(&opts.Mind, "mind", false, "only the mind: no stream, history or desk")
	cmd.Flags().BoolVar(&opts.Private, "private", false, "add people's private conversations")
	return cmd
}
