package bridges

import (
	"context"
	"sync"

	"github.com/mull-agent/mull/internal/supervise"
)

// Queue lets a bridge read on while a post waits for a download or a
// transcription. Posts are heard in order within a chat, no chat waits for
// another, and an urgent chat command waits only for its sender's earlier ones in that chat.
type Queue struct {
	ctx  context.Context
	fail func(error)
	host Host
	// Urgent commands have room of their own, so that no flood keeps them out.
	room, urgentRoom chan struct{}
	running          sync.WaitGroup

	mu   sync.Mutex
	last map[waitingLine]chan struct{}
}

// waitingLine is what a post waits in: its chat's, or the one for its sender's urgent commands there.
type waitingLine struct {
	chat, sender string
	urgent       bool
}

// NewQueue returns a queue that holds up to room posts. An error goes to fail, which must
// end ctx, so that no later post is heard ahead of the one that has to come again.
func NewQueue(ctx context.Context, fail func(error), host Host, room int) *Queue {
	return &Queue{
		ctx: ctx, fail: fail, host: host, last: map[waitingLine]chan struct{}{},
		room: make(chan struct{}, room), urgentRoom: make(chan struct{}, room),
	}
}

// Add calls hear when it is p's turn, and returns a channel that closes if it
// succeeds. It reads only p's Text, Edit and Sender.ID, and blocks while the queue is full.
func (q *Queue) Add(chat string, p Post, hear func() error) <-chan struct{} {
	heard := make(chan struct{})
	line, room := waitingLine{chat: chat}, q.room
	if q.host.Urgent(p) {
		line, room = waitingLine{chat: chat, sender: p.Sender.ID, urgent: true}, q.urgentRoom
	}
	select {
	case room <- struct{}{}:
	case <-q.ctx.Done():
		return heard
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	before := q.last[line]
	q.last[line] = heard
	q.running.Go(func() {
		defer func() { <-room }()
		if q.ctx.Err() != nil || (before != nil && !Heard(q.ctx, before)) {
			return
		}
		if err := supervise.Catch(hear); err != nil {
			q.fail(err)
			return
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		close(heard)
		if q.last[line] == heard {
			delete(q.last, line)
		}
	})
	return heard
}

// Wait returns when nothing is under way. Call it after the last Add.
func (q *Queue) Wait() { q.running.Wait() }

// Heard waits for a channel from Add, and reports false if ctx ends first.
func Heard(ctx context.Context, post <-chan struct{}) bool {
	select {
	case <-post:
		return true
	case <-ctx.Done():
		return false
	}
}
