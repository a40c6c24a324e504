package push

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxUnpacked bounds all that is held of a push and of the remote, and maxObjects their number.
	maxUnpacked = 128 << 20
	maxObjects  = 500_000
	// maxBlob is the largest file whose content is read.
	maxBlob = 1 << 20
	// maxPasses bounds how often the differences are gone through. Git writes each after its base, so one is usual.
	maxPasses = 50
)

var errTooLarge = errors.New("it is too large to unpack")

// object is one of git's objects. Until it is resolved, it may be a difference from another.
type object struct {
	kind plumbing.ObjectType
	data []byte
	// A difference is from base, which is in the same pack, or else from the object with the id baseID.
	base   *object
	baseID plumbing.Hash
	pushed bool
}

// objects holds what is known of a repository. Each id is computed from the content, so a sender cannot make one up.
type objects struct {
	remote     Remote
	byID       map[plumbing.Hash]*object
	unresolved []*object
	size       int
	count      int
}

// add takes in a pack, which is the push's own or one from the remote.
func (s *objects) add(pack []byte, pushed bool) error {
	if len(pack) == 0 {
		return nil
	}
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	byOffset := map[int64]*object{}
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		o := &object{kind: header.Type, base: byOffset[header.OffsetReference], baseID: header.Reference, pushed: pushed}
		byOffset[header.Offset] = o
		s.count++
		if s.count > maxObjects {
			return errTooLarge
		}
		if header.Type == plumbing.BlobObject && header.Length > maxBlob {
			continue // the next header skips it
		}
		content := bounded{s: s}
		if _, _, err := scanner.NextObject(&content); err != nil {
			return err
		}
		o.data = content.data
		if header.Type.IsDelta() {
			s.unresolved = append(s.unresolved, o)
		} else {
			s.keep(o)
		}
	}
	return s.resolve()
}

// bounded collects an object's content, and counts it against the whole.
type bounded struct {
	s    *objects
	data []byte
}

func (b *bounded) Write(p []byte) (int, error) {
	b.s.size += len(p)
	if b.s.size > maxUnpacked {
		return 0, errTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

func (s *objects) keep(o *object) {
	if id := plumbing.ComputeHash(o.kind, o.data); s.byID[id] == nil {
		s.byID[id] = o
	}
}

// resolve applies each difference whose base is known.
func (s *objects) resolve() error {
	for range maxPasses {
		var left []*object
		for _, o := range s.unresolved {
			base := o.base
			if base == nil {
				base = s.byID[o.baseID]
			}
			if base == nil || base.kind.IsDelta() || base.data == nil {
				left = append(left, o)
			} else if err := s.apply(o, base); err != nil {
				return err
			}
		}
		stuck := len(left) == len(s.unresolved)
		s.unresolved = left
		if stuck {
			break
		}
	}
	return nil
}

func (s *objects) apply(o, base *object) (err error) {
	// A difference starts with the sizes of its base and its result.
	_, n := binary.Uvarint(o.data)
	size, _ := binary.Uvarint(o.data[max(n, 0):])
	if base.kind == plumbing.BlobObject && size > maxBlob {
		return nil
	}
	if size > uint64(maxUnpacked-s.size) {
		return errTooLarge
	}
	s.size += int(size)
	if o.data, err = packfile.PatchDelta(base.data, o.data); err != nil {
		return err
	}
	o.kind = base.kind
	s.keep(o)
	return nil
}

// need fetches those of ids that are not known yet.
func (s *objects) need(ctx context.Context, ids []plumbing.Hash) error {
	var wanted []string
	for _, id := range ids {
		if !id.IsZero() && s.byID[id] == nil {
			wanted = append(wanted, id.String())
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	slices.Sort(wanted)
	pack, err := s.remote.Fetch(ctx, slices.Compact(wanted))
	if err != nil {
		return fmt.Errorf("the server did not give what the push builds on: %w", err)
	}
	return s.add(pack, false)
}

// bases returns the objects outside the push that it holds differences from.
func (s *objects) bases() (ids []plumbing.Hash) {
	for _, o := range s.unresolved {
		ids = append(ids, o.baseID)
	}
	return ids
}

func (s *objects) get(id plumbing.Hash, kind plumbing.ObjectType) ([]byte, error) {
	if o := s.byID[id]; o != nil && o.kind == kind {
		return o.data, nil
	}
	return nil, fmt.Errorf("the %s %.12s is neither in the push nor on the server", kind, id)
}
