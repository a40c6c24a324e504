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
	// burstDelay gathers a burst of events into one read.
	burstDelay = 25 * time.Millisecond
)

// follow sends server-sent events until the caller goes or stalls.
// It queues nothing, and holds nothing while it writes.
func (s *server) follow(w http.ResponseWriter, r *http.Request, req eventsRequest) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	live := &follower{server: s, feed: req.feed, from: req.from, w: w, r: r}
	// The id lets a caller who named no place resume, though no event came before the connection broke.
	err := live.write(fmt.Appendf(nil, "retry: 2000\nid: %s\n\n", req.from))
	for err == nil {
		err = live.round(r.Context())
	}
}

// follower is one live connection.
type follower struct {
	server *server
	feed   feed
	from   cursor
	w      http.ResponseWriter
	r      *http.Request
	// status is the chat's, as it was last sent.
	status json.RawMessage
}

func (f *follower) write(data []byte) error {
	control := http.NewResponseController(f.w)
	_ = control.SetWriteDeadline(time.Now().Add(requestTime + heartbeat)) // not every writer has a connection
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
	types := f.feed.query.Types
	if f.feed.chat {
		types = append(chatTypes(), decision.Decided, private.Switched)
	}
	var grown [2]<-chan struct{}
	homes := f.feed.homes()
	for i, h := range homes {
		wake, stop := h.Stream.Watch(types...)
		defer stop()
		grown[i] = wake
	}
	news, more, active, err := f.news(ctx)
	if err != nil {
		if ctx.Err() == nil {
			f.server.home.Log.Info("web: " + err.Error())
		}
		return err
	}
	if err := f.write(news); err != nil {
		return err
	}
	// A private stream that opened just now is not yet watched, so the next round starts at once.
	if more || len(f.feed.homes()) > len(homes) {
		return nil
	}
	select {
	case <-grown[0]:
	case <-grown[1]:
	case <-active:
	case <-ctx.Done():
	case <-f.server.home.Clock.After(heartbeat):
		return f.write([]byte("event: ping\ndata: {}\n\n"))
	}
	clock.Wait(ctx, f.server.home.Clock, burstDelay, nil)
	return ctx.Err()
}

// news returns the events that have not been sent, and then a chat's status if it has changed.
func (f *follower) news(ctx context.Context) (news []byte, more bool, active <-chan struct{}, err error) {
	end := f.feed.end()
	entries, more, err := f.feed.read(ctx, f.from, true, usualPage)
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
	if !f.feed.chat {
		return news, more, nil, nil
	}
	status, active, err := f.server.chatStatus(deviceOf(f.r))
	if data := event.Pack(status); !bytes.Equal(data, f.status) {
		news = fmt.Appendf(news, "event: status\ndata: %s\n\n", data)
		f.status = data
	}
	return news, more, active, err
}
