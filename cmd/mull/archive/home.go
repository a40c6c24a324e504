package archive

import (
	"context"
	"errors"
	"path"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// Home adds a home's mind, desk and stream, and with private those of its private conversations.
func (w *Writer) Home(ctx context.Context, h home.Home, events stream.FS, scrub func(string) string, private bool) error {
	if err := w.part(ctx, h, "", events, scrub); err != nil {
		return err
	}
	conversations, err := privates(h)
	if err != nil {
		return err
	}
	for _, under := range conversations {
		if !private {
			w.Report.Leave("private conversations", under, "only on request, with --private")
			continue
		}
		if err := w.part(ctx, h, under, stream.Dir(h.Path(under+"/stream")), scrub); err != nil {
			return err
		}
		w.Report.Add("private conversations", 1)
	}
	return nil
}

// privates returns the paths in a home of the private conversations that have a stream.
func privates(h home.Home) (paths []string, err error) {
	handles, err := stream.Dir(h).List("private")
	for _, handle := range handles {
		if under := "private/" + handle; exists(h.Path(under + "/stream")) {
			paths = append(paths, under)
		}
	}
	return paths, err
}

// part adds the files and then the stream under a path of the home. In that
// order, every memory comes with the event that vouches for it.
func (w *Writer) part(ctx context.Context, h home.Home, under string, events stream.FS, scrub func(string) string) error {
	for _, name := range []string{"mind", "desk"} {
		dir := path.Join(under, name)
		if err := w.Folder(ctx, name+" files", files.Folder(h.Path(dir)), dir); err != nil {
			return err
		}
	}
	erased, err := stream.Copy(events, scrub, func(name string, content []byte) error {
		w.Report.Add("stream files", 1)
		return errors.Join(ctx.Err(), w.file(path.Join(under, "stream", name), content))
	})
	if erased > 0 {
		w.Report.Note("%s held a secret or had lost a file, and the archive has only the scrubbed text.", text.Count(erased, "event"))
	}
	return err
}
