package loop

import (
	"context"
	"errors"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
)

const (
	// longestBlock is how long a turn waits for a block that can be adopted.
	longestBlock = time.Minute
	// afterMessage is how much longer it waits once a message has come.
	afterMessage = 2 * time.Second
)

// Adopter takes over a block that would hold the mind for too long.
type Adopter interface {
	// Adopt stores an output that says where the block carries on, followed by the
	// events in after, and returns the seq of the last. It then sees the process to its end.
	Adopt(ctx context.Context, p *Process, command event.Event, after []event.Event) (last int64, err error)
}

// runBlock runs a turn's block, stores its output, and returns the seq of the last event
// that it stored. life outlasts the turn, as a block that is adopted does.
func (b *Branch) runBlock(
	life, turn context.Context, r Request, command event.Event,
) (last int64, stuck bool, err error) {
	b.show(Working, 0)
	p := Start(life, b.k, b.Spec.Place, command, b.k.Config().Sandbox.Timeout.Duration, nil)
	defer p.StopWith(turn)()

	if r.Adopter != nil && !b.endsSoon(p, r.Heard) {
		warnings, stuck := b.checkStuck(command, "carried on as a job")
		if last, err = r.Adopter.Adopt(life, p, command, warnings); err != nil {
			p.stop(err)
			p.Wait()
		}
		return last, stuck, err
	}

	outcome := p.Wait()
	warnings, stuck := b.checkStuck(command, outcome.Text)
	output := OutputOf(command, outcome.Text)
	output.Exit = outcome.Exit
	err = b.k.Stream.Retry(life, func() error {
		stored, err := b.k.Stream.Append(append([]event.Event{output}, warnings...)...)
		if err == nil {
			last = stored[len(stored)-1].Seq
		}
		return err
	})
	if errors.Is(context.Cause(turn), ErrStopped) {
		err = errors.Join(ErrStopped, err)
	}
	return last, stuck, err
}

// endsSoon waits for a block for as long as the mind can, and reports whether it has ended.
func (b *Branch) endsSoon(p *Process, heard int64) bool {
	waiting, giveUp := context.WithCancel(p.done)
	defer giveUp()
	go func() {
		if awaitMessage(waiting, b.k, heard) {
			clock.Wait(waiting, b.k.Clock, afterMessage, nil)
			giveUp()
		}
	}()
	clock.Wait(waiting, b.k.Clock, longestBlock, nil)
	return p.done.Err() != nil
}

// OutputOf returns the event that holds a command's output.
func OutputOf(command event.Event, text string) event.Event {
	return event.Event{
		Type: event.Output, Branch: command.Branch, Cause: command.Cause, Re: []int64{command.Seq}, Text: text,
	}
}

// CloseInterrupted gives an output to a command that an earlier process left without one. It does not run it again.
func CloseInterrupted(k *kernel.Kernel, seq int64) error {
	command, err := k.Stream.Get(seq)
	if err != nil {
		return err
	}
	return k.Stream.Record(OutputOf(command, WithNote("", UnknownNote)))
}
