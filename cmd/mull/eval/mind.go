package eval

import (
	"fmt"
	"io/fs"
	"os"
)

// maxMind bounds the files of --mind, which are held in memory, in bytes.
const maxMind = 256 << 20

// mindFile is a file of --mind. Each is read once, so that an edit during a run does not reach its later weeks.
type mindFile struct {
	name    string
	content []byte
	mode    fs.FileMode
}

func readMind(dir string) (mind []mindFile, err error) {
	from, size := os.DirFS(dir), int64(0)
	err = fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git", entry.IsDir(): // in a worktree or a submodule, .git is a file
			return nil
		}
		info, err := fs.Stat(from, name)
		if err != nil {
			return err
		}
		if size += info.Size(); size > maxMind || !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file, or takes the mind over %d MiB", name, maxMind>>20)
		}
		content, err := fs.ReadFile(from, name)
		mind = append(mind, mindFile{name, content, info.Mode().Perm()})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("--mind %s: %w; give a folder that is laid out as mind/ is", dir, err)
	}
	return mind, nil
}
