package cli

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

const (
	// readerPause is how long a write waits for its reader before the rest is set aside.
	readerPause = time.Second
	// maxSpooled bounds what is set aside. Beyond it, a write waits for the reader.
	maxSpooled = 1 << 30
)

// spool is a writer that does not wait long for its reader. What the reader is not
// ready for waits in a temporary file that has no name.
type spool struct {
	to io.Writer

	mu sync.Mutex
	// draining is nil while nothing is being written to the reader, and closes when all has been.
	draining chan struct{}
	file     *os.File
	// The bytes of file from sent to stored are still to be written.
	sent, stored int64
	err          error
}

func (s *spool) Write(p []byte) (int, error) {
	for {
		wait, taken := s.take(p)
		if !taken {
			<-wait
			continue
		}
		if wait != nil {
			select {
			case <-wait:
			case <-time.After(readerPause):
			}
		}
		if err := s.failure(); err != nil {
			return 0, err
		}
		return len(p), nil
	}
}

// take starts to write p, or sets it aside. Unless it was set aside, wait closes when the reader has caught up.
func (s *spool) take(p []byte) (wait <-chan struct{}, taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining == nil {
		s.draining = make(chan struct{})
		go s.drain(bytes.Clone(p))
		return s.draining, true
	}
	if s.stored+int64(len(p)) > maxSpooled || s.setAside(p) != nil {
		return s.draining, false // with no room to set it aside, waiting loses nothing
	}
	return nil, true
}

func (s *spool) setAside(p []byte) error {
	if s.file == nil {
		file, err := os.CreateTemp("", "mull-output-")
		if err != nil {
			return err
		}
		if err := os.Remove(file.Name()); err != nil {
			return errors.Join(err, file.Close())
		}
		s.file = file
	}
	if _, err := s.file.WriteAt(p, s.stored); err != nil {
		return err
	}
	s.stored += int64(len(p))
	return nil
}

// drain writes first, and then whatever is set aside meanwhile.
func (s *spool) drain(first []byte) {
	_, err := s.to.Write(first)
	s.mu.Lock()
	defer s.mu.Unlock()
	for err == nil && s.sent < s.stored {
		waiting := io.NewSectionReader(s.file, s.sent, s.stored-s.sent)
		s.sent = s.stored
		s.mu.Unlock()
		_, err = io.Copy(s.to, waiting)
		s.mu.Lock()
	}
	if err != nil {
		s.err = err
	}
	s.sent, s.stored = 0, 0
	close(s.draining)
	s.draining = nil
}

func (s *spool) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Close waits until the reader has everything.
func (s *spool) Close() error {
	s.mu.Lock()
	draining, file := s.draining, s.file
	s.mu.Unlock()
	if draining != nil {
		<-draining
	}
	if file == nil {
		return s.failure()
	}
	return errors.Join(s.failure(), file.Close())
}
