package bridges

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// The types of event in the outbox's fold, besides say and notice.
const (
	// Sent records that a part of the event it names was delivered, or that the rest was given up.
	Sent = "sent"
	// Settled marks everything before it as delivered.
	Settled = "settled"
)

// Carrier is an outbox's way to send. A Hub is one, and may serve several outboxes.
type Carrier interface {
	Split(conversation, markdown string) []string
	Send(ctx context.Context, conversation string, out Outgoing) error
}

// Outbox delivers the says and notices of one stream: at least once, in order
// within a conversation, and with no conversation waiting for another.
type Outbox struct {
	k       *kernel.Kernel
	carrier Carrier
	state   *stream.Fold[queues]

	mu   sync.Mutex
	busy map[string]error // the conversations being served, each with its latest failure
}

// queues holds the unsent events of each conversation, oldest first.
type queues map[string][]unsent

type unsent struct {
	Seq int64 `json:"seq"`
	// Parts counts those that have been delivered.
	Parts int `json:"parts,omitempty"`
}

type sentData struct {
	Parts  int  `json:"parts"`
	More   bool `json:"more,omitempty"`
	Failed bool `json:"failed,omitempty"`
}

// NewOutbox adds the outbox's fold.
func NewOutbox(k *kernel.Kernel, carrier Carrier) *Outbox {
	state := stream.NewFold(k.Stream, "outbox", (*queues).apply)
	return &Outbox{k: k, carrier: carrier, state: state, busy: map[string]error{}}
}

// Part delivers while the daemon runs.
func (o *Outbox) Part() kernel.Part {
	return kernel.Part{Name: "outbox", Run: []func(context.Context){o.run}, Bookkeeping: []string{Sent}}
}

// Settle is the event to append after an imported or restored history, so that none of it is sent.
func Settle() event.Event { return event.Event{Type: Settled, Branch: inbox.Branch} }

func (q *queues) apply(e event.Event) {
	switch e.Type {
	case Settled:
		*q = nil
	case event.Say, event.Notice:
		// A terminal reads the stream itself, so whatever is stored has been delivered.
		if e.Conversation == "" || inbox.BridgeOf(e.Conversation) == inbox.Terminal {
			return
		}
		put(q, e.Conversation, append((*q)[e.Conversation], unsent{Seq: e.Seq}))
	case Sent:
		queue := (*q)[e.Conversation]
		data := event.Unpack[sentData](e.Data)
		switch {
		case len(queue) == 0 || !slices.Contains(e.Re, queue[0].Seq):
		case data.More:
			queue[0].Parts = data.Parts
		case len(queue) == 1:
			delete(*q, e.Conversation)
		default:
			(*q)[e.Conversation] = queue[1:]
		}
	}
}

// Backlog is what waits to be sent over one bridge.
type Backlog struct {
	Unsent int
	// Cause is why the latest attempt failed, or nil.
	Cause error
}

// Backlogs returns what waits, by the name of its bridge.
func (o *Outbox) Backlogs() map[string]Backlog {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := map[string]Backlog{}
	o.state.Read(func(q *queues) {
		for conversation, queue := range *q {
			b := all[inbox.BridgeOf(conversation)]
			b.Unsent += len(queue)
			if b.Cause == nil {
				b.Cause = o.busy[conversation]
			}
			all[inbox.BridgeOf(conversation)] = b
		}
	})
	return all
}

// run delivers until ctx ends.
func (o *Outbox) run(ctx context.Context) {
	var deliveries sync.WaitGroup
	defer deliveries.Wait()
	inherited := o.k.Stream.Last() // events up to here were queued by an earlier process
	o.k.Stream.OnEvents(ctx, func(context.Context) (time.Time, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.state.Read(func(q *queues) {
			for conversation, queue := range *q {
				if _, busy := o.busy[conversation]; !busy {
					o.busy[conversation] = nil
					// The last process may have died between a send and its record.
					d := &delivery{k: o.k, outbox: o, conversation: conversation, unsure: queue[0].Seq <= inherited}
					deliveries.Go(func() { d.run(ctx) })
				}
			}
		})
		return time.Time{}, nil
	}, event.Say, event.Notice)
}
