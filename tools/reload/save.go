package reload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/tools/history"
)

// MaxSaved is the largest file that Save writes, since the history records none that is larger.
const MaxSaved = 1 << 20

// ErrChanged refuses a save that would overwrite something that its author has not seen.
var ErrChanged = errors.New("the file has changed in the meantime")

// Version names a file's contents, for Save. A file that does not exist has the version "".
func Version(content []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(content)) }

// Save writes one file of the mind as a change of the owner's, if it still has this version.
// It refuses what the history would not record, so that every save can be undone.
// A file keeps its mode, and a new one that starts with #! can be run.
func (r *Reloader) Save(ctx context.Context, name, version string, content []byte) error {
	switch {
	case !fs.ValidPath(name) || name == ".":
		return fmt.Errorf("%q cannot be a file's name; write one such as notes.md", name)
	case len(content) > MaxSaved:
		return fmt.Errorf("the text is over the limit of %d MiB; split it into several files", MaxSaved>>20)
	case r.k.Scrub(string(content)) != string(content):
		return errors.New("the text holds one of your keys, which the agent must never see; take it out")
	}
	c, err := r.edit(ctx, func() (history.Change, error) {
		if err := r.history.WouldRecord(name, len(content)); err != nil {
			return history.Change{}, err
		}
		mode, err := r.modeFor(name, version, content)
		if err != nil {
			return history.Change{}, err
		}
		if err := r.k.Mind.Write(name, bytes.NewReader(content), mode); err != nil {
			return history.Change{}, err
		}
		return r.history.Record(stampOf(kernel.TheOwner()), name)
	})
	if err != nil || c.ID == "" {
		return err
	}
	words := fmt.Sprintf("The owner edited %s. `mull diff %s` shows how.", c.Files(), c.ID)
	return r.k.Stream.Record(event.Event{Type: event.Observation, Origin: origin, Text: words})
}

// modeFor returns the mode with which to write a file, or why it must not be written.
func (r *Reloader) modeFor(name, version string, content []byte) (mode fs.FileMode, err error) {
	err = r.k.Mind.Do(func(root *os.Root) error {
		info, err := root.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && version != "":
			return ErrChanged
		case errors.Is(err, fs.ErrNotExist):
			mode = 0o644
			if bytes.HasPrefix(content, []byte("#!")) {
				mode = 0o755
			}
			return nil
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is a folder or a link, and not a file", name)
		}
		mode = info.Mode().Perm()
		now, err := files.ReadIn(root, name, MaxSaved)
		// A form that is sent twice finds its own text there, and overwrites nothing.
		if err == nil && Version(now) != version && !bytes.Equal(now, content) {
			return ErrChanged
		}
		return err
	})
	return mode, err
}
