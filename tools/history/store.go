package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/mull-agent/mull/internal/files"
)

const (
	mainRef = "refs/heads/main"
	// shippedRef holds the built-in files of the release that ran last.
	shippedRef = "refs/heads/shipped"
)

var errDamaged = errors.New("the history is damaged")

// store is a bare git repository of loose objects, in go-git's storage. Trees and commits are
// encoded by this package, because go-git's own types for them would link OpenPGP into mull.
type store struct {
	dir     string
	disk    *disk
	objects *filesystem.Storage
	// size is what it takes on the disk, or 0 until that is measured.
	size int64
}

// newStore returns the store in dir, and reads nothing.
func newStore(dir string) *store {
	d := &disk{Filesystem: osfs.New(dir)}
	noCache := cache.NewObjectLRU(0) // or text that was erased would live on in memory
	return &store{dir: dir, disk: d, objects: filesystem.NewStorage(d, noCache)}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s *store) create() error {
	const settings = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n"
	for _, dir := range []string{"refs/heads", "objects"} {
		if err := os.MkdirAll(filepath.Join(s.dir, dir), 0o700); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(s.dir, "config"), []byte(settings), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dir, "HEAD"), []byte("ref: "+mainRef+"\n"), 0o600)
}

// place returns the host path of an object.
func (s *store) place(hash plumbing.Hash) string {
	return filepath.Join(s.dir, "objects", hash.String()[:2], hash.String()[2:])
}

// put stores an object. It is not durable until the disk is synced.
func (s *store) put(kind plumbing.ObjectType, data []byte) (plumbing.Hash, error) {
	hash := plumbing.ComputeHash(kind, data)
	// Most of a commit's trees are stored already, and go-git would compress each before it looked.
	if s.storedSize(hash) > 0 {
		return hash, nil
	}
	object := &plumbing.MemoryObject{}
	object.SetType(kind)
	_, _ = object.Write(data) // never fails
	if _, err := s.objects.SetEncodedObject(object); err != nil {
		return hash, err
	}
	if s.size > 0 {
		s.size += onDisk(s.storedSize(hash))
	}
	return hash, nil
}

// storedSize returns the size of an object's file, or 0 if it has none.
func (s *store) storedSize(hash plumbing.Hash) int64 {
	info, err := os.Stat(s.place(hash))
	if err != nil {
		return 0
	}
	return info.Size()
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

// onDisk rounds a file's size up to whole blocks.
func onDisk(size int64) int64 {
	const block = 4096
	return (size + block - 1) / block * block
}

// object reads an object. The error is errDamaged if the object is missing or corrupt.
func (s *store) object(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	s.disk.readErr = nil
	object, err := s.objects.EncodedObject(plumbing.AnyObject, hash)
	if s.disk.readErr != nil {
		return nil, s.disk.readErr
	}
	if err != nil || object.Hash() != hash {
		return nil, fmt.Errorf("%w: object %s cannot be read", errDamaged, hash)
	}
	return object, nil
}

// get returns an object's content.
func (s *store) get(hash plumbing.Hash) ([]byte, error) {
	object, err := s.object(hash)
	if err != nil {
		return nil, err
	}
	r, err := object.Reader()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	return data, errors.Join(err, r.Close())
}

// content returns a version's bytes, or nil for the zero version.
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
	// thinned is set once Trim has dropped its versions of the projects.
	thinned bool
}

// thinnedMark is a line in the message of a commit that is thinned.
const thinnedMark = "Trimmed: projects"

func (s *store) putCommit(c commit) (commit, error) {
	c.Paths, c.Notes = nil, nil
	message, err := json.Marshal(c.Change)
	if err != nil {
		return c, err
	}
	head := "tree " + c.tree.String() + "\n"
	if !c.parent.IsZero() {
		head += "parent " + c.parent.String() + "\n"
	}
	who := fmt.Sprintf("mull <mull@localhost> %d +0000", max(c.Time.Unix(), 0))
	data := fmt.Appendf(nil, "%sauthor %s\ncommitter %s\n\n%s by %s\n\n%s\n", head, who, who, c.ID, c.By, message)
	if c.thinned {
		data = append(data, thinnedMark+"\n"...)
	}
	c.hash, err = s.put(plumbing.CommitObject, data)
	return c, err
}

// commit reads a commit. The zero hash stands for an empty one, before the first.
func (s *store) commit(hash plumbing.Hash) (commit, error) {
	c := commit{hash: hash}
	if hash.IsZero() {
		return c, nil
	}
	data, err := s.get(hash)
	if err != nil {
		return c, err
	}
	for line := range strings.SplitSeq(string(data), "\n") {
		key, value, _ := strings.Cut(line, " ")
		switch {
		case key == "tree":
			c.tree = plumbing.NewHash(value)
		case key == "parent":
			c.parent = plumbing.NewHash(value)
		case line == thinnedMark:
			c.thinned = true
		case strings.HasPrefix(line, "{"):
			err = json.Unmarshal([]byte(line), &c.Change)
		}
	}
	return c, err
}

// tip returns the commit that ref points at, or the zero commit.
func (s *store) tip(ref string) (commit, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, ref))
	if errors.Is(err, fs.ErrNotExist) {
		return commit{}, nil
	} else if err != nil {
		return commit{}, err
	}
	hash := plumbing.NewHash(strings.TrimSpace(string(data)))
	if hash.IsZero() {
		return commit{}, fmt.Errorf("%w: %s names no change", errDamaged, ref)
	}
	return s.commit(hash)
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
		s.disk.unsynced = nil // a first commit has no history to lose, and a new home should open at once
	}
	if err := s.disk.sync(); err != nil {
		return c, err
	}
	return c, s.point(ref, c.hash)
}

// point moves a ref. go-git would rewrite its file in place, which a crash could leave empty.
func (s *store) point(ref string, hash plumbing.Hash) error {
	return files.Write(filepath.Join(s.dir, ref), []byte(hash.String()+"\n"), 0o600)
}
