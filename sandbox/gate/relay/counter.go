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
	final bool // used covers the whole reply
	ended bool // the reply did not break off
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.size += n
	for part := range bytes.Lines(p[:n]) {
		if len(c.piece) < maxPiece {
			c.piece = append(c.piece, part...)
		}
		if c.streamed && part[len(part)-1] == '\n' {
			c.parsePiece()
		}
	}
	if errors.Is(err, io.EOF) {
		c.ended = true
		c.parsePiece()
	}
	return n, err
}

func (c *counter) parsePiece() {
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
		found := c.used.Update(holder["usage"])
		if found && field[string](whole, "type") != "message_start" {
			c.final = true
		}
	}
}

// usage is what to charge. A reply that broke off is charged its worst case,
// since the model may have spent tokens on reasoning that the reply does not show.
func (c *counter) usage(requestBytes, limit int) model.Usage {
	u := c.used
	if c.final {
		return u
	}
	const bytesPerToken = 4
	u.Estimated = true
	u.Output = limit
	u.USD = nil
	if c.ended {
		u.Output = min(u.Output, c.size/bytesPerToken)
	}
	if u.Input == 0 {
		u.Input = requestBytes / bytesPerToken
	}
	return u
}
