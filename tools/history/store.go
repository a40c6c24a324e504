package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"

	"github.com/mull-agent/mull/internal/files"
)

const (
	mainRef = "refs/heads/main"
	// shippedRef holds the built-in files of the release that ran last.
	shippedRef = "refs/heads/shipped"
)

var errDamaged = errors.New("the history is damaged")

// store is a bare git repository of loose objects. It uses only go-git's
// plumbing, since the rest adds over a millisecond to every start of mull.
type store struct {
	dir string
	// size is what it takes on the disk, or 0 until that is measured.
	size int64
	// unsynced are the files of the objects that were put since the last sync.
	unsynced []string
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s *store) create() error {
	const settings = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n"
	return errors.Join(
		os.MkdirAll(filepath.Join(s.dir, "refs/heads"), 0o700), os.MkdirAll(filepath.Join(s.dir, "objects"), 0o700),
		os.WriteFile(filepath.Join(s.dir, "config"), []byte(settings), 0o600),
		os.WriteFile(filepath.Join(s.dir, "HEAD"), []byte("ref: "+mainRef+"\n"), 0o600))
}

func (s *store) place(hash plumbing.Hash) string {
	return filepath.Join(s.dir, "objects", hash.String()[:2], hash.String()[2:])
}

func (s *store) put(kind plumbing.ObjectType, data []byte) (plumbing.Hash, error) {
	hash := plumbing.ComputeHash(kind, data)
	file := s.place(hash)
	if info, err := os.Stat(file); err == nil && info.Size() > 0 {
		return hash, nil
	}
	var packed bytes.Buffer
	w := objfile.NewWriter(&packed)
	if err := w.WriteHeader(kind, int64(len(data))); err != nil {
		return hash, err
	}
	_, err := w.Write(data)
	if err = errors.Join(err, w.Close(), os.MkdirAll(filepath.Dir(file), 0o700)); err != nil {
		return hash, err
	}
	temp := filepath.Join(s.dir, "objects", "incoming")
	if err := os.WriteFile(temp, packed.Bytes(), 0o600); err != nil {
		return hash, err
	}
	if err := os.Rename(temp, file); err != nil {
		return hash, err
	}
	s.unsynced = append(s.unsynced, file)
	if s.size > 0 {
		s.size += onDisk(int64(packed.Len()))
	}
	return hash, nil
}

// sync makes the objects that were put durable.
func (s *store) sync() error {
	const oneByOne = 200 // more would take longer than syncing the whole machine
	if len(s.unsynced) > oneByOne {
		syscall.Sync() //nolint:errcheck // it cannot fail
	} else {
		for _, file := range s.unsynced {
			if err := errors.Join(files.Sync(file), files.Sync(filepath.Dir(file))); err != nil {
				return err
			}
		}
	}
	s.unsynced = nil
	return nil
}

// measure returns what the store takes on the disk. Only the first call walks it.
func (s *store) measure() (int64, error) {
	if s.size > 0 {
		return s.size, nil
	}
	var size int64
	err := filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += onDisk(info.Size())
		}
		return err
	})
	if err == nil {
		s.size = size
	}
	return size, err
}

func onDisk(size int64) int64 { return (size + 4095) &^ 4095 }

func (s *store) get(hash plumbing.Hash) (data []byte, err error) {
	packed, err := os.ReadFile(s.place(hash))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r, err := objfile.NewReader(bytes.NewReader(packed))
	if err == nil {
		if _, _, err = r.Header(); err == nil {
			data, err = io.ReadAll(r)
		}
		err = errors.Join(err, r.Close())
	}
	if err != nil || r.Hash() != hash {
		return nil, fmt.Errorf("%w: object %s cannot be read", errDamaged, hash)
	}
	return data, nil
}

// content is a version's bytes, of which no file has none.
func (s *store) content(v version) ([]byte, error) {
	if !v.exists() {
		return nil, nil
	}
	return s.get(v.hash)
}

// commit is a git commit, whose message is its Change. Paths are not stored, but worked out.
type commit struct {
	Change
	hash, tree, parent plumbing.Hash
}

func (s *store) putCommit(c commit) (commit, error) {
	c.Paths = nil
	message, err := json.Marshal(c.Change)
	if err != nil {
		return c, err
	}
	head := "tree " + c.tree.String() + "\n"
	if !c.parent.IsZero() {
		head += "parent " + c.parent.String() + "\n"
	}
	who := fmt.Sprintf("mull <mull@localhost> %d +0000", max(c.Time.Unix(), 0))
	c.hash, err = s.put(plumbing.CommitObject, fmt.Appendf(nil, "%sauthor %s\ncommitter %s\n\n%s by %s\n\n%s\n", head, who, who, c.ID, c.By, message))
	return c, err
}

// commit reads one. The zero hash is the commit before the first.
func (s *store) commit(hash plumbing.Hash) (commit, error) {
	c := commit{hash: hash}
	if hash.IsZero() {
		return c, nil
	}
	data, err := s.get(hash)
	for line := range strings.SplitSeq(string(data), "\n") {
		switch key, value, _ := strings.Cut(line, " "); {
		case key == "tree":
			c.tree = plumbing.NewHash(value)
		case key == "parent":
			c.parent = plumbing.NewHash(value)
		case strings.HasPrefix(line, "{"):
			err = json.Unmarshal([]byte(line), &c.Change)
		}
	}
	return c, err
}

func (s *store) tip(ref string) (commit, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, ref))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return commit{}, err
	}
	return s.commit(plumbing.NewHash(strings.TrimSpace(string(data))))
}

// checkOut returns the commit that ref points at, and all of its files.
func (s *store) checkOut(ref string) (commit, tree, error) {
	c, err := s.tip(ref)
	if err != nil {
		return c, nil, err
	}
	files := tree{}
	return c, files, s.differing("", plumbing.ZeroHash, c.tree, tree{}, files)
}

// advance stores files as a commit, and points ref at it.
func (s *store) advance(ref string, c commit, files tree) (commit, error) {
	root, err := s.putTree(files)
	if err != nil {
		return c, err
	}
	c.tree = root.hash
	if c, err = s.putCommit(c); err != nil {
		return c, err
	}
	if !exists(filepath.Join(s.dir, ref)) {
		s.unsynced = nil // a first commit has no history to lose, and a new home should open at once
	}
	if err := s.sync(); err != nil {
		return c, err
	}
	return c, s.point(ref, c.hash)
}

func (s *store) point(ref string, hash plumbing.Hash) error {
	return files.Write(filepath.Join(s.dir, ref), []byte(hash.String()+"\n"), 0o600)
}
