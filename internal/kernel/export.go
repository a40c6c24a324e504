package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/memory"
)

// ExportOptions say what an archive holds.
type ExportOptions struct {
	// Mind leaves out everything but the mind. Private adds the private conversations.
	Mind, Private bool
}

// Export writes the home as one archive. The agent carries on meanwhile.
func (k *Kernel) Export(ctx context.Context, to io.Writer, opts ExportOptions) (*archive.Report, error) {
	if k.Shared != nil {
		return nil, errors.New("a private conversation is exported with its home, by `mull export --private`")
	}
	k.exporting.Lock()
	defer k.exporting.Unlock()
	if err := k.Eraser.Finish(ctx); err != nil {
		return nil, err
	}
	manifest := archive.Manifest{Name: k.Config().Name, Exported: k.Clock.Now().UTC(), Mind: opts.Mind}
	w, err := archive.NewWriter(to, manifest, archive.Copier{Secrets: k.settings.Load().hidden, Report: archive.NewReport()})
	if err != nil {
		return nil, err
	}
	if opts.Mind {
		err = k.exportMind(ctx, w)
	} else if err = k.exportHistory(ctx, w); err == nil {
		err = w.Home(ctx, k.Home, k.FS, k.Scrub, opts.Private)
	}
	if err != nil {
		return nil, err
	}
	return w.Report, w.Close()
}

// exportMind leaves out the memories that were replaced, since only the stream says that they were.
func (k *Kernel) exportMind(ctx context.Context, w *archive.Writer) error {
	w.Skip = func(name string) string {
		id, isMemory := memory.IDOf(strings.TrimPrefix(name, "mind/"))
		if !isMemory {
			return ""
		}
		// A file that is no memory to recall is copied like any other.
		if why, err := k.Memory.Excluded(ctx, id); err == nil && (why == memory.Superseded || why == memory.Falsified) {
			return "a memory that is superseded or falsified"
		}
		return ""
	}
	return w.Folder(ctx, "mind files", k.Mind, "mind")
}

// exportHistory goes by way of a copy, since secrets cannot be seen in git's compressed objects.
func (k *Kernel) exportHistory(ctx context.Context, w *archive.Writer) (err error) {
	dir := k.Home.Path("export.tmp")
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := errors.Join(os.RemoveAll(dir), k.keeper.Record(ctx)); err != nil {
		return err
	}
	if err := k.History.CopyTo(ctx, dir, func(_ string, content []byte) []byte { return w.Mask(content) }); err != nil {
		return err
	}
	return w.Folder(ctx, "history files", files.Folder(dir), "history")
}

// exportDaily makes today's export if the config asks for it, and rotates the older ones.
func (k *Kernel) exportDaily(ctx context.Context) error {
	cfg := k.Config()
	if cfg.Export.Keep == 0 {
		return nil
	}
	dailies := k.dailies()
	for _, part := range archive.Parts() {
		if files.Within(dailies.Dir, k.Home.Path(part)) {
			return fmt.Errorf("%s is within what is exported; set dir in [export] to another folder", dailies.Dir)
		}
	}
	return dailies.Make(k.Clock.Now().In(cfg.Location), cfg.Export.Keep, func(to io.Writer) error {
		_, err := k.Export(ctx, to, ExportOptions{Private: cfg.Export.Private})
		return err
	})
}

func (k *Kernel) dailies() archive.Dailies {
	return archive.Dailies{Dir: filepath.Clean(cmp.Or(k.Config().Export.Dir, k.Home.Path("exports"))), Home: k.Home.ID()}
}

// archives lists the daily exports, and the earlier homes that imports have set aside.
func (k *Kernel) archives() []string {
	root := k.root()
	paths, err := root.dailies().List()
	names, unlisted := stream.Dir(root.Home).List(".")
	k.report(errors.Join(err, unlisted))
	for _, name := range names {
		if strings.HasPrefix(name, archive.Replaced) {
			paths = append(paths, root.Home.Path(name))
		}
	}
	return paths
}
