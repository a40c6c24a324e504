package stream

import (
	"bytes"
	"errors"
	"io"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// Copied is what Copy could not copy as it was.
type Copied struct {
	// Erased counts the events that held a secret, or whose blob could not be read.
	Erased int
	// Damage is where Lost events stand in for others.
	Damage []*Damage
}

// Copy gives put the files of a whole stream: every batch that was stored when
// it began, in plain segments, and the blobs that they name. It only reads, so
// it may run beside the writer. Damage is mended in the copy, as Repair would mend it.
//
// A secret may have become known after it was written. An event that holds one,
// or whose blob has gone, is erased in the copy down to its scrubbed text, which
// keeps the chain whole.
func Copy(fsys FS, scrub func(string) string, put func(name string, content []byte) error) (Copied, error) {
	c := copier{fs: fsys, scrub: scrub, put: put, copied: map[string]bool{}}
	report, err := (&checker{fs: fsys, copy: c.segment}).run(0)
	return Copied{Erased: c.erased, Damage: report.Damage}, err
}

type copier struct {
	fs     FS
	scrub  func(string) string
	put    func(name string, content []byte) error
	copied map[string]bool // blobs
	erased int
}

// segment copies the lines of a segment, which are sound.
func (c *copier) segment(first int64, lines []byte) error {
	kept := bytes.NewBuffer(headerLine())
	for line := range bytes.Lines(bytes.TrimPrefix(lines, headerLine())) {
		e, err := event.Parse(bytes.TrimSuffix(line, []byte("\n")))
		if err != nil {
			return err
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
