package bridges

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// The types of event in the outbox's fold, besides say and notice.
const (
	// Sent records that a part of the event it names was delivered, or that the rest was given up.
	Sent = "sent"
	// Settled marks everything before it as delivered.
	Settled = "settled"
)

// MaxWaiting is how many posts one piece of work may have waiting before a block's next is refused.
const MaxWaiting = 30

// ErrTooManyWaiting is that refusal.
var ErrTooManyWaiting = fmt.Errorf("%d of your posts already wait to be sent, and a chat takes one a second; "+
	"put the rest together in one say, or in a file", MaxWaiting)

// Carrier is an outbox's way to send. A Hub is one, and may serve several outboxes.
type Carrier interface {
	// Reword returns a notice's text as its chat is to show it.
	Reword(notice event.Event) string
	Split(conversation, markdown string) []string
	// Send returns the service's id for the post, if the post can be changed later.
	Send(ctx context.Context, conversation string, out Outgoing) (post string, err error)
	CanEdit(conversation string) bool
}

// Outbox delivers the says and notices of one stream: at least once, in order
// within a conversation, and with no conversation waiting for another.
type Outbox struct {
	k       *kernel.Kernel
	carrier Carrier
	state   *stream.Fold[outboxState]

	mu   sync.Mutex
	busy map[string]error // the conversations being served, each with its latest failure
}

type outboxState struct {
	// Queues holds the unsent events of each conversation, oldest first.
	Queues map[string][]unsent
	// Questions holds the posts whose buttons are still live.
	Questions []question
}

// keptQuestions is well above the decisions that can be pending.
const keptQuestions = 1000

// question is a post that puts a decision.
type question struct {
	Decision, Notice   int64
	Conversation, Post string
}

type unsent struct {
	Seq int64 `json:"seq"`
	// Parts counts those that have been delivered.
	Parts int `json:"parts,omitempty"`
	// Cause is set for what the agent wrote, as against a notice.
	Cause event.Cause `json:"cause,omitempty"`
	// Settles is set if the event is the answer to a question.
	Settles question `json:"settles,omitzero"`
}

type sentData struct {
	Parts  int  `json:"parts"`
	Failed bool `json:"failed,omitempty"`
	result
}

// result is what came of sending one part.
type result struct {
	More bool `json:"more,omitempty"`
	// Post is the service's id for the part. File is set if it is a file, and Decision if it has buttons.
	Post     string `json:"post,omitempty"`
	File     bool   `json:"file,omitempty"`
	Decision int64  `json:"decision,omitempty"`
}

// NewOutbox adds the outbox's fold.
func NewOutbox(k *kernel.Kernel, carrier Carrier) *Outbox {
	state := stream.NewFold(k.Stream, "outbox/2", (*outboxState).apply)
	return &Outbox{k: k, carrier: carrier, state: state, busy: map[string]error{}}
}

// Part delivers while the daemon runs.
func (o *Outbox) Part() kernel.Part {
	return kernel.Part{Name: "outbox", Run: []func(context.Context){o.run}, Bookkeeping: []string{Sent}}
}

// Settle is the event to append after an imported or restored history, so that none of it is sent.
func Settle() event.Event { return event.Event{Type: Settled, Branch: inbox.Branch} }

func (s *outboxState) apply(e event.Event) {
	switch e.Type {
	case Settled:
		*s = outboxState{}
	case event.Say, Revised:
		s.add(e.Conversation, unsent{Seq: e.Seq, Cause: cmp.Or(e.Cause, event.Self)})
	case event.Notice:
		s.add(e.Conversation, unsent{Seq: e.Seq})
	case decision.Decided:
		s.Questions = slices.DeleteFunc(s.Questions, func(q question) bool {
			settled := slices.Contains(e.Re, q.Decision)
			if settled {
				s.add(q.Conversation, unsent{Seq: e.Seq, Settles: q})
			}
			return settled
		})
	case Sent:
		s.sent(e)
	}
}

func (s *outboxState) add(conversation string, u unsent) {
	// A terminal reads the stream itself, so whatever is stored has been delivered.
	if conversation != "" && inbox.BridgeOf(conversation) != inbox.Terminal {
		put(&s.Queues, conversation, append(s.Queues[conversation], u))
	}
}

func (s *outboxState) sent(e event.Event) {
	queue := s.Queues[e.Conversation]
	data := event.Unpack[sentData](e.Data)
	if data.Decision != 0 && data.Post != "" && len(e.Re) > 0 {
		s.Questions = last(append(s.Questions, question{data.Decision, e.Re[0], e.Conversation, data.Post}), keptQuestions)
	}
	named := func(u unsent) bool { return slices.Contains(e.Re, u.Seq) }
	if data.More {
		if len(queue) > 0 && named(queue[0]) {
			queue[0].Parts = data.Parts
		}
		return
	}
	if queue = slices.DeleteFunc(queue, named); len(queue) > 0 {
		s.Queues[e.Conversation] = queue
	} else {
		delete(s.Queues, e.Conversation)
	}
}

// Waiting counts the posts of one piece of work that are yet to be sent.
func (o *Outbox) Waiting(cause event.Cause) (n int) {
	o.state.Read(func(s *outboxState) {
		for _, queue := range s.Queues {
			for _, u := range queue {
				if u.Cause == cause {
					n++
				}
			}
		}
	})
	return n
}

// StopFor gives up the unsent says of a person's work, and returns how many there were. For the
// owner it gives up anyone's, except the mind's answers to other people, who would never hear back.
func (o *Outbox) StopFor(person string) (dropped int, err error) {
	queues := map[string][]unsent{}
	o.state.Read(func(s *outboxState) {
		for conversation, queue := range s.Queues {
			queues[conversation] = slices.Clone(queue)
		}
	})
	var events []event.Event
	for conversation, queue := range queues {
		var seqs []int64
		for _, u := range queue {
			stops, err := o.stops(person, u)
			if err != nil {
				return 0, err
			}
			if stops {
				seqs = append(seqs, u.Seq)
			}
		}
		if len(seqs) == 0 {
			continue
		}
		dropped += len(seqs)
		events = append(events, event.Event{
			Type: Sent, Branch: inbox.Branch, Conversation: conversation, Re: seqs, Data: event.Pack(sentData{Failed: true}),
		}, event.Event{
			Type: event.Observation, Origin: "outbox",
			Text: fmt.Sprintf("%s stopped the work, so %s to %s went unsent, from event %d on.",
				person, text.Count(len(seqs), "say"), conversation, seqs[0]),
		})
	}
	if dropped == 0 {
		return 0, nil
	}
	return dropped, o.k.Stream.Record(events...)
}

func (o *Outbox) stops(person string, u unsent) (bool, error) {
	if u.Cause == "" {
		return false, nil
	}
	e, err := o.k.Stream.Get(u.Seq)
	if err != nil || e.Type != event.Say {
		return false, err
	}
	asked, err := o.k.Request(e.Cause)
	if e.InReply() && len(e.Re) > 0 {
		return e.To == person, err // one reply can answer several people, and has only one cause
	}
	return asked.From == person || person == event.Owner, err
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
	o.state.Read(func(s *outboxState) {
		for conversation, queue := range s.Queues {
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
		o.state.Read(func(s *outboxState) {
			for conversation, queue := range s.Queues {
				if _, busy := o.busy[conversation]; !busy {
					o.busy[conversation] = nil
					// The last process may have died between a send and its record.
					d := &delivery{k: o.k, outbox: o, conversation: conversation, unsure: queue[0].Seq <= inherited}
					deliveries.Go(func() { d.run(ctx) })
				}
			}
		})
		return time.Time{}, nil
	}, event.Say, event.Notice, Revised, decision.Decided)
}
