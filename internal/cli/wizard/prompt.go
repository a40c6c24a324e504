package wizard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/mull-agent/mull/internal/text"
)

const (
	maxAnswer = 16 << 10
	pageSize  = 20
)

// ErrEnded means that the input ended before a question was answered.
var ErrEnded = errors.New("the input ended before the last question; nothing was saved")

// Prompt asks questions a line at a time. It never reads past the line that it
// needs, so the rest of In is left for the next reader. Once a context has ended
// a question, a read is still waiting on In: do not use In again.
type Prompt struct {
	In  io.Reader
	Out io.Writer
	// Defaults has each question take its default once In has ended, as for a command that was given flags.
	Defaults bool
}

// Say prints a line, with any terminal escapes in it disarmed.
func (p Prompt) Say(format string, args ...any) { p.print(format+"\n", args...) }

func (p Prompt) print(format string, args ...any) {
	// There is nowhere to report that the terminal is gone; the next read fails.
	_, _ = io.WriteString(p.Out, text.Harmless(fmt.Sprintf(format, args...)))
}

// Ask repeats question until accept, which may be nil, takes the answer. An empty answer means fallback.
func (p Prompt) Ask(ctx context.Context, question, fallback string, accept func(string) error) (string, error) {
	if fallback != "" {
		question += " [" + fallback + "]"
	}
	for {
		p.print("%s: ", question)
		answer, err := await(ctx, p.line)
		if errors.Is(err, ErrEnded) && p.Defaults {
			p.Say("")
			if accept != nil && accept(fallback) != nil {
				return "", fmt.Errorf("%q has no default, so nothing was saved; --help lists the flags", question)
			}
			return fallback, nil
		}
		if err != nil {
			p.Say("")
			return "", err
		}
		if answer == "" {
			answer = fallback
		}
		if accept == nil {
			return answer, nil
		}
		if err = accept(answer); err == nil {
			return answer, nil
		}
		p.Say("  %v", err)
	}
}

func (p Prompt) terminal() (*os.File, bool) {
	file, ok := p.In.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// Secret asks for a line, and hides it as it is typed. The answer may be empty.
func (p Prompt) Secret(ctx context.Context, question string) (answer string, err error) {
	file, ok := p.terminal()
	if !ok {
		return p.Ask(ctx, question, "", nil)
	}
	fd := int(file.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() {
		err = errors.Join(err, term.Restore(fd, state))
		p.Say("")
	}()
	// In raw mode Ctrl-C is a byte, so no signal can leave the terminal with its echo off.
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{oneByte{file}, p.Out}, "")
	p.print("%s (hidden): ", question)
	return await(ctx, func() (string, error) {
		line, err := terminal.ReadPassword("")
		if errors.Is(err, io.EOF) {
			err = ErrEnded
		}
		return strings.TrimSpace(line), err
	})
}

// Confirm asks a question of yes or no.
func (p Prompt) Confirm(ctx context.Context, question string, fallback bool) (bool, error) {
	hint := " [y/N]"
	if fallback {
		hint = " [Y/n]"
	}
	_, err := p.Ask(ctx, question+hint, "", func(answer string) error {
		switch strings.ToLower(answer) {
		case "y", "yes":
			fallback = true
		case "n", "no":
			fallback = false
		case "":
		default:
			return errors.New("answer y or n")
		}
		return nil
	})
	return fallback && err == nil, err
}

// Choose returns one of options, picked by its number or name. Other words
// narrow the list. With unlisted set, a name that matches nothing can be confirmed.
func (p Prompt) Choose(
	ctx context.Context, question string, options []string, fallback string, unlisted bool,
) (string, error) {
	for matches := options; ; {
		page := p.list(matches)
		answer, err := p.Ask(ctx, question, fallback, nil)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(options, func(o string) bool { return strings.EqualFold(o, answer) }); i >= 0 {
			return options[i], nil
		}
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(page) {
			return page[n-1], nil
		}
		matches = filter(options, answer)
		switch {
		case len(matches) == 1:
			fallback = matches[0]
		case len(matches) == 0 && unlisted:
			sure, err := p.Confirm(ctx, fmt.Sprintf("%q is not listed. Use it anyway?", answer), false)
			if sure || err != nil {
				return answer, err
			}
			matches = options
		case len(matches) == 0:
			p.Say("  Nothing matches %q.", answer)
			matches = options
		}
	}
}

func (p Prompt) list(options []string) []string {
	page := options[:min(len(options), pageSize)]
	for i, option := range page {
		p.Say("  %2d  %s", i+1, text.Line(option, 100))
	}
	if more := len(options) - len(page); more > 0 {
		p.Say("      and %d more; type part of a name to narrow the list", more)
	}
	return page
}

func filter(options []string, query string) []string {
	words := strings.Fields(strings.ToLower(query))
	return slices.DeleteFunc(slices.Clone(options), func(option string) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			return !strings.Contains(strings.ToLower(option), word)
		})
	})
}

func (p Prompt) line() (string, error) {
	var line []byte
	for b := make([]byte, 1); len(line) < maxAnswer; line = append(line, b[0]) {
		_, err := io.ReadFull(p.In, b)
		switch ended := errors.Is(err, io.EOF); {
		case ended && len(line) == 0:
			return "", ErrEnded
		case ended, err == nil && b[0] == '\n':
			return strings.TrimSpace(text.Decode(line)), nil
		case err != nil:
			return "", err
		}
	}
	return "", fmt.Errorf("an answer is over %d KiB", maxAnswer>>10)
}

type oneByte struct{ io.Reader }

func (r oneByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

// await lets ctx end a read, which cannot itself be interrupted.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
