package loop

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop/prompt"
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

// commandOf returns the event for a reply's block, or the zero event if it has none.
func (b *Branch) commandOf(r Request, turn Result, speech *Speech) (event.Event, error) {
	if turn.Reply.Block == "" {
		return event.Event{}, nil
	}
	cause := blockCause(r, turn, speech)
	asked, err := b.k.Request(cause)
	elsewhere := func(m inbox.Open) bool { return m.Conversation != asked.Conversation }
	data := prompt.BlockData{
		// What went wrong in a reply must be read in a further turn.
		Rest:   turn.Reply.Rest && b.Spec.Name == event.Mind && len(speech.Problems)+len(speech.HeldBack) == 0,
		Work:   turn.Reply.Work,
		Shared: slices.ContainsFunc(turn.Prompt.Open, elsewhere),
	}
	command := event.Event{Type: event.Command, Cause: cause, Text: turn.Reply.Block}
	if data != (prompt.BlockData{}) {
		command.Data = event.Pack(data)
	}
	return command, err
}

// runBlock runs a turn's block and stores its output. life outlasts the turn, as a block that is adopted does.
func (b *Branch) runBlock(life, ctx context.Context, r Request, turn Result) (_ Result, err error) {
	b.show(Working, 0)
	command := turn.Command
	p := Start(life, b.k, b.Spec.Place, command, b.k.Config().Sandbox.Timeout.Duration, nil)
	defer p.StopWith(ctx)()

	if r.Adopter != nil && !b.endsSoon(p, r.Heard) {
		warnings := b.checkStuck(&turn, "carried on as a job")
		if turn.Output, err = r.Adopter.Adopt(life, p, command, warnings); err != nil {
			p.stop(err)
			p.Wait()
		}
		return turn, err
	}

	outcome := p.Wait()
	warnings := b.checkStuck(&turn, outcome.Text)
	output := OutputOf(command, outcome.Text)
	output.Exit = outcome.Exit
	if turn.Rests = outcome.State == Done && event.Unpack[prompt.BlockData](command.Data).Rest; turn.Rests {
		output.Data = event.Pack(prompt.BlockData{Rest: true})
	}
	err = b.k.Stream.Retry(life, func() error {
		stored, err := b.k.Stream.Append(append([]event.Event{output}, warnings...)...)
		if err == nil {
			turn.Output = stored[len(stored)-1].Seq
		}
		return err
	})
	if errors.Is(context.Cause(ctx), ErrStopped) {
		err = errors.Join(ErrStopped, err)
	}
	return turn, err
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
