package worker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/sandbox"
)

// The bounds on one copy, in either direction. Its size is the worker's copy_mb.
const (
	copyTimeout = 30 * time.Minute
	maxFiles    = 100_000
)

// allowance is what is left of a copy's bounds.
type allowance struct {
	megabytes int64
	bytes     int64
	files     int
}

// take counts one more file, and refuses it if it passes a bound.
func (a *allowance) take(size int64) error {
	if a.files++; a.files > maxFiles {
		return fmt.Errorf("there are over %d files; pack them into one", maxFiles)
	}
	if size > a.megabytes<<20-a.bytes {
		return fmt.Errorf("the files are over the limit of %d MB, which is the worker's copy_mb", a.megabytes)
	}
	a.bytes += size
	return nil
}

// DeskPaths checks that each path is on the desk, and returns them relative to it.
// A path may also begin with the desk's own, on the host or as blocks see it.
func (p *Pool) DeskPaths(paths []string, desk string) (relative []string, err error) {
	for _, given := range paths {
		name := path.Clean(given)
		for _, root := range []string{desk, string(p.k.Desk)} {
			if rest, err := filepath.Rel(root, name); err == nil && files.Within(name, root) {
				name = rest
			}
		}
		if given == "" || !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%q is not on the desk; copy it there first", given)
		}
		err := p.k.Desk.Do(func(root *os.Root) error {
			_, err := root.Stat(name)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s cannot be sent (%w); give its path from the top of the desk", given, err)
		}
		relative = append(relative, name)
	}
	return relative, nil
}

// furnish gives a new guest the mind's tools and skills, the job's files, and an empty out/.
// The persona and the memories stay at home.
func (l *Lease) furnish(ctx context.Context, with []string) error {
	mind := l.pool.k.Mind
	var abilities []string
	for _, name := range []string{"tools", "skills"} {
		if mind.Has(name) {
			abilities = append(abilities, name)
		}
	}
	if err := l.send(ctx, mind, abilities, `mkdir out && cd "$MULL_MIND"`); err != nil {
		return err
	}
	return l.Send(ctx, with...)
}

// Send copies paths from the home's desk to the same places on the job's.
func (l *Lease) Send(ctx context.Context, paths ...string) error {
	if len(paths) == 0 {
		return nil
	}
	return l.send(ctx, l.pool.k.Desk, paths, `cd "$MULL_DESK"`)
}

// send unpacks part of a folder wherever the script enter leads.
func (l *Lease) send(ctx context.Context, from files.Folder, names []string, enter string) error {
	r, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := from.Do(func(root *os.Root) error {
			p := packer{root, tar.NewWriter(w), allowance{megabytes: l.worker.CopyMB}}
			return p.pack(names)
		})
		packed <- errors.Join(err, w.CloseWithError(err))
	}()
	err := l.run(ctx, sandbox.Command{Script: enter + " && tar -xf -", Stdin: r})
	err = errors.Join(err, r.Close())
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		err = packErr
	}
	if err != nil {
		return fmt.Errorf("copying files to worker %s: %w", l.worker.Name, err)
	}
	return nil
}

// A packer writes an archive of files under a root, out of which no link can lead it.
type packer struct {
	root    *os.Root
	archive *tar.Writer
	allowance
}

func (p *packer) pack(names []string) error {
	for _, name := range names {
		// A link that was asked for by name stands for its target. Those inside a folder go as links.
		info, err := p.root.Stat(name)
		if err == nil {
			err = p.add(name, info)
		}
		if err != nil {
			return err
		}
	}
	return p.archive.Close()
}

func (p *packer) add(name string, info fs.FileInfo) error {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	switch {
	case info.IsDir():
		return p.addFolder(header)
	case info.Mode().IsRegular():
		return p.addFile(header)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := p.root.Readlink(name)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return p.writeHeader(header)
	}
	return nil // a socket or a pipe has no content to copy
}

func (p *packer) writeHeader(header *tar.Header) error {
	if err := p.take(header.Size); err != nil {
		return err
	}
	return p.archive.WriteHeader(header)
}

func (p *packer) addFolder(header *tar.Header) error {
	header.Typeflag = tar.TypeDir
	// The desk itself may belong to another user, and tar would fail to set its mode.
	if header.Name != "." {
		if err := p.writeHeader(header); err != nil {
			return err
		}
	}
	entries, err := files.EntriesIn(p.root, header.Name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(header.Name, entry.Name())
		info, err := p.root.Lstat(name)
		if err == nil {
			err = p.add(name, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) addFile(header *tar.Header) error {
	file, info, err := files.OpenIn(p.root, header.Name)
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err = p.writeHeader(header); err == nil {
		_, err = io.CopyN(p.archive, file, header.Size)
	}
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s shrank while it was being copied", header.Name)
	}
	return errors.Join(err, file.Close())
}
