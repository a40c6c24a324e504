package sandbox

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
)

// Capture keeps the two ends of a command's output. It is safe for concurrent use.
type Capture struct {
	limit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

// NewCapture returns a Capture that keeps limitBytes, half from each end.
func NewCapture(limitBytes int) *Capture {
	return &Capture{limit: max(limitBytes, 0)}
}

// Write adds output. It never fails.
func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	headRoom := max(int64(c.limit/2)-c.total, 0)
	forHead := int(min(headRoom, int64(len(p))))
	c.head = append(c.head, p[:forHead]...)
	c.tail = append(c.tail, last(p[forHead:], c.limit)...)
	if len(c.tail) > 2*c.limit { // trimmed only now and then, to copy less
		c.tail = append(c.tail[:0], last(c.tail, c.limit)...)
	}
	c.total += int64(len(p))
	return len(p), nil
}

// skip records output that the guest dropped.
func (c *Capture) skip(n uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tail = c.tail[:0]
	c.total += int64(n)
}

// String returns the output so far as valid UTF-8, and says how much it left out.
func (c *Capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	head := c.head
	tail := last(c.tail, c.limit-len(head))
	if int64(len(head)+len(tail)) == c.total {
		return strings.ToValidUTF8(string(head)+string(tail), "\uFFFD")
	}
	// A cut may have split a character. Trimming takes the stray bytes for U+FFFD, and so removes them.
	head = bytes.TrimRight(head, "\uFFFD")
	tail = bytes.TrimLeft(tail, "\uFFFD")
	omitted := c.total - int64(len(head)+len(tail))
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, omitted, tail), "\uFFFD")
}

// last returns the last n bytes of p, or all of it.
func last(p []byte, n int) []byte { return p[max(len(p)-n, 0):] }
