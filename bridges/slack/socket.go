package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack/socketmode"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/internal/text"
)

const (
	queueRoom = 1024
	// advanceEvery bounds how often a busy workspace adds a record of progress.
	advanceEvery = 30 * time.Minute
)

// session is one connection. The hub makes the next, so each begins by catching up.
type session struct {
	workspace
	host               bridges.Host
	socket             *socketmode.Client
	end                context.CancelCauseFunc
	group              sync.WaitGroup
	reading, reactions sync.WaitGroup
	// A direct chat's event waits in arrivals until what that chat missed has been queued in live, and then joins it.
	// What a channel missed has a queue of its own, so that no new post waits for it.
	arrivals, live, readBack *bridges.Queue
	progress                 bridges.Progress
	// backlogs maps a channel to its *backlog.
	backlogs sync.Map
	// advanced is when progress was last recorded, and nil until the session has caught up.
	advanced atomic.Pointer[time.Time]
	// unheard maps the *socketmode.Request of each post that is still queued to when that was written.
	unheard sync.Map
}

var errRefresh = errors.New("the connection was closed")

// Run implements bridges.Bridge.
func (b *Bridge) Run(ctx context.Context, host bridges.Host) error {
	me, err := b.Me(ctx)
	if err != nil {
		return err
	}
	if b.appToken == "" {
		return unset(b.config.AppTokenEnv)
	}
	host.Report(me.Lacks())
	for {
		began := time.Now()
		// Slack ends a sound connection every few hours, which is no cause for a wait or a report.
		err := b.connect(ctx, host, me)
		if !errors.Is(err, errRefresh) || time.Since(began) < time.Minute {
			return err
		}
	}
}

func (b *Bridge) connect(ctx context.Context, host bridges.Host, me Identity) error {
	progress, err := host.Progress()
	if err != nil {
		return err
	}
	s := &session{
		workspace: workspace{Bridge: b, me: me},
		host:      host,
		progress:  progress,
		socket:    socketmode.New(b.api, socketmode.OptionDialer(b.dialer)),
	}
	ctx, s.end = context.WithCancelCause(ctx)
	fail := func(err error) { s.end(explain("the bot token", err)) }
	s.arrivals = bridges.NewQueue(ctx, fail, host, queueRoom)
	s.live = bridges.NewQueue(ctx, fail, host, queueRoom)
	s.readBack = bridges.NewQueue(ctx, fail, host, queueRoom)
	defer s.close()
	s.spawn(func() error { return explain("the app-level token", s.socket.RunContext(ctx)) })
	opening := time.AfterFunc(2*callTimeout, func() { s.end(errors.New("the connection took too long to open")) })
	defer opening.Stop()
	for connected := false; ; {
		var e socketmode.Event
		select {
		case e = <-s.socket.Events:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		switch e.Type {
		case socketmode.EventTypeConnecting:
			if connected {
				return errRefresh
			}
		case socketmode.EventTypeConnected:
			connected = opening.Stop()
			host.Connected()
			s.spawn(func() error { return explain("the bot token", s.catchUp(ctx)) })
		default:
			if err := s.event(ctx, e); err != nil {
				return err
			}
		}
	}
}

// spawn runs part of the session, whose failure ends the whole.
func (s *session) spawn(run func() error) {
	s.group.Go(func() {
		if err := supervise.Catch(run); err != nil {
			s.end(err)
		}
	})
}

// close ends the session. It waits for each group of goroutines only after those that add to it.
func (s *session) close() {
	s.end(nil)
	s.group.Wait()
	s.arrivals.Wait()
	s.reading.Wait()
	s.live.Wait()
	s.readBack.Wait()
	s.reactions.Wait()
}

func (s *session) event(ctx context.Context, e socketmode.Event) error {
	request := e.Request
	if failure, ok := e.Data.(error); ok && e.Type == socketmode.EventTypeConnectionError {
		return explain("the app-level token", failure)
	}
	// The library refuses an event with any part that it does not know, which we may not even need.
	if bad, ok := e.Data.(*socketmode.ErrorBadMessage); ok && json.Unmarshal(bad.Message, &request) != nil {
		s.host.Report(errors.New("an event that is not JSON was ignored"))
		return nil
	}
	switch {
	case request == nil:
	case request.NumConnections > 1:
		s.host.Report(errors.New("this app has another connection; " +
			"if that is another program, it takes some of the messages, so give each its own app"))
	case request.EnvelopeID != "":
		s.arrive(ctx, request)
	}
	return nil
}

// envelope is the little that is needed of an event or a press.
type envelope struct {
	Event json.RawMessage
	Type  string
	// The rest is for a press.
	User      struct{ ID string }
	Channel   struct{ ID string }
	Message   message
	TriggerID string `json:"trigger_id"`
	Actions   []struct{ Value string }
}

// arrive queues an event. One in a direct chat goes behind what that chat missed, which may hold a !private.
func (s *session) arrive(ctx context.Context, request *socketmode.Request) {
	m, err := decode(request.Payload)
	s.host.Report(err)
	if m.TS != "" && m.press == "" {
		s.unheard.Store(request, timeOf(m.TS))
	}
	s.arrivals.Add(m.Channel, s.glance(m), func() error {
		switch {
		case m.Type == "app_uninstalled" || m.Type == "tokens_revoked":
			if _, err := s.Me(ctx); err != nil {
				return err
			}
		case isDirect(m.Channel) && !s.isUrgent(m):
			if !bridges.Heard(ctx, s.backlog(ctx, m.Channel).queued) {
				return context.Cause(ctx)
			}
		}
		s.enqueue(ctx, s.live, m, func() error { return s.acknowledge(ctx, request, m) })
		return nil
	})
}

// glance returns as much of a post as a queue needs, without asking Slack anything.
func (s *session) glance(m message) bridges.Post {
	return bridges.Post{
		Text: s.withoutOurName(strings.TrimSpace(m.Text)), Edit: m.Edited.TS, Sender: bridges.Sender{ID: m.User},
	}
}

func (s *session) isUrgent(m message) bool { return s.host.Urgent(s.glance(m)) }

// enqueue hears m in its turn, and then calls stored.
func (s *session) enqueue(ctx context.Context, q *bridges.Queue, m message, stored func() error) (heard <-chan struct{}) {
	return q.Add(m.Channel, s.glance(m), func() error {
		react, err := s.hear(ctx, m)
		if err != nil {
			return err
		}
		if react {
			s.reactions.Go(func() { s.react(ctx, m) })
		}
		return stored()
	})
}

func (s *session) acknowledge(ctx context.Context, request *socketmode.Request, m message) error {
	s.unheard.Delete(request)
	if err := s.socket.AckCtx(ctx, request.EnvelopeID, nil); err != nil {
		return err
	}
	last := s.advanced.Load()
	due := last != nil && m.TS != "" && time.Since(*last) > advanceEvery
	if due && s.advanced.CompareAndSwap(last, new(time.Now())) {
		return s.advance(timeOf(m.TS))
	}
	return nil
}

// advance records progress up to t, but no further than the oldest post that is still
// queued. If the session ends first, only the next read-back can bring that post again.
func (s *session) advance(t time.Time) error {
	for _, value := range s.unheard.Range {
		if written := value.(time.Time); written.Before(t) {
			t = written
		}
	}
	return s.host.Advance(t)
}

// decode returns the message in a payload, or one with no TS. Its errors quote nothing that a person wrote.
func decode(payload []byte) (message, error) {
	var e envelope
	var m message
	if json.Unmarshal(payload, &e) != nil {
		return m, errors.New("an event that could not be read was ignored")
	}
	if e.Type == "block_actions" && len(e.Actions) > 0 {
		return message{
			Type: "press", Channel: e.Channel.ID, User: e.User.ID, Text: e.Actions[0].Value,
			TS: e.Message.TS, ThreadTS: e.Message.ThreadTS, press: e.TriggerID,
		}, nil
	}
	err := json.Unmarshal(e.Event, &m)
	switch m.Type {
	case "app_uninstalled", "tokens_revoked":
		return message{Type: m.Type}, nil
	case "message", "app_mention":
		if err == nil {
			return m, nil
		}
	}
	return message{}, fmt.Errorf("an event of the unknown type %q was ignored",
		text.Line(strings.TrimSpace(e.Type+" "+m.Type), 60))
}
