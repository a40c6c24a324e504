package files

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// Disk is a place in which files can be replaced. The stream's tests supply one
// that loses whatever was not synced. Names use slashes.
type Disk interface {
	// Create opens a new, empty file for writing.
	Create(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	SyncDir(dir string) error
}

// File is a new file on a Disk.
type File interface {
	io.WriteCloser
	Sync() error
}

// Replace is the one way to write a whole file, so that a crash leaves the old
// contents or the new and never a mixture. It fills temp, and renames that to name.
// It returns once the change is durable.
func Replace(disk Disk, temp, name string, write func(io.Writer) error) error {
	if err := Stage(disk, temp, write); err != nil {
		return err
	}
	return Publish(disk, temp, name)
}

// Stage is the first half of Replace, for a caller that must do something in between.
func Stage(disk Disk, temp string, write func(io.Writer) error) error {
	file, err := disk.Create(temp)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, disk.Remove(temp))
	}
	return nil
}

// Publish is the second half of Replace.
func Publish(disk Disk, temp, name string) error {
	if err := disk.Rename(temp, name); err != nil {
		return errors.Join(err, disk.Remove(temp))
	}
	return disk.SyncDir(path.Dir(name))
}

// From is the write function of a file whose contents a reader holds.
func From(content io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	}
}

// TempName returns an unused name beside name, for Replace.
func TempName(name string) string { return path.Join(path.Dir(name), ".mull-"+rand.Text()+".tmp") }

// RootDisk is a real folder as a Disk. Its new files get exactly Mode.
type RootDisk struct {
	*os.Root
	Mode fs.FileMode
}

// Create implements Disk. It fails if anything, even a link, is at name.
func (d RootDisk) Create(name string) (File, error) {
	file, err := d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.Mode)
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(d.Mode); err != nil { // the umask may have taken some bits
		return nil, errors.Join(err, file.Close(), d.Remove(name))
	}
	return file, nil
}

// SyncDir implements Disk.
func (d RootDisk) SyncDir(dir string) error {
	folder, err := d.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Write replaces name, whatever file or link was there, and makes the folders on its path.
func (f Folder) Write(name string, content io.Reader, mode fs.FileMode) error {
	return f.Do(func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		return Replace(RootDisk{root, mode}, TempName(name), name, From(content))
	})
}

// Write replaces the file at a host path. A symbolic link there is replaced, not followed.
func Write(hostPath string, data []byte, mode fs.FileMode) error {
	folder := Folder(filepath.Dir(hostPath))
	if err := folder.Write(filepath.Base(hostPath), bytes.NewReader(data), mode); err != nil {
		return fmt.Errorf("writing %s: %w", hostPath, err)
	}
	return nil
}

// Sync makes a file's contents durable, or the names in a folder.
func Sync(hostPath string) error {
	f, err := os.Open(hostPath)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
