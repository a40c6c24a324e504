package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/forget"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/reload"
)

// Exporter writes a running home to archives.
type Exporter struct {
	k        *kernel.Kernel
	eraser   *forget.Eraser
	memory   *memory.Store
	reloader *reload.Reloader
	history  *history.History
}

// NewExporter returns the exporter of a shared home.
func NewExporter(
	k *kernel.Kernel, eraser *forget.Eraser, store *memory.Store, reloader *reload.Reloader, past *history.History,
) *Exporter {
	return &Exporter{k: k, eraser: eraser, memory: store, reloader: reloader, history: past}
}

// scratchPattern names the folders in which exports copy the history.
const scratchPattern = "export*.tmp"

// Part removes the copies of the history that a kill has left, since forget would not reach them.
func (x *Exporter) Part() kernel.Part {
	sweep := func(context.Context) error {
		names, err := fs.Glob(os.DirFS(string(x.k.Home)), scratchPattern)
		x.k.Report(err)
		for _, name := range append(names, staging) {
			x.k.Report(os.RemoveAll(x.k.Home.Path(name)))
		}
		return nil
	}
	return kernel.Part{Name: "export", Opened: sweep}
}

// ExportOptions say what an archive holds.
type ExportOptions struct {
	// Mind leaves out everything but the mind. Private adds the private conversations.
	Mind, Private bool
}

// Export writes the home as one archive. The agent carries on meanwhile.
func (x *Exporter) Export(ctx context.Context, to io.Writer, opts ExportOptions) (*Report, error) {
	if err := x.eraser.Finish(ctx); err != nil {
		return nil, err
	}
	manifest := Manifest{Name: x.k.Config().Name, Exported: x.k.Clock.Now().UTC(), Mind: opts.Mind}
	w, err := NewWriter(to, manifest, Copier{Secrets: x.k.Hidden(), Report: NewReport()})
	if err != nil {
		return nil, err
	}
	if opts.Mind {
		err = x.addMind(ctx, w)
	} else {
		err = x.addHome(ctx, w, opts.Private)
	}
	if err != nil {
		return nil, err
	}
	return w.Report, w.Close()
}

// addMind leaves out the memories that were replaced, since only the stream says that they were.
func (x *Exporter) addMind(ctx context.Context, w *Writer) error {
	w.Skip = func(name string) string {
		id, isMemory := memory.IDOf(strings.TrimPrefix(name, "mind/"))
		if !isMemory {
			return ""
		}
		// A file that the store does not know is copied like any other.
		why, err := x.memory.Excluded(ctx, id)
		if err == nil && (why == memory.Superseded || why == memory.Falsified) {
			return "a memory that is superseded or falsified"
		}
		return ""
	}
	return w.Folder(ctx, "mind files", x.k.Mind, "mind")
}

// addHome adds the history, mind, desk and stream, and with private those of the private conversations.
func (x *Exporter) addHome(ctx context.Context, w *Writer, private bool) error {
	if err := x.addHistory(ctx, w); err != nil {
		return err
	}
	if err := x.addConversation(ctx, w, ""); err != nil {
		return err
	}
	conversations, err := PrivateConversations(x.k.Home)
	if err != nil {
		return err
	}
	for _, c := range conversations {
		if !private {
			w.Report.Leave("private conversations", c.Path, "only on request, with --private")
			continue
		}
		if err := x.addConversation(ctx, w, c.Path); err != nil {
			return err
		}
		w.Report.Add("private conversations", 1)
	}
	return nil
}

// addHistory goes by way of a copy, since secrets cannot be seen in git's compressed objects.
// If that cannot be made, as on a full disk, the rest is still exported.
func (x *Exporter) addHistory(ctx context.Context, w *Writer) (err error) {
	dir, err := os.MkdirTemp(string(x.k.Home), scratchPattern)
	if err == nil {
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		err = x.copyHistory(ctx, w, dir)
	}
	if err != nil {
		w.Report.Note("The history of mind/ was left out: %v", err)
		return ctx.Err()
	}
	return w.Folder(ctx, "history files", files.Folder(dir), "history")
}

func (x *Exporter) copyHistory(ctx context.Context, w *Writer, dir string) error {
	damage, err := x.history.Mend(ctx)
	if err != nil {
		return err
	}
	for _, place := range damage {
		w.Report.Leave("past versions", place, "damaged")
	}
	if err := x.reloader.Record(ctx); err != nil {
		return err
	}
	return x.history.CopyTo(ctx, dir, func(_ string, content []byte) []byte { return w.Mask(content) })
}

// addConversation adds the files and then the stream under a path of the home.
// In that order, every memory comes with the event that vouches for it.
func (x *Exporter) addConversation(ctx context.Context, w *Writer, under string) error {
	for _, name := range []string{"mind", "desk"} {
		dir := path.Join(under, name)
		if err := w.Folder(ctx, name+" files", files.Folder(x.k.Home.Path(dir)), dir); err != nil {
			return err
		}
	}
	dir := path.Join(under, "stream")
	copied, err := stream.Copy(stream.Dir(x.k.Home.Path(dir)), x.k.Scrub, func(name string, content []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		w.Report.Add("stream files", 1)
		return w.file(path.Join(dir, name), content)
	})
	if copied.Erased > 0 {
		w.Report.Note("%s held a secret or had lost a file, and the archive has only the scrubbed text.",
			text.Count(copied.Erased, "event"))
	}
	for _, damage := range copied.Damage {
		w.Report.Leave("events", path.Join(under, damage.Place()), "damaged")
	}
	return err
}

// PrivateConversation is one person's private home, as it lies on disk.
type PrivateConversation struct {
	Person string
	// Path is relative to the shared home.
	Path string
}

// PrivateConversations lists those that have a stream, without opening the home.
func PrivateConversations(h home.Home) (found []PrivateConversation, err error) {
	people, err := stream.Dir(h).List("private")
	for _, person := range people {
		under := home.PrivateFolder(person)
		info, statErr := os.Lstat(h.Path(under))
		if statErr == nil && info.Mode().IsRegular() {
			continue // a stray file, such as .DS_Store
		}
		if exists(h.Path(under + "/stream")) {
			found = append(found, PrivateConversation{person, under})
		}
	}
	return found, err
}
