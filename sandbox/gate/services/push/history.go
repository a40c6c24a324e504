package push

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// The bounds on comparing two trees, which may name each other any number of times.
const (
	maxEntries = 500_000
	maxFiles   = 20_000
	maxPath    = 4096
)

type commit struct {
	tree    plumbing.Hash
	parents []plumbing.Hash
	subject string
}

// commit takes only the lines that git does: the first as the tree, and those straight after it as parents.
func (s *objects) commit(id plumbing.Hash) (c commit, err error) {
	data, err := s.get(id, plumbing.CommitObject)
	header, message, _ := strings.Cut(string(data), "\n\n")
	lines := strings.Split(header, "\n")
	c.tree = plumbing.NewHash(strings.TrimPrefix(lines[0], "tree "))
	for _, line := range lines[1:] {
		parent, ok := strings.CutPrefix(line, "parent ")
		if !ok {
			break
		}
		c.parents = append(c.parents, plumbing.NewHash(parent))
	}
	c.subject, _, _ = strings.Cut(strings.TrimSpace(message), "\n")
	return c, err
}

// peel returns what an annotated tag points at. Any other id is returned as it is.
func (s *objects) peel(id plumbing.Hash) plumbing.Hash {
	data, err := s.get(id, plumbing.TagObject)
	if err != nil {
		return id
	}
	first, _, _ := strings.Cut(string(data), "\n")
	return plumbing.NewHash(strings.TrimPrefix(first, "object "))
}

// history follows the pushed commits back from tip, as far as old. It returns their subjects, newest first,
// and the commits outside the push that they build on.
func (s *objects) history(tip, old plumbing.Hash) (subjects []string, outside []plumbing.Hash) {
	seen := map[plumbing.Hash]bool{}
	for stack := []plumbing.Hash{tip}; len(stack) > 0; {
		id := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[id] {
			continue
		}
		seen[id] = true
		c, err := s.commit(id)
		if err != nil || id == old || !s.byID[id].pushed {
			outside = append(outside, id)
			continue
		}
		subjects = append(subjects, c.subject)
		slices.Reverse(c.parents) // so that the first parent is followed first
		stack = append(stack, c.parents...)
	}
	return subjects, outside
}

// entry is a name's place in a tree. The zero entry is none.
type entry struct {
	mode string
	id   plumbing.Hash
}

func (e entry) isTree() bool      { return strings.TrimLeft(e.mode, "0") == "40000" }
func (e entry) isSubmodule() bool { return e.mode == "160000" }

// split returns the entry as a folder and as a file. It is at most one of them.
func (e entry) split() (tree plumbing.Hash, file entry) {
	if e.isTree() {
		return e.id, entry{}
	}
	return plumbing.ZeroHash, e
}

// change is a file that differs between two trees.
type change struct {
	path          string
	before, after entry
}

// comparison finds the files that differ.
type comparison struct {
	*objects
	changes []change
	entries int
}

func (c *comparison) read(id plumbing.Hash) (map[string]entry, error) {
	entries := map[string]entry{}
	if id.IsZero() || id == plumbing.ComputeHash(plumbing.TreeObject, nil) {
		return entries, nil
	}
	data, err := c.get(id, plumbing.TreeObject)
	for len(data) > 0 {
		label, rest, _ := bytes.Cut(data, []byte{0})
		mode, name, _ := strings.Cut(string(label), " ")
		// Of two entries with one name, programs differ in which they take.
		if _, repeated := entries[name]; repeated || len(rest) < len(id) {
			return nil, errors.New("it holds a malformed tree")
		}
		entries[name] = entry{mode, plumbing.Hash(rest[:len(id)])}
		data = rest[len(id):]
	}
	c.entries += len(entries)
	return entries, err
}

func (c *comparison) compare(folder string, before, after plumbing.Hash) error {
	if before == after {
		return nil
	}
	if c.entries > maxEntries || len(c.changes) > maxFiles || len(folder) > maxPath {
		return errors.New("it changes too many files to list")
	}
	old, err := c.read(before)
	if err != nil {
		return err
	}
	current, err := c.read(after)
	if err != nil {
		return err
	}
	either := maps.Clone(old)
	maps.Copy(either, current)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		oldTree, oldFile := old[name].split()
		newTree, newFile := current[name].split()
		if oldFile != newFile {
			c.changes = append(c.changes, change{folder + name, oldFile, newFile})
		}
		if err := c.compare(folder+name+"/", oldTree, newTree); err != nil {
			return err
		}
	}
	return nil
}
