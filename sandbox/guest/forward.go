package guest

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/mull-agent/mull/sandbox/internal/wire"
)

// linger is how long a caller may go on sending after the kernel has finished.
const linger = 10 * time.Second

// forward carries a listener's connections to the kernel, as many at a time as the service has slots.
func (g *guest) forward(listener net.Listener, service byte) {
	slots := g.slots[service]
	for {
		c, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors or memory, for now
			continue
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			g.relay(c, service)
		}()
	}
}

// relay copies one connection to the kernel and back. On any failure it ends the connection.
func (g *guest) relay(c net.Conn, service byte) {
	defer wire.Drop(c)
	stream, err := g.session.OpenStream()
	if err != nil {
		return
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		defer wire.Drop(stream)
		if _, err := stream.Write([]byte{service}); err == nil {
			_, _ = io.Copy(stream, c)
		}
	}()
	if _, err := io.Copy(c, stream); err != nil {
		// The caller has gone. The kernel must see that, and not block on writing.
		wire.Drop(c)
		_, _ = io.Copy(io.Discard, stream)
	} else if half, ok := c.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(linger))
	}
	<-sent
}
