package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
)

const (
	// heartbeat is how often a quiet live connection shows that it is alive.
	heartbeat = 15 * time.Second
	// breath gathers a burst of events into one read.
	breath = 25 * time.Millisecond
)

// follow sends server-sent events until the caller goes or stalls. It queues nothing, and holds nothing while it writes.
func (s *server) follow(w http.ResponseWriter, r *http.Request, rd reading) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	live := &follower{server: s, reading: rd, w: w, r: r}
	// The id lets a caller who named no place resume, though no event came before the connection broke.
	err := live.write(fmt.Appendf(nil, "retry: 2000\nid: %s\n\n", rd.from))
	for err == nil {
		err = live.round(r.Context())
	}
}

type follower struct {
	*server
	reading
	w      http.ResponseWriter
	r      *http.Request
	status json.RawMessage
}

func (f *follower) write(data []byte) error {
	control := http.NewResponseController(f.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience + heartbeat)) // not every writer has a connection
	if err := f.r.Context().Err(); err != nil {
		return err
	}
	if _, err := f.w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}

// round sends what is new, and waits for more.
func (f *follower) round(ctx context.Context) error {
	types := f.query.Types
	if f.chat {
		types = append(chatTypes(), decision.Decided, private.Switched)
	}
	var grown [2]<-chan struct{}
	kernels := f.kernels()
	for i, k := range kernels {
		wake, stop := k.Stream.Watch(types...)
		defer stop()
		grown[i] = wake
	}
	news, more, active, err := f.news(ctx)
	if err != nil {
		if ctx.Err() == nil {
			f.k.Log("web: " + f.k.Scrub(err.Error()))
		}
		return err
	}
	// A private stream that opened just now is not yet watched.
	if err := f.write(news); err != nil || more || len(f.kernels()) > len(kernels) {
		return err
	}
	select {
	case <-grown[0]:
	case <-grown[1]:
	case <-active:
	case <-ctx.Done():
	case <-f.k.Clock.After(heartbeat):
		return f.write([]byte("event: ping\ndata: {}\n\n"))
	}
	clock.Wait(ctx, f.k.Clock, breath, nil)
	return ctx.Err()
}

// news returns the events that have not been sent, and then a chat's status if it has changed.
func (f *follower) news(ctx context.Context) (news []byte, more bool, active <-chan struct{}, err error) {
	end := f.end()
	entries, more, err := f.read(ctx, f.from, true, usualPage)
	if err != nil {
		return nil, false, nil, err
	}
	for _, e := range entries {
		news = fmt.Appendf(news, "id: %s\ndata: %s\n\n", e.next, e.data)
		f.from = e.next
	}
	if !more { // so that a narrow filter does not search the same events again
		f.from = cursor{max(f.from[0], end[0]), max(f.from[1], end[1])}
	}
	if !f.chat {
		return news, more, nil, nil
	}
	status, active, err := f.chatStatus(deviceOf(f.r))
	if data := event.Pack(status); !bytes.Equal(data, f.status) {
		news = fmt.Appendf(news, "event: status\ndata: %s\n\n", data)
		f.status = data
	}
	return news, more, active, err
}
