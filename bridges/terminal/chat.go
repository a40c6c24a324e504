package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// ChatOptions connect a chat to a terminal and to the stream.
type ChatOptions struct {
	In    *os.File
	Out   io.Writer
	Style Style
	// Events are all shown, the person's own messages among them.
	Events <-chan event.Event
	// Footer carries the line of status under the input. It may be nil.
	Footer <-chan string
	// Send returns once a message is durable. Calls come one at a time, in order.
	Send func(ctx context.Context, text string) error
	// History is what the person typed in earlier chats, oldest first.
	History  []string
	Greeting string
}

const (
	quitCommand = "/quit"
	// maxLine is the longest piped line. Send decides how long a message may be.
	maxLine = 4 << 20
	// answerWait is how long piped input waits for its answers.
	answerWait = time.Minute
)

// Chat shows events and sends what the person types, until they leave, Events
// closes or ctx ends. None of those is an error.
//
// Without a terminal, each line of In is a message and a failed Send is an
// error. At the end of a pipe or file, Chat waits up to a minute for the answers.
func Chat(ctx context.Context, opts ChatOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out, isFile := opts.Out.(*os.File)
	if !isFile || !isTerminal(out) || !isTerminal(opts.In) || os.Getenv("TERM") == "dumb" {
		return chatByLine(ctx, opts)
	}
	if err := greet(opts); err != nil {
		return err
	}
	program := tea.NewProgram(newEditor(ctx, opts), tea.WithInput(opts.In), tea.WithOutput(out),
		tea.WithoutSignalHandler())
	done := make(chan struct{})
	go func() {
		defer close(done)
		relay(ctx, program, opts)
	}()
	_, err := program.Run()
	cancel()
	<-done
	return err
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func greet(opts ChatOptions) error {
	if opts.Greeting == "" {
		return nil
	}
	_, err := fmt.Fprintln(opts.Out, strings.TrimRight(text.Harmless(opts.Greeting), "\n"))
	return err
}

// relay feeds the editor from one goroutine, which keeps events in order.
func relay(ctx context.Context, program *tea.Program, opts ChatOptions) {
	defer program.Send(leave{})
	for {
		select {
		case <-ctx.Done():
			return
		case e, ok := <-opts.Events:
			if !ok {
				return
			}
			program.Send(tea.Println(strings.TrimSuffix(Render(e, opts.Style.fit(opts.Out)), "\n"))())
		case line, ok := <-opts.Footer:
			if ok {
				program.Send(status(line))
			} else {
				opts.Footer = nil
			}
		}
	}
}

// chatByLine is a chat with no editor.
func chatByLine(ctx context.Context, opts ChatOptions) error {
	if isTerminal(opts.In) {
		if err := greet(opts); err != nil {
			return err
		}
	}
	// Sending has its own goroutine, since Send may wait for Events to be read.
	sending := make(chan struct{})
	ended := make(chan error, 1)
	go func() { ended <- sendLines(ctx, opts, sending) }()
	var deadline <-chan time.Time
	// unseen counts the lines that have not come back as events, and open are those that have and are not yet answered.
	var unseen int
	var open []int64
	for deadline == nil || unseen > 0 || len(open) > 0 {
		select {
		case <-ctx.Done():
			return nil
		case <-deadline:
			return nil
		case <-sending:
			unseen++
		case err := <-ended:
			if errors.Is(err, errQuit) || ctx.Err() != nil {
				return nil
			}
			if err != nil || isTerminal(opts.In) {
				return err
			}
			deadline = time.After(answerWait)
		case _, ok := <-opts.Footer:
			if !ok {
				opts.Footer = nil
			}
		case e, ok := <-opts.Events:
			if !ok {
				return nil
			}
			if _, err := io.WriteString(opts.Out, Render(e, opts.Style.fit(opts.Out))); err != nil {
				return err
			}
			switch e.Type {
			case event.Message, inbox.ChatCommand:
				if unseen > 0 {
					unseen--
					open = append(open, e.Seq)
				}
			case event.Say, event.Pass, event.Notice:
				// A notice that names a message says why no answer is coming soon.
				open = slices.DeleteFunc(open, func(seq int64) bool { return slices.Contains(e.Re, seq) })
			}
		}
	}
	return nil
}

var errQuit = errors.New("the person left")

// sendLines sends each line of the input, announcing it first.
func sendLines(ctx context.Context, opts ChatOptions, sending chan<- struct{}) error {
	lines := bufio.NewScanner(opts.In)
	lines.Buffer(nil, maxLine)
	n := 1
	for ; lines.Scan(); n++ {
		message := strings.TrimPrefix(lines.Text(), "\ufeff")
		switch strings.TrimSpace(message) {
		case "":
			continue
		case quitCommand:
			return errQuit
		}
		select {
		case sending <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		if err := opts.Send(ctx, message); err != nil {
			return fmt.Errorf("line %d was not sent, nor any after it: %w", n, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is too long for a message, so it was not sent, nor any after it; "+
			"put it in a file", n)
	}
	return lines.Err()
}
