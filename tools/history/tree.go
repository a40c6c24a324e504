package history

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// A folder with more than wide entries is stored as several trees, so that
// one new memory among thousands does not store the whole list again.
const (
	wide        = 256
	shards      = 64
	shardPrefix = ".mull-shard-"
)

func shardOf(name string) string {
	return fmt.Sprintf("%s%02d", shardPrefix, crc32.ChecksumIEEE([]byte(name))%shards)
}

// join returns the path of a tree's entry. Shards are left out of paths.
func join(dir, name string) string {
	if strings.HasPrefix(name, shardPrefix) {
		return dir
	}
	return path.Join(dir, name)
}

// version is one file or folder as recorded. The zero version is neither.
type version struct {
	hash plumbing.Hash
	mode filemode.FileMode
}

func (v version) exists() bool { return v != version{} }

func (v version) isFile() bool { return v.mode == filemode.Regular || v.mode == filemode.Executable }

func (v version) kind() string {
	switch v.mode {
	case filemode.Regular:
		return "a file"
	case filemode.Executable:
		return "an executable"
	case filemode.Symlink:
		return "a link"
	}
	return "absent"
}

func modeOf(executable bool) filemode.FileMode {
	if executable {
		return filemode.Executable
	}
	return filemode.Regular
}

// tree maps paths, or the names in one folder, to versions.
type tree = map[string]version

// edit is what became of one file.
type edit struct{ before, after version }

// edits maps paths, or the names in one folder, to what became of them.
type edits map[string]edit

func editsBetween(before, after tree) edits {
	changed := edits{}
	for _, side := range []tree{before, after} {
		for name := range side {
			if before[name] != after[name] {
				changed[name] = edit{before[name], after[name]}
			}
		}
	}
	return changed
}

func (all edits) paths() []string { return sortedKeys(all) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// entries reads one tree object. The zero hash is an empty one.
func (s *store) entries(hash plumbing.Hash) (tree, error) {
	entries := tree{}
	if hash.IsZero() {
		return entries, nil
	}
	data, err := s.get(hash)
	for err == nil && len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		mode, name, _ := strings.Cut(string(head), " ")
		var v version
		v.mode, err = filemode.New(mode)
		hashSize := copy(v.hash[:], rest)
		data = rest[hashSize:]
		entries[name] = v
	}
	return entries, err
}

// putEntries stores one tree object.
func (s *store) putEntries(entries tree) (version, error) {
	var keys []string
	for name, v := range entries {
		if v.mode == filemode.Dir {
			name += "/" // which is how git sorts a folder
		}
		keys = append(keys, name)
	}
	slices.Sort(keys)
	var data []byte
	for _, key := range keys {
		name := strings.TrimSuffix(key, "/")
		v := entries[name]
		data = fmt.Appendf(data, "%o %s\x00%s", uint32(v.mode), name, v.hash[:])
	}
	hash, err := s.put(plumbing.TreeObject, data)
	return version{hash, filemode.Dir}, err
}

// groups are trees by the name of the folder or shard that they will be.
type groups map[string]tree

func (g groups) add(group, name string, v version) {
	if g[group] == nil {
		g[group] = tree{}
	}
	g[group][name] = v
}

// putTree stores files, given by path.
func (s *store) putTree(files tree) (_ version, err error) {
	entries := tree{}
	folders := groups{}
	for name, v := range files {
		if dir, rest, deeper := strings.Cut(name, "/"); deeper {
			folders.add(dir, rest, v)
		} else {
			entries[name] = v
		}
	}
	for dir, inside := range folders {
		if entries[dir], err = s.putTree(inside); err != nil {
			return version{}, err
		}
	}
	return s.putFolder(entries)
}

// folder reads the entries of a folder, from all of its shards.
func (s *store) folder(hash plumbing.Hash) (tree, error) {
	entries, err := s.entries(hash)
	if err != nil {
		return nil, err
	}
	all := tree{}
	for name, v := range entries {
		if !strings.HasPrefix(name, shardPrefix) {
			all[name] = v
			continue
		}
		shard, err := s.entries(v.hash)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, shard)
	}
	return all, nil
}

// putFolder stores the entries of a folder, in shards if it is wide.
func (s *store) putFolder(entries tree) (_ version, err error) {
	if len(entries) <= wide {
		return s.putEntries(entries)
	}
	parts := groups{}
	sharded := tree{}
	for name, v := range entries {
		parts.add(shardOf(name), name, v)
	}
	for shard, inside := range parts {
		if sharded[shard], err = s.putEntries(inside); err != nil {
			return version{}, err
		}
	}
	return s.putEntries(sharded)
}

// compare returns the files that differ between two trees, and reads no part that they share.
func (s *store) compare(from, to plumbing.Hash) (edits, error) {
	before, after := tree{}, tree{}
	err := s.differing("", from, to, before, after)
	return editsBetween(before, after), err
}

// editsOf returns what a commit did.
func (s *store) editsOf(c commit) (edits, error) {
	before, err := s.commit(c.parent)
	if err != nil {
		return nil, err
	}
	return s.compare(before.tree, c.tree)
}

// differing adds to before and after the files of two trees, except for the parts that they share.
func (s *store) differing(dir string, from, to plumbing.Hash, before, after tree) error {
	old, err := s.entries(from)
	if err != nil {
		return err
	}
	next, err := s.entries(to)
	if err != nil {
		return err
	}
	for name, e := range editsBetween(old, next) {
		name = join(dir, name)
		from := fileOrDescend(before, name, e.before)
		to := fileOrDescend(after, name, e.after)
		if from == to {
			continue
		}
		if err := s.differing(name, from, to, before, after); err != nil {
			return err
		}
	}
	return nil
}

// fileOrDescend adds v to files if it is a file. If it is a folder, it returns the folder's tree.
func fileOrDescend(files tree, name string, v version) plumbing.Hash {
	if v.mode == filemode.Dir {
		return v.hash
	}
	if v.exists() {
		files[name] = v
	}
	return plumbing.ZeroHash
}

// find returns one file of a tree.
func (s *store) find(hash plumbing.Hash, file string) (version, error) {
	v := version{hash, filemode.Dir}
	for name := range strings.SplitSeq(file, "/") {
		if v.mode != filemode.Dir {
			return version{}, nil
		}
		entries, err := s.entries(v.hash)
		if shard, ok := entries[shardOf(name)]; ok && err == nil {
			entries, err = s.entries(shard.hash)
		}
		if err != nil {
			return version{}, err
		}
		v = entries[name]
	}
	return v, nil
}
