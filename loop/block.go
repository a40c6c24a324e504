package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox"
)

const (
	// A block holds the mind this long at most, and only grace once a message has come.
	patience = time.Minute
	grace    = 2 * time.Second
	// keptOutput is how much of a command's output is stored, from its two ends.
	keptOutput = 30_000
)

// process is a command in the sandbox.
type process struct {
	output *sandbox.Capture
	stop   context.CancelCauseFunc
	// done ends when the command has, and then result and err are set.
	done   context.Context
	result sandbox.Result
	err    error
}

// start runs the text of a command event, or of the event that started a job.
func (l *Loop) start(ctx context.Context, at place, command event.Event, timeout time.Duration, stdin io.Reader) *process {
	ctx, stop := context.WithCancelCause(ctx)
	done, finish := context.WithCancel(context.WithoutCancel(ctx))
	p := &process{output: sandbox.NewCapture(keptOutput), stop: stop, done: done}
	script := command.Text
	if at.dir != "" {
		script = "cd '" + strings.ReplaceAll(at.dir, "'", `'\''`) + "' || exit; " + script
	}
	l.work.group.Go(func() {
		defer finish()
		defer stop(nil)
		p.result, p.err = at.box.Run(ctx, sandbox.Command{
			Script: script, Env: []string{sandbox.TokenEnv + "=" + l.Token(command)}, Stdin: stdin, Timeout: timeout, Output: p.output,
		})
		if p.err != nil && ctx.Err() != nil {
			p.err = context.Cause(ctx)
		}
	})
	return p
}

const (
	outcomeUnknown = "Outcome unknown: the command was interrupted, and was not run again. Check what it did before you repeat it."
	stoppedNote    = "It was stopped. What it had done by then stays done."
)

// outcome says how a command that is done went.
func (p *process) outcome() outcome {
	o := outcome{state: jobs.Failed, exit: &p.result.Exit, text: p.output.String()}
	_, limited := errors.AsType[jobs.OverLimit](p.err)
	var note string
	switch {
	case errors.Is(p.err, errStopped):
		o.state, o.exit, note = jobs.Stopped, nil, stoppedNote
	case errors.Is(p.err, sandbox.ErrLost), errors.Is(p.err, context.Canceled):
		o.state, o.exit, note = jobs.Unknown, nil, outcomeUnknown
	case limited:
		o.exit, note = nil, "It was killed: "+p.err.Error()+"."
	case p.err != nil:
		o.exit, note = new(126), "It did not run: "+p.err.Error()
	case p.result.TimedOut:
		note = "It ran out of time and was killed."
	case p.result.OutOfMemory:
		note = "The sandbox ran out of memory."
	case p.result.Exit == 0:
		o.state = jobs.Done
	}
	if note != "" {
		o.text = withNote(o.text, note)
	}
	return o
}

func withNote(output, note string) string {
	return strings.TrimPrefix(strings.TrimSuffix(output, "\n")+"\n["+note+"]", "\n")
}

// runBlock runs a turn's block and stores its output. life outlasts the turn,
// as a block that becomes a job does.
func (b *branch) runBlock(life, turn context.Context, a *attempt) error {
	p := b.start(life, b.place, a.command, b.Config().Sandbox.Timeout.Duration, nil)
	defer context.AfterFunc(turn, func() { p.stop(context.Cause(turn)) })()
	if b.name == event.Mind {
		b.show(Working, 0)
		if b.outlasts(p, a.began) {
			return b.detach(life, p, a)
		}
	}
	<-p.done.Done()

	o := p.outcome()
	output := event.Event{Type: event.Output, Branch: b.name, Cause: a.cause, Re: []int64{a.command.Seq}, Exit: o.exit, Text: o.text}
	err := b.storeOutput(life, a, output.Text, func(int64) []event.Event { return []event.Event{output} })
	if errors.Is(context.Cause(turn), errStopped) {
		return errors.Join(errStopped, err)
	}
	return err
}

// outlasts waits for a block for as long as the mind can, and reports whether it still runs.
func (b *branch) outlasts(p *process, heard int64) bool {
	waiting, cancel := context.WithCancel(p.done)
	defer cancel()
	go func() {
		if b.awaitMessage(waiting, heard) {
			clock.Wait(waiting, b.clock(), grace, nil)
			cancel()
		}
	}()
	clock.Wait(waiting, b.clock(), patience, nil)
	return p.done.Err() == nil
}

// storeOutput appends the events that end a turn, and the stuck guard's warning.
// result is what the guard compares.
func (b *branch) storeOutput(ctx context.Context, a *attempt, result string, events func(next int64) []event.Event) error {
	var warning []event.Event
	switch repeats := b.stuck.note(a.command.Text, result); {
	case repeats >= restAfter:
		a.stuck = true
		warning = append(warning, b.correction(a.cause, "You are still repeating yourself, so you are being made to rest. Do something different, or say that you are stuck."))
	case repeats > 0:
		warning = append(warning, b.correction(a.cause, "You have run the same commands several times with the same result. Change your approach, or rest."))
	}
	return b.Stream.Retry(ctx, func() error {
		stored, err := b.Stream.Update(func(next int64) ([]event.Event, error) { return append(events(next), warning...), nil })
		if err == nil {
			a.output = stored[len(stored)-1].Seq
		}
		return err
	})
}

// detach lets a block carry on as a job.
func (b *branch) detach(ctx context.Context, p *process, a *attempt) error {
	var id string
	asked, err := b.Asker(a.cause)
	if err == nil {
		err = b.storeOutput(ctx, a, "carried on as a job", func(next int64) []event.Event {
			id = jobs.ID(next)
			spec := jobs.Spec{Kind: jobs.Command, Parent: b.name, Block: a.command.Seq}
			re := []int64{a.command.Seq}
			note := fmt.Sprintf("Still running, now as job %s. Its result will come as an observation; do not wait for it.", id)
			return []event.Event{
				{Type: jobs.Started, Branch: id, Cause: a.cause, From: asked.From, Re: re, Text: a.command.Text, Data: event.Pack(spec)},
				{Type: event.Output, Branch: b.name, Cause: a.cause, Re: re, Text: withNote(p.output.String(), note)},
			}
		})
	}
	if err != nil {
		p.stop(err)
		return err
	}
	ctx, release := b.work.begin(ctx, id, a.cause, b.place)
	b.work.group.Go(func() {
		defer release()
		b.finish(ctx, id, p)
	})
	return nil
}
