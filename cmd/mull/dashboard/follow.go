package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"time"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
)

const (
	// heartbeat is how often a live connection shows that it is alive.
	heartbeat = 15 * time.Second
	// burstDelay gathers a burst of events into one read.
	burstDelay = 25 * time.Millisecond
	// previewDelay gathers the pieces of an answer, and previewDelayPerByte adds to that for a long one.
	previewDelay        = 80 * time.Millisecond
	previewDelayPerByte = 10 * time.Microsecond
)

// follow sends server-sent events until the caller goes or stalls.
// It queues nothing, and holds nothing while it writes.
func (s *server) follow(w http.ResponseWriter, r *http.Request, req eventsRequest) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	live := &follower{server: s, feed: req.feed, from: req.from, w: w, r: r, nextPing: s.home.Clock.After(heartbeat)}
	// The id lets a caller who named no place resume, though no event came before the connection broke.
	err := live.write(fmt.Appendf(nil, "retry: 2000\nid: %s\n\n", req.from))
	for err == nil {
		err = live.round(r.Context())
	}
}

// follower is one live connection.
type follower struct {
	server   *server
	feed     feed
	from     cursor
	w        http.ResponseWriter
	r        *http.Request
	nextPing <-chan time.Time
	// status and preview are the chat's, as they were last sent.
	status, preview json.RawMessage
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
		types = statusTypes()
	}
	wake := wakes{writing: make(chan struct{}, 1)}
	homes := f.feed.homes()
	for i, h := range homes {
		grown, stop := h.Stream.Watch(types...)
		defer stop()
		wake.grown[i] = grown
		if f.feed.chat {
			defer h.Speaker.Previews.Notify(wake.writing)()
		}
	}
	news, more, status, err := f.news(ctx)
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
	return f.wait(ctx, wake, status)
}

// wakes are the channels that say that there may be something to send.
type wakes struct {
	grown   [2]<-chan struct{}
	writing chan struct{}
}

// wait returns when another round is due.
func (f *follower) wait(ctx context.Context, wake wakes, status chatStatus) error {
	clk := f.server.home.Clock
	var due, look <-chan time.Time
	if !status.next.IsZero() {
		due = clk.After(status.next.Sub(clk.Now()))
	}
	writing := wake.writing
	for {
		select {
		case <-writing:
			// A long preview is read less often, since all of it is sent each time.
			writing, look = nil, clk.After(previewDelay+time.Duration(len(f.preview))*previewDelayPerByte)
			continue
		case <-look:
			if writing = wake.writing; bytes.Equal(f.previews(), f.preview) {
				continue
			}
			return nil
		case <-f.nextPing:
			f.nextPing = clk.After(heartbeat)
			return f.write([]byte("event: ping\ndata: {}\n\n"))
		case <-wake.grown[0]:
		case <-wake.grown[1]:
		case <-status.changed:
		case <-due:
		case <-ctx.Done():
		}
		clock.Wait(ctx, clk, burstDelay, nil)
		return ctx.Err()
	}
}

// chatPreview is a say that is still being written.
type chatPreview struct {
	Private bool          `json:"private,omitempty"`
	Text    string        `json:"text"`
	HTML    template.HTML `json:"html"`
}

// previews returns the says that are being written to the caller, as JSON, or nil if there are none.
func (f *follower) previews() json.RawMessage {
	if !f.feed.chat {
		return nil
	}
	var list []chatPreview
	for _, h := range f.feed.homes() {
		for _, words := range h.Speaker.Previews.For(f.feed.query.Conversation) {
			list = append(list, chatPreview{h.private, words, view.Markdown(words)})
		}
	}
	if len(list) == 0 {
		return nil
	}
	return event.Pack(list)
}

// news returns the events that have not been sent, and then a chat's previews and status if they have changed.
func (f *follower) news(ctx context.Context) (news []byte, more bool, status chatStatus, err error) {
	// The previews are read first. One that has ended by then has its stored say among the events.
	preview := f.previews()
	end := f.feed.end()
	entries, more, err := f.feed.read(ctx, f.from, true, usualPage)
	if err != nil {
		return nil, false, status, err
	}
	for _, e := range entries {
		news = fmt.Appendf(news, "id: %s\ndata: %s\n\n", e.next, e.data)
		f.from = e.next
	}
	if !more { // so that a narrow filter does not search the same events again
		f.from = cursor{max(f.from[0], end[0]), max(f.from[1], end[1])}
	}
	if !f.feed.chat {
		return news, more, status, nil
	}
	if !bytes.Equal(preview, f.preview) {
		news = fmt.Appendf(news, "event: preview\ndata: %s\n\n", cmp.Or(string(preview), "[]"))
		f.preview = preview
	}
	status, err = f.server.chatStatus(ctx, deviceOf(f.r))
	if data := event.Pack(status); !bytes.Equal(data, f.status) {
		news = fmt.Appendf(news, "event: status\ndata: %s\n\n", data)
		f.status = data
	}
	return news, more, status, err
}
