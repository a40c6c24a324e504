package stream

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mull-agent/mull/internal/event"
)

const (
	blobDir = "blobs"
	// Text longer than inlineText goes in a blob.
	inlineText = 32 << 10
	// MaxText is the most text that one event holds.
	MaxText = 4 << 20
)

// PutBlob stores bytes durably, for an event's Files. A blob's name is a random
// prefix and its SHA-256. The prefix keeps two events from sharing a blob, which erasing one would remove.
func (s *Stream) PutBlob(content io.Reader) (name string, size int64, err error) {
	unique := strings.ToLower(rand.Text()[:12])
	hash := sha256.New()
	temp, size, err := writeTemp(s.opts.FS, blobDir+"/"+unique, io.TeeReader(content, hash))
	if err != nil {
		return "", 0, err
	}
	name = unique + "-" + hex.EncodeToString(hash.Sum(nil))
	return name, size, publish(s.opts.FS, temp, blobDir+"/"+name)
}

// Blob is an open blob.
type Blob struct {
	*io.SectionReader
	io.Closer
}

// OpenBlob opens a blob after checking it against its name.
func (s *Stream) OpenBlob(name string) (Blob, error) { return openBlob(s.opts.FS, name) }

func openBlob(fsys FS, name string) (Blob, error) {
	damage := &Damage{Segment: blobDir + "/" + name, Problem: "the blob is missing"}
	if strings.ContainsAny(name, "./\\") {
		return Blob{}, damage
	}
	f, err := fsys.Open(damage.Segment, os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return Blob{}, damage
	} else if err != nil {
		return Blob{}, err
	}
	hash := sha256.New()
	size, err := f.Size()
	if err == nil {
		_, err = io.Copy(hash, io.NewSectionReader(f, 0, size))
	}
	if err == nil && !strings.HasSuffix(name, "-"+hex.EncodeToString(hash.Sum(nil))) {
		damage.Problem = "the blob does not match its hash"
		err = damage
	}
	if err != nil {
		return Blob{}, errors.Join(err, f.Close())
	}
	return Blob{io.NewSectionReader(f, 0, size), f}, nil
}

func (s *Stream) storeText(e *event.Event) (err error) {
	if len(e.Text) > MaxText {
		return fmt.Errorf("the text of a %s event: %w", e.Type, ErrTooLarge)
	}
	if len(e.Text) > inlineText {
		if e.Blob, _, err = s.PutBlob(strings.NewReader(e.Text)); err != nil {
			return s.failed(err)
		}
	}
	return nil
}

// dropTexts removes the blobs of an append that failed, so that retries do not
// fill the disk. They are kept if the failed write may have left lines that name them.
func (s *Stream) dropTexts(events []event.Event) (err error) {
	for _, e := range events {
		if e.Blob != "" && !s.dirtyTail {
			if failed := s.opts.FS.Remove(blobDir + "/" + e.Blob); !errors.Is(failed, os.ErrNotExist) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}

func (s *Stream) loadText(e *event.Event) error {
	if e.Blob == "" {
		return nil
	}
	blob, err := s.OpenBlob(e.Blob)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	_, err = text.ReadFrom(io.LimitReader(blob, MaxText))
	e.Text = text.String()
	return errors.Join(err, blob.Close())
}

func blobsOf(e event.Event) (names []string) {
	if e.Blob != "" {
		names = append(names, e.Blob)
	}
	for _, f := range e.Files {
		if f.Blob != "" {
			names = append(names, f.Blob)
		}
	}
	return names
}
