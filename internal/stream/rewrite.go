package stream

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
)

// Erase replaces the free text of events, given by seq, with what may stay of
// it, and removes their blobs. Each segment is replaced atomically, and erasing
// again is harmless. The caller records why, and rebuilds the index and the folds.
func (s *Stream) Erase(rest map[int64]string) error {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.removeLeftovers(); err != nil {
		return err
	}
	v := s.view()
	for seqs := slices.Sorted(maps.Keys(rest)); len(seqs) > 0 && seqs[0] <= v.last; {
		g, last, err := s.segmentOf(v, seqs[0])
		if err != nil {
			return err
		}
		err = s.eraseIn(g, rest, g.name == segmentName(v.segments[len(v.segments)-1]))
		g.close()
		if err != nil {
			return err
		}
		seqs = slices.DeleteFunc(seqs, func(seq int64) bool { return seq <= last })
	}
	return nil
}

func (s *Stream) eraseIn(g *segment, rest map[int64]string, active bool) error {
	if active {
		if err := s.undoFailedWrite(); err != nil {
			return err
		}
		g.size = s.size
	}
	kept, blobs, err := g.without(rest)
	if err != nil {
		return err
	}
	if len(blobs) > 0 {
		if err := replace(s.opts.FS, erasingFile, bytes.NewReader(event.Pack(blobs))); err != nil {
			return err
		}
	}
	temp, err := stageSegment(s.opts.FS, g.name, kept)
	if err != nil {
		return err
	}
	if err := s.opts.FS.Rename(temp, g.name); err != nil {
		return err
	}
	s.mu.Lock()
	s.recent = recent{}
	if active {
		s.size = int64(len(kept))
		err = s.closeActive()
	}
	s.mu.Unlock()
	if err = errors.Join(err, s.opts.FS.SyncDir(".")); err != nil {
		return err
	}
	return s.removeLeftovers()
}

// without returns g's lines with those events erased, and the blobs that each of them named.
func (g *segment) without(rest map[int64]string) (kept []byte, blobs map[int64][]string, err error) {
	blobs = map[int64][]string{}
	for l, err := range g.lines(0) {
		if err != nil {
			return nil, nil, err
		}
		e, bad := event.Parse(l.text)
		if text, erase := rest[e.Seq]; erase && bad == nil {
			if names := blobsOf(e); len(names) > 0 {
				blobs[e.Seq] = names
			}
			if err := e.Erase(text); err != nil {
				return nil, nil, err
			}
			l.text = e.Line()
		}
		kept = append(kept, l.text...)
		kept = append(kept, '\n')
	}
	return kept, blobs, nil
}

// erasingFile lists, by event, the blobs that an erasure has yet to remove. Once
// the segment is replaced, nothing else names them.
const erasingFile = "erasing.json"

// removeLeftovers removes the copies of text that a rewrite leaves behind if it is cut short.
func (s *Stream) removeLeftovers() error {
	fsys := s.opts.FS
	names, err := fsys.List(".")
	if err != nil {
		return err
	}
	var stale []string
	for _, name := range names {
		plain, packed := strings.CutSuffix(name, packedSuffix)
		_, alsoPlain := slices.BinarySearch(names, plain)
		if (packed && alsoPlain) || strings.HasSuffix(name, ".tmp") {
			stale = append(stale, name)
		}
	}
	if slices.Contains(names, erasingFile) {
		blobs, err := s.blobsToRemove()
		if err != nil {
			return err
		}
		stale = append(stale, blobs...)
		stale = append(stale, erasingFile)
	}
	for _, name := range stale {
		if err := fsys.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err := fsys.SyncDir(path.Dir(name)); err != nil {
			return err
		}
	}
	return nil
}

// blobsToRemove returns the blobs in erasingFile whose events have been erased.
func (s *Stream) blobsToRemove() (names []string, err error) {
	list, err := readWhole(s.opts.FS, erasingFile)
	if err != nil {
		return nil, err
	}
	for seq, blobs := range event.Unpack[map[int64][]string](list) {
		e, err := s.Get(seq)
		if err != nil {
			return nil, err
		}
		for _, blob := range blobs {
			if e.Erased {
				names = append(names, blobDir+"/"+blob)
			}
		}
	}
	return names, nil
}

func readWhole(fsys FS, name string) ([]byte, error) {
	f, err := fsys.Open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt64))
	return data, errors.Join(err, f.Close())
}

// EraseAside passes the torn and damaged bytes that were set aside through rewrite.
// It returns the files that it could not read.
func (s *Stream) EraseAside(rewrite func([]byte) []byte) (unread []string, err error) {
	names, err := s.opts.FS.List(asideDir)
	if err != nil {
		return unread, err
	}
	for _, name := range names {
		name = asideDir + "/" + name
		old, err := readWhole(s.opts.FS, name)
		if err != nil {
			unread = append(unread, name)
			continue
		}
		if kept := rewrite(old); !bytes.Equal(kept, old) {
			if err := replace(s.opts.FS, name, bytes.NewReader(kept)); err != nil {
				return unread, err
			}
		}
	}
	return unread, nil
}

// EraseStrays removes the blobs that no event names, if they hold what is forgotten. Such a blob
// is left by a message that was refused, or by a crash.
func (s *Stream) EraseStrays(holds func(content io.Reader) bool) error {
	named, next := map[string]bool{}, int64(1)
	catchUp := func() error {
		for e, err := range s.Scan(next) {
			if err != nil {
				return err
			}
			for _, name := range blobsOf(e) {
				named[name] = true
			}
			next++
		}
		return nil
	}
	if err := catchUp(); err != nil { // most of the stream is read before appends are held up
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := catchUp(); err != nil {
		return err
	}
	names, err := s.opts.FS.List(blobDir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if named[name] {
			continue
		}
		f, err := s.opts.FS.Open(blobDir+"/"+name, os.O_RDONLY)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		stray := holds(io.NewSectionReader(f, 0, math.MaxInt64))
		if err := f.Close(); err != nil {
			return err
		}
		if stray {
			if err := s.opts.FS.Remove(blobDir + "/" + name); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
