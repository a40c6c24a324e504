package terminal

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/creack/pty"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/need"
)

// A screen is a chat on a real terminal device.
type screen struct {
	*testing.T
	device *os.File
	events chan event.Event
	sent   chan string
	done   chan error
}

func startChat(t *testing.T, history ...string) screen {
	t.Setenv("TERM", "xterm")
	device, tty, err := pty.Open()
	if err != nil {
		need.Skip(t, "a pseudo-terminal", err)
	}
	s := screen{t, device, make(chan event.Event), make(chan string, 8), make(chan error, 1)}
	t.Cleanup(func() { s.must(errors.Join(device.Close(), tty.Close())) })
	s.must(pty.Setsize(device, &pty.Winsize{Rows: 24, Cols: 80}))
	go func() {
		s.done <- Chat(t.Context(), ChatOptions{In: tty, Out: tty, Events: s.events, History: history, Send: func(_ context.Context, text string) error {
			s.sent <- text
			if text == "fail" {
				return errors.New("the disk is full")
			}
			return nil
		}})
	}()
	s.await("Enter sends")
	return s
}

func (s screen) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s screen) await(want string) {
	s.Helper()
	for seen, buffer := "", make([]byte, 4096); !strings.Contains(seen, want); {
		n, err := s.device.Read(buffer)
		s.must(err)
		seen += string(buffer[:n])
	}
}

func (s screen) press(keys string) {
	s.Helper()
	_, err := s.device.WriteString(keys)
	s.must(err)
}

func (s screen) sends(keys, want string) {
	s.Helper()
	s.press(keys)
	if got := <-s.sent; got != want {
		s.Errorf("%q sent %q, want %q", keys, got, want)
	}
}

func (s screen) leaves(keys string) {
	s.Helper()
	s.press(keys)
	// A terminal whose output nobody reads can block its writer.
	go func() { _, _ = io.Copy(io.Discard, s.device) }()
	s.must(<-s.done)
}

func TestChat(t *testing.T) {
	const left, up, down = "\x1b[D", "\x1b[A", "\x1b[B"
	s := startChat(t)
	s.sends("\r日本x"+left+"\x7f語\r", "日語x")
	s.sends("a\nb\x1b\rc\r", "a\nb\nc")
	s.sends("see \x1b[200~all:\r\n\tmake\r\x1b[201~ok\r", "see all:\n\tmake\nok")

	s.press("half")
	s.events <- event.Event{Type: event.Say, Text: "unprompted"}
	s.await("unprompted")
	s.sends(up+down+" done\r", "half done")

	s.sends("fail\r", "fail")
	s.await("Not sent: the disk is full")
	s.sends("ed\r", "failed")
	s.sends(up+up+up+up+"\r", "see all:\n\tmake\nok")
	s.leaves("/quit\r")

	s = startChat(t, "older", "newer")
	s.sends(up+up+"\r", "older")
	s.leaves("\x04")
	startChat(t).leaves("unsent\x03")
}

func TestMessagesKeepTheirOrderAndSurviveAFailure(t *testing.T) {
	e := newEditor(t.Context(), ChatOptions{})
	var started []string
	e.send = func(message string) tea.Cmd { started = append(started, message); return nil }
	long := strings.Repeat("line\n", 20000) + "end"
	for _, message := range []string{"one", long, "three"} {
		e.insert(message)
		e.submit()
	}
	e.insert("draft")
	e.quit()
	if e.gone {
		t.Error("left with messages on their way")
	}
	e.finish(nil)
	e.finish(errors.New("no"))
	if !slices.Equal(started, []string{"one", long}) || e.value() != long+"\nthree\ndraft" || e.gone {
		t.Errorf("started %d, and the input is %.40q", len(started), e.value())
	}
}

func TestAClosedChatEndsThoughItsSendFails(t *testing.T) {
	e := newEditor(t.Context(), ChatOptions{})
	e.insert("late")
	e.submit()
	e.Update(leave{})
	e.Update(sent{context.Canceled})
	if !e.gone {
		t.Error("the chat stayed open")
	}
}

func TestAPrintRedrawsTheCursor(t *testing.T) {
	e := newEditor(t.Context(), ChatOptions{})
	before := e.View().Content
	e.Update(tea.Println("event")())
	if e.View().Content == before {
		t.Error("an unchanged view is not drawn again")
	}
}

func TestChatByLine(t *testing.T) {
	for _, test := range []struct {
		input, shown, err string
		waits             time.Duration
	}{
		{"a\r\n\nb", "say mull (re 2): b!", "", time.Second},
		{"/status\n", "chat-command: /status", "", time.Second},
		{"/private hush\n", "message: 🔒 hush", "", time.Second},
		{"ignored\n", "message: ignored", "", answerWait},
		{"/quit\nfail\n", "", "", 0},
		{"\nfail\na\n", "", "line 2 was not sent", 0},
		{strings.Repeat("x", maxLine+1), "", "line 1 is too long", 0},
	} {
		path := filepath.Join(t.TempDir(), "input")
		if err := os.WriteFile(path, []byte(test.input), 0o600); err != nil {
			t.Fatal(err)
		}
		in, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			events, seq, start := make(chan event.Event), int64(0), time.Now()
			err := Chat(t.Context(), ChatOptions{In: in, Out: &out, Events: events, Send: func(_ context.Context, text string) error {
				seq++
				if text == "fail" {
					return errors.New("no")
				}
				shown := event.Event{Type: event.Message, Seq: seq, Text: strings.Replace(text, "/private", "🔒", 1)}
				if text == "/status" {
					shown.Type = inbox.ChatCommand
				}
				events <- shown
				if answer := (event.Event{Type: event.Say, Re: []int64{seq}, Text: text + "!"}); text != "ignored" {
					time.AfterFunc(time.Second, func() { events <- answer })
				}
				return nil
			}})
			if (err == nil) != (test.err == "") || err != nil && !strings.Contains(err.Error(), test.err) ||
				!strings.Contains(out.String(), test.shown) || time.Since(start) != test.waits {
				t.Errorf("%.20q showed %q after %v, with %v", test.input, out.String(), time.Since(start), err)
			}
		})
		if err := in.Close(); err != nil {
			t.Error(err)
		}
	}
}
