// Package frame cuts a connection into messages. A frame is one byte for its
// kind, a big-endian uint32 for its length, and that many bytes.
//
// The other end is not trusted: a frame over the limit is an error, and memory
// grows only as a frame's bytes really arrive.
package frame

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Conn carries frames whose kinds are of the type K. Sends may be concurrent, but receives may not.
type Conn[K ~byte] struct {
	r     io.Reader
	limit int
	// These are kept between frames, so that receiving one allocates nothing.
	header [5]byte
	body   io.LimitedReader
	in     bytes.Buffer

	sending sync.Mutex
	w       io.Writer
	out     []byte
}

// New returns a Conn that receives frames of up to limit bytes from r, and sends to w.
func New[K ~byte](r io.Reader, w io.Writer, limit int) *Conn[K] {
	return &Conn[K]{r: r, w: w, limit: limit}
}

// Send sends one frame.
func (c *Conn[K]) Send(kind K, data []byte) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.out = append(c.out[:0], byte(kind))
	c.out = binary.BigEndian.AppendUint32(c.out, uint32(len(data)))
	c.out = append(c.out, data...)
	_, err := c.w.Write(c.out)
	return err
}

// SendAll sends data in as many frames as the limit requires.
func (c *Conn[K]) SendAll(kind K, data []byte) error {
	for piece := range slices.Chunk(data, c.limit) {
		if err := c.Send(kind, piece); err != nil {
			return err
		}
	}
	return nil
}

// SendJSON sends a value as one frame.
func (c *Conn[K]) SendJSON(kind K, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.Send(kind, data)
}

// Receive returns the next frame. Its data is valid until the next call.
func (c *Conn[K]) Receive() (kind K, data []byte, err error) {
	if _, err := io.ReadFull(c.r, c.header[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(c.header[1:]))
	if size > int64(c.limit) {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, c.limit)
	}
	c.in.Reset()
	c.body = io.LimitedReader{R: c.r, N: size}
	if _, err := c.in.ReadFrom(&c.body); err != nil {
		return 0, nil, err
	}
	if c.body.N > 0 {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return K(c.header[0]), c.in.Bytes(), nil
}
