package stream

import (
	"bytes"
	"errors"
	"io"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// Copy gives put the files of a whole stream: every batch that was stored when
// it began, in plain segments, and the blobs that they name. It only reads, so
// it may run beside the writer.
//
// A secret may have become known after it was written. An event that holds one,
// or whose blob has gone, is erased in the copy down to its scrubbed text, which
// keeps the chain whole. Copy returns how many were.
func Copy(fsys FS, scrub func(string) string, put func(name string, content []byte) error) (erased int, err error) {
	segments, err := listSegments(fsys)
	if err != nil {
		return 0, err
	}
	c := copier{fs: fsys, scrub: scrub, put: put, copied: map[string]bool{}}
	for i, first := range segments {
		if err := c.segment(first, i == len(segments)-1); err != nil {
			return c.erased, err
		}
	}
	return c.erased, nil
}

type copier struct {
	fs     FS
	scrub  func(string) string
	put    func(name string, content []byte) error
	copied map[string]bool // blobs
	erased int
}

func (c *copier) segment(first int64, last bool) error {
	g, err := openSegment(c.fs, first)
	if err != nil {
		return err
	}
	defer g.close()
	if last {
		if g.size, _, err = g.wholeEnd(); err != nil {
			return err
		}
	}
	kept := bytes.NewBuffer(headerLine())
	for l, err := range g.lines(0) {
		if err != nil {
			return err
		}
		if l.start == 0 {
			continue // the header
		}
		e, err := event.Parse(l.text)
		if err != nil {
			return &Damage{Segment: g.name, Problem: err.Error()}
		}
		if err := c.event(&e); err != nil {
			return err
		}
		kept.Write(e.Line())
		kept.WriteByte('\n')
	}
	return c.put(segmentName(first), kept.Bytes())
}

// event copies the blobs of e, or else erases it.
func (c *copier) event(e *event.Event) error {
	secret := func(data []byte) bool { return c.scrub(string(data)) != string(data) }
	words := e.Text
	erase := secret(e.Line())
	blobs := map[string][]byte{}
	for _, name := range blobsOf(*e) {
		data, err := readBlob(c.fs, name)
		if _, gone := errors.AsType[*Damage](err); err != nil && !gone {
			return err
		}
		if name == e.Blob {
			words = string(data)
		}
		blobs[name] = data
		erase = erase || err != nil || secret(data)
	}
	if erase {
		const lineTokens = 50_000
		c.erased++
		return e.Erase(text.Clip(c.scrub(words), lineTokens))
	}
	for name, data := range blobs {
		if c.copied[name] {
			continue
		}
		if err := c.put(blobDir+"/"+name, data); err != nil {
			return err
		}
		c.copied[name] = true
	}
	return nil
}

func readBlob(fsys FS, name string) ([]byte, error) {
	blob, err := openBlob(fsys, name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(blob)
	return data, errors.Join(err, blob.Close())
}
