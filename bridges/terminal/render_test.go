package terminal

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

func at(e event.Event) event.Event {
	e.Seq, e.Time = 7, time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	return e
}

func TestRender(t *testing.T) {
	for _, test := range []struct {
		event.Event
		plain, color string
	}{
		{event.Event{Type: "message", From: "sam", Text: "a\n03:04 say ada: b", Files: []event.File{{Name: "x.png", Size: 2500}}},
			"03:04 message sam: a\n    03:04 say ada: b\n    file: x.png (2.5 kB)\n",
			"\n03:04      sam ┃ a\n               ┃ 03:04 say ada: b\n               ┃ file: x.png (2.5 kB)\n"},
		{event.Event{Type: "say", Re: []int64{1, 2}, Text: "**hi**"}, "03:04 say ada (re 1,2): **hi**\n", "\n03:04      ada ┃ hi\n"},
		{event.Event{Type: "pass", Re: []int64{1}}, "03:04 pass (re 1): no answer\n", "03:04     pass │ no answer\n"},
		{event.Event{Type: "command", Branch: "job:3", Text: "ls"}, "03:04 command (in job:3): ls\n", "03:04        $ │ in job:3\n               │ ls\n"},
		{event.Event{Type: "output", Exit: new(2), Text: "a\tb\n"}, "03:04 output (exit 2): a\tb\n", "03:04   exit 2 │ a   b\n"},
		{event.Event{Type: "output", Exit: new(0)}, "03:04 output (exit 0)\n", "03:04   exit 0 │ \n"},
		{event.Event{Type: "observation", Origin: "ci", Text: "red"}, "03:04 observation ci: red\n", "03:04 observed │ from ci\n               │ red\n"},
		{event.Event{Type: "error", Text: "\x1b[2J\xff"}, "03:04 error: ␛[2J\uFFFD\n", "03:04    error │ ␛[2J\uFFFD\n"},
		{event.Event{Type: "spend", Text: "a\nb", Data: []byte(`{"usd":1}`)}, "03:04 spend: a b {\"usd\":1}\n", "03:04    spend │ a b {\"usd\":1}\n"},
	} {
		s := Style{Name: "ada", Location: time.UTC}
		if got := Render(at(test.Event), s); got != test.plain {
			t.Errorf("got %q, want %q", got, test.plain)
		}
		s.Color = true
		if got := ansi.Strip(Render(at(test.Event), s)); got != test.color {
			t.Errorf("got %q, want %q", got, test.color)
		}
	}
}

func TestFoldingAndIDs(t *testing.T) {
	e := at(event.Event{Type: event.Output, Text: "first\n" + strings.Repeat("line\n", 98) + strings.Repeat("x", 5400)})
	s := Style{Seq: true, Location: time.FixedZone("", 3600)}
	got := Render(e, s)
	if !strings.HasPrefix(got, "#7 2030-01-02 04:04:05 output: first\n") || !strings.Contains(got, "… 91 more lines") || !strings.HasSuffix(got, "x… 5.0 kB more\n") {
		t.Errorf("got %s", got)
	}
	s.Full = true
	if got := Render(e, s); !strings.HasSuffix(strings.ReplaceAll(got, "\n    ", "\n"), e.Text+"\n") {
		t.Errorf("got %s", got)
	}
}

func TestMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"# T\n*a* `b*c` \\* &lt; <b>\nnext":       "T\n\na b*c * < <b>\nnext",
		"3. one two three four five six\n   - x":  "3. one two three four\nfive six\n  • x",
		"> q\n\n```go\nif a {\n  b\n}\n```":       "> q\n\n  if a {\n    b\n  }",
		"[bank](http://x.test) &#27;[2J":          "bank (http://x.test)\n␛[2J",
		"| a | n |\n|---|--:|\n| **long** | 10 |": "a      n\nlong   10",
		"<!-- a\nb -->":                           "<!-- a\nb -->",
	} {
		if got := ansi.Strip(strings.Join(Style{}.bodyLines(look{kind: markdown, body: source}, 24), "\n")); got != want {
			t.Errorf("%q gave\n%s\nwant\n%s", source, got, want)
		}
	}
}

func FuzzRender(f *testing.F) {
	pieces := []string{"\x1b]0;x\a", "\r", "\u009b", "\u202e", "\xff", "&#27;", "&#10;", "\n", "\t", "日本語", "word ", "- ", "> ", "**", "`", "```\n", "a|b\n-|-\n", "[a](b)", "<p>"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var b strings.Builder
		for range random.IntN(60) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		f.Add(b.String())
	}
	ours := regexp.MustCompile("\x1b\\[0[;0-9]*m")
	f.Fuzz(func(t *testing.T, s string) {
		for _, kind := range []string{event.Message, event.Say, event.Command, event.Output, event.Observation, s} {
			e := at(event.Event{Type: kind, From: s, To: s, Origin: s, Branch: s, Text: s, Data: []byte(s), Files: []event.File{{Name: s, Path: s}}})
			plain := Render(e, Style{})
			for _, got := range []string{plain, ours.ReplaceAllString(Render(e, Style{Color: true, Width: 20}), "")} {
				if got != text.Harmless(got) || !strings.HasSuffix(got, "\n") {
					t.Fatalf("got %q", got)
				}
			}
			if strings.Count(plain, "\n") != strings.Count(plain, "\n    ")+1 {
				t.Fatalf("a line could pass for an event: %q", plain)
			}
		}
	})
}

func TestLinesFitTheWidth(t *testing.T) {
	body := strings.Repeat("- 日本語のテキスト **bold words** `code` ", 9) + "\n" + strings.Repeat("x", 200)
	for width := 20; width < 100; width++ {
		for _, kind := range []string{event.Say, event.Thought, event.Command, event.Output, "other"} {
			for line := range strings.Lines(Render(at(event.Event{Type: kind, Text: body}), Style{Color: true, Width: width})) {
				if ansi.StringWidth(line) > width {
					t.Fatalf("%q is wider than %d", line, width)
				}
			}
		}
	}
}

func TestWatch(t *testing.T) {
	const erase = "\r\x1b[J"
	for tty, want := range map[bool]string{
		false: "-- resting\n03:04 thought: hm\n-- thinking\n",
		true:  erase + "  resting\r" + erase + "03:04 thought: hm\n  resting\r" + erase + "  thinking\r" + erase + "\r",
	} {
		events, footer := make(chan event.Event), make(chan string)
		go func() {
			footer <- "resting"
			events <- at(event.Event{Type: event.Thought, Text: "hm"})
			footer <- "resting"
			footer <- "thinking"
			close(footer)
			close(events)
		}()
		var out strings.Builder
		if err := Watch(t.Context(), &out, tty, Style{Location: time.UTC}, events, footer); err != nil || out.String() != want {
			t.Errorf("got %q, %v; want %q", out.String(), err, want)
		}
	}
}

func TestWatchReportsAFailedWrite(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	reader, writer := io.Pipe()
	if err := errors.Join(reader.Close(), Watch(ctx, writer, true, Style{}, nil, nil)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestAChatSaysTheDayOfAnOlderMessage(t *testing.T) {
	e := at(event.Event{Type: event.Say, Text: "hello"})
	s := Style{Location: time.UTC, Now: func() time.Time { return e.Time.AddDate(0, 0, 1) }}
	if got := Render(e, s); !strings.HasPrefix(got, "yesterday ") {
		t.Errorf("got %q", got)
	}
}
