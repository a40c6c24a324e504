package archive

import (
	"bytes"
	"errors"
	"io"
)

// Mask overwrites the secrets in data. The length stays, so that a binary file keeps its layout.
func (c Copier) Mask(data []byte) []byte {
	for _, secret := range c.Secrets {
		if old := []byte(secret); bytes.Contains(data, old) {
			mask := bytes.Repeat([]byte("*"), len(old))
			copy(mask, "[secret]")
			data = bytes.ReplaceAll(data, old, mask)
		}
	}
	return data
}

// masked reads exactly left bytes of a file, without its secrets.
type masked struct {
	Copier
	from   io.Reader
	left   int64
	shrank bool
	// held is masked, but its end may be the start of a secret until more is read.
	held []byte
}

func (m *masked) Read(p []byte) (int, error) {
	unsure := 0
	if len(m.Secrets) > 0 {
		unsure = len(m.Secrets[0])
	}
	for m.left > 0 && len(m.held) <= unsure {
		more := make([]byte, min(m.left, 128<<10))
		if _, err := io.ReadFull(m.from, more); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			m.shrank = true
		} else if err != nil {
			return 0, err
		}
		m.held, m.left = m.Mask(append(m.held, more...)), m.left-int64(len(more))
	}
	if len(m.held) == 0 {
		return 0, io.EOF
	} else if m.left == 0 {
		unsure = 0
	}
	n := copy(p, m.held[:len(m.held)-unsure])
	m.held = m.held[n:]
	return n, nil
}
