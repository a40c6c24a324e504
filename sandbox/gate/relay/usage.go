package relay

import (
	"bytes"
	"errors"
	"io"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

// maxPiece bounds the plain reply, or the line of a stream, that is read for its usage.
const maxPiece = 16 << 20

// counter reads the usage out of a reply as it passes.
type counter struct {
	io.ReadCloser
	streamed bool

	piece []byte
	size  int
	used  model.Usage
	// final is set once used covers the whole reply.
	final, ended bool
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.size += n
	for part := range bytes.Lines(p[:n]) {
		if len(c.piece) < maxPiece {
			c.piece = append(c.piece, part...)
		}
		if c.streamed && part[len(part)-1] == '\n' {
			c.take()
		}
	}
	if errors.Is(err, io.EOF) {
		c.ended = true
		c.take()
	}
	return n, err
}

func (c *counter) take() {
	data := bytes.TrimSpace(bytes.TrimPrefix(c.piece, []byte("data:")))
	c.piece = c.piece[:0]
	if string(data) == "[DONE]" {
		c.ended = true
	}
	if !bytes.Contains(data, []byte(`"usage"`)) {
		return
	}
	whole := event.Unpack[object](data)
	for _, holder := range []object{whole, field[object](whole, "message"), field[object](whole, "response")} {
		if c.used.Update(holder["usage"]) && field[string](whole, "type") != "message_start" {
			c.final = true
		}
	}
}

// usage is what to charge. A reply that broke off is charged its worst case,
// since reasoning is paid for and never shown.
func (c *counter) usage(asked call) model.Usage {
	u := c.used
	if c.final {
		return u
	}
	u.Estimated, u.Output, u.USD = true, asked.worst.Output, nil
	if c.ended {
		u.Output = min(u.Output, c.size/4)
	}
	if u.Input == 0 {
		u.Input = len(asked.body) / 4
	}
	return u
}
