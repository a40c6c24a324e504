// Package push works out what a git push would do, from its pack and from the remote.
//
// It runs no program and writes no file. Whatever it cannot work out is an error, never a guess.
package push

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/rogpeppe/go-internal/diff"
)

// maxDiffed is how many files of a ref have their lines shown.
const maxDiffed = 500

// Remote is the repository that is pushed to.
type Remote interface {
	// Fetch returns a pack with these objects. A commit comes with its trees, and without its ancestors.
	Fetch(ctx context.Context, ids []string) ([]byte, error)
}

// Push is a pack that has been read.
type Push struct{ objects }

// Open reads the pack of a push.
func Open(pack []byte, remote Remote) (*Push, error) {
	p := &Push{objects{remote: remote, byID: map[plumbing.Hash]*object{}}}
	return p, p.add(pack, true)
}

// Effect is what a push does to one ref.
type Effect struct {
	// Subjects are those of the commits that are sent, newest first.
	Subjects []string
	// Advances is set if they lead back to the old commit.
	Advances bool
	// Unlisted is set if the ref may also gain or lose commits that the server has already.
	Unlisted bool
	// Added, Changed and Deleted are paths. They compare the new commit with the old, or for
	// a new ref with the commit that it starts from.
	Added, Changed, Deleted []string

	changes []change
}

// Effect works out the move of a ref between two ids. With an error, its commits may still be known.
func (p *Push) Effect(ctx context.Context, from, to string) (e Effect, err error) {
	if !plumbing.IsHash(from) || !plumbing.IsHash(to) {
		return e, errors.New("only a repository with SHA-1 ids can be read")
	}
	old, tip := plumbing.NewHash(from), p.peel(plumbing.NewHash(to))
	var outside []plumbing.Hash
	e.Subjects, outside = p.history(tip, old)
	e.Advances = slices.Contains(outside, old)
	e.Unlisted = !old.IsZero() && !slices.Equal(outside, []plumbing.Hash{old})
	if old.IsZero() && len(outside) > 0 {
		old = outside[0]
	}
	if err := p.need(ctx, append(outside, old)); err != nil {
		return e, err
	}
	e.changes, err = p.between(p.peel(old), tip)
	if err != nil && len(p.unresolved) > 0 { // a tree may be a difference from an older one
		if err = p.need(ctx, p.bases()); err == nil {
			e.changes, err = p.between(p.peel(old), tip)
		}
	}
	for _, c := range e.changes {
		switch {
		case c.after == entry{}:
			e.Deleted = append(e.Deleted, c.path)
		case c.before == entry{}:
			e.Added = append(e.Added, c.path)
		default:
			e.Changed = append(e.Changed, c.path)
		}
	}
	return e, err
}

// between compares two commits. The first may be none.
func (p *Push) between(old, tip plumbing.Hash) ([]change, error) {
	before, err := p.commit(old)
	if err != nil && !old.IsZero() {
		return nil, err
	}
	after, err := p.commit(tip)
	if err != nil {
		return nil, err
	}
	c := comparison{objects: &p.objects}
	if err := c.compare("", before.tree, after.tree); err != nil {
		return nil, err
	}
	return c.changes, nil
}

// Diff returns an effect line by line, and names each file that it cannot show so.
func (p *Push) Diff(ctx context.Context, e Effect) string {
	shown := e.changes[:min(len(e.changes), maxDiffed)]
	var before, after []plumbing.Hash
	for _, c := range shown {
		if !c.before.isSubmodule() {
			before = append(before, c.before.id)
		}
		if !c.after.isSubmodule() {
			after = append(after, c.after.id)
		}
	}
	var out strings.Builder
	if err := p.need(ctx, append(before, p.bases()...)); err != nil {
		fmt.Fprintf(&out, "Some files cannot be shown: %v\n", err)
	}
	// The server has those that were only moved. A large one of the push's own is missing too, and fails
	// a fetch that names it, so each is fetched alone.
	for _, id := range after {
		_ = p.need(ctx, []plumbing.Hash{id}) // it is named below
	}
	for _, c := range shown {
		out.WriteString(p.diffOf(c))
	}
	if more := len(e.changes) - len(shown); more > 0 {
		fmt.Fprintf(&out, "%d more files are not shown.\n", more)
	}
	return out.String()
}

func (p *Push) diffOf(c change) string {
	name := strings.ReplaceAll(c.path, "\n", `\n`)
	var out string
	if c.before.mode != c.after.mode {
		out = fmt.Sprintf("%s: mode %s to %s\n", name, cmp.Or(c.before.mode, "none"), cmp.Or(c.after.mode, "none"))
	}
	before, readBefore := p.text(c.before)
	after, readAfter := p.text(c.after)
	if !readBefore || !readAfter {
		return out + name + ": NOT shown, since it is not text, is over 1 MiB or could not be fetched\n"
	}
	return out + string(diff.Diff("a/"+name, before, "b/"+name, after))
}

func (p *Push) text(e entry) (content []byte, ok bool) {
	switch {
	case e == entry{}:
		return nil, true
	case e.isSubmodule():
		return fmt.Appendf(nil, "Subproject commit %s\n", e.id), true
	}
	content, err := p.get(e.id, plumbing.BlobObject)
	return content, err == nil && bytes.IndexByte(content, 0) < 0
}
