package loop

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

// keptOutput is how many bytes of a command's output are stored, from its two ends.
const keptOutput = 1 << 20

// Place is where a branch's commands run.
type Place struct {
	Box sandbox.Runner
	// Dir, if set, is where they start instead of the desk.
	Dir string
}

// Process is a command in the sandbox.
type Process struct {
	output *sandbox.Capture
	// forgotten reports whether the command has lost text to forget.
	forgotten func() bool
	stop      context.CancelCauseFunc
	// done ends when the command has, and then result and err are set.
	done   context.Context
	result sandbox.Result
	err    error
}

// Start runs the text of an event as bash. The caller must Wait for it.
func Start(
	ctx context.Context, k *kernel.Kernel, at Place, command event.Event, timeout time.Duration, stdin io.Reader,
) *Process {
	ctx, stop := context.WithCancelCause(ctx)
	done, finish := context.WithCancel(context.WithoutCancel(ctx))
	forgotten := func() bool {
		stored, err := k.Stream.Get(command.Seq)
		return err == nil && stored.Erased // a command that cannot be read is no reason to lose its output
	}
	p := &Process{output: sandbox.NewCapture(keptOutput), forgotten: forgotten, stop: stop, done: done}

	script := command.Text
	if at.Dir != "" {
		script = "cd " + text.ShellQuote(at.Dir) + " || exit; " + script
	}
	token := k.Token(kernel.Caller{Branch: command.Branch, Cause: command.Cause, Command: command.Seq})
	go func() {
		defer finish()
		defer stop(nil)
		defer k.Revoke(token)
		p.err = supervise.Catch(func() (err error) {
			p.result, err = at.Box.Run(ctx, sandbox.Command{
				Script: script, Env: []string{call.TokenEnv + "=" + token, "MULL_BRANCH=" + command.Branch},
				Stdin: stdin, Timeout: timeout, Output: p.output,
			})
			return err
		})
		if p.err != nil && ctx.Err() != nil {
			p.err = context.Cause(ctx)
		}
	}()
	return p
}

// StopWith also stops the process when ctx ends, until release is called.
func (p *Process) StopWith(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() { p.stop(context.Cause(ctx)) })
}

// Output is what the command has printed so far, as a screen would show it.
// Forget cannot search what is not yet stored, so none is given of a command that it has reached.
func (p *Process) Output() string {
	if p.forgotten() {
		return WithNote("", "Its output is left out, since the command held something that has since been forgotten.")
	}
	return text.Screen(p.output.String())
}

// State is how a piece of work stands.
type State string

// The states in which work ends.
const (
	Done    State = "done"
	Failed  State = "failed"
	Stopped State = "stopped"
	Unknown State = "outcome unknown"
)

// Outcome is how a piece of work went. Exit is nil if there is no exit status, or it is not known.
type Outcome struct {
	State State
	Exit  *int
	Text  string
}

// What the model is told of work that did not end by itself.
const (
	UnknownNote = "Outcome unknown: the command was interrupted, and was not run again. " +
		"Check what it did before you repeat it."
	StoppedNote = "It was stopped. What it had done by then stays done."
)

// OverLimit is the cause with which work is cancelled when it has used up its time or its money.
type OverLimit string

func (o OverLimit) Error() string { return string(o) }

// Wait returns how the command went, once it has ended.
func (p *Process) Wait() Outcome {
	<-p.done.Done()
	const cannotRun = 126 // as in a shell
	output, exit := p.Output(), &p.result.Exit
	_, overLimit := errors.AsType[OverLimit](p.err)
	switch {
	case errors.Is(p.err, ErrStopped):
		return Outcome{Stopped, nil, WithNote(output, StoppedNote)}
	case errors.Is(p.err, sandbox.ErrLost), errors.Is(p.err, context.Canceled):
		return Outcome{Unknown, nil, WithNote(output, UnknownNote)}
	case overLimit:
		return Outcome{Failed, nil, WithNote(output, "It was killed: "+p.err.Error()+".")}
	case p.err != nil:
		return Outcome{Failed, new(cannotRun), WithNote(output, "It did not run: "+p.err.Error())}
	case p.result.TimedOut:
		return Outcome{Failed, exit, WithNote(output, "It ran out of time and was killed.")}
	case p.result.OutOfMemory:
		return Outcome{Failed, exit, WithNote(output, "The sandbox ran out of memory.")}
	case p.result.Exit != 0:
		return Outcome{Failed, exit, output}
	}
	return Outcome{Done, exit, output}
}

// WithNote puts a note of the kernel's after a command's output, on a line of its own.
func WithNote(output, note string) string {
	return strings.TrimPrefix(strings.TrimSuffix(output, "\n")+"\n["+note+"]", "\n")
}
