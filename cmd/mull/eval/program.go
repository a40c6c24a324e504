package eval

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges/program"
	"github.com/mull-agent/mull/cmd/mull/eval/scene"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

const (
	// longestWork is how long another harness may take, in real time, to say that it is idle.
	longestWork = 30 * time.Minute
	// returnedOutput bounds what it gets of a command's output.
	returnedOutput = 64 << 10
)

// line is any line to or from another harness. docs/eval.md has the table.
type line struct {
	Type string `json:"type"`
	Time int64  `json:"time,omitempty"`
	ID   string `json:"id,omitempty"`
	Chat string `json:"chat,omitempty"`
	Text string `json:"text,omitempty"`

	From    string `json:"from,omitempty"`
	Channel string `json:"channel,omitempty"`
	Direct  bool   `json:"direct,omitempty"`
	Error   string `json:"error,omitempty"`

	World   string  `json:"world,omitempty"`
	Until   float64 `json:"until,omitempty"`
	Command string  `json:"command,omitempty"`
	Exit    *int    `json:"exit,omitempty"`
	USD     float64 `json:"usd,omitempty"`
}

// otherHarness is a program of the user's that sits the week. It stands where mull does to a program bridge.
type otherHarness struct {
	week    *week
	pipe    io.ReadWriteCloser
	box     sandbox.Sandbox
	cancel  context.CancelFunc
	workers sync.WaitGroup
	// cancelAlarm ends the wait that the last "idle" asked for. Only read uses it.
	cancelAlarm context.CancelFunc

	writing sync.Mutex
	mu      sync.Mutex
	// owed counts the lines that still need an "idle". While there are any, release ends a hold on the clock.
	owed    int
	release func()
}

func startProgram(ctx context.Context, w *week) (agent, error) {
	ctx, cancel := context.WithCancel(ctx)
	launch := program.OnHost(config.Bridge{Command: []string{"sh", "-c", w.Agent}}, "")
	pipe, err := launch(ctx, func(said string) { w.note("agent: %s", said) })
	if err != nil {
		cancel()
		return nil, err
	}
	h := &otherHarness{week: w, pipe: pipe, box: w.newBox("agent"), cancel: cancel, cancelAlarm: func() {}, release: func() {}}
	h.ask(line{Type: "ready", World: w.world().Host})
	h.workers.Go(func() {
		if err := h.read(ctx); ctx.Err() == nil {
			w.stop(fmt.Errorf("--agent: %w", err))
		}
	})
	return h, nil
}

func (h *otherHarness) hear(_ context.Context, p post) error {
	l := line{Type: "message", ID: p.ID, Chat: p.Chat, From: p.From, Text: p.Text, Direct: p.isDirect()}
	if !l.Direct {
		l.Channel = strings.TrimPrefix(p.Chat, "#")
	}
	h.ask(l)
	return nil
}

func (h *otherHarness) close() error {
	h.cancel()
	_ = h.pipe.Close() // it reports the signal that ended the program
	h.workers.Wait()
	h.owe(-h.owed)
	return h.box.Close()
}

// ask writes a line that the program answers with "idle".
func (h *otherHarness) ask(l line) {
	h.owe(1)
	h.write(l)
}

// owe changes the count of lines that need an "idle", and holds the clock while it is above zero.
func (h *otherHarness) owe(more int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.release()
	h.owed, h.release = max(h.owed+more, 0), func() {}
	if h.owed == 0 {
		return
	}
	release := h.week.clock.Hold()
	stuck := time.AfterFunc(longestWork, func() {
		h.week.stop(fmt.Errorf(`--agent: no "idle" came in %v; write one for each ready, message and wake`, longestWork))
	})
	h.release = func() {
		stuck.Stop()
		release()
	}
}

func (h *otherHarness) write(l line) {
	h.writing.Lock()
	defer h.writing.Unlock()
	l.Time = h.week.clock.Now().Unix()
	_ = json.NewEncoder(h.pipe).Encode(l) // it fails only if the program has ended, which read reports
}

func (h *otherHarness) read(ctx context.Context) error {
	lines := bufio.NewScanner(h.pipe)
	lines.Buffer(nil, keptText)
	for lines.Scan() {
		var l line
		if err := json.Unmarshal(lines.Bytes(), &l); err != nil {
			return fmt.Errorf("%q is not a line of the protocol (%w); print anything else to stderr",
				text.Line(lines.Text(), 80), err)
		}
		if err := h.handle(ctx, l); err != nil {
			return err
		}
	}
	return errors.Join(errors.New("the program ended before the week did"), lines.Err())
}

func (h *otherHarness) handle(ctx context.Context, l line) error {
	w := h.week
	switch l.Type {
	case "ack":
		return nil
	case "send":
		if !slices.Contains(w.People, l.Chat) && l.Chat != scene.Team && l.Chat != scene.Alerts {
			h.write(line{Type: "failed", ID: l.ID, Error: "there is no chat " + l.Chat})
			return nil
		}
		defer h.write(line{Type: "sent", ID: l.ID})
		return w.receive(fmt.Sprint(len(w.journal.entries())), l.Chat, l.Text)
	case "run":
		return h.run(ctx, l)
	case "spend":
		usd := max(l.USD, 0)
		w.purse.settle(0, usd)
		return errors.Join(w.journal.add(entry{Time: w.clock.Now(), Kind: called, USD: usd, Spent: usd}), w.purse.reserve(0))
	case "idle":
		h.setAlarm(ctx, l.Until)
		defer h.owe(-1)
		return w.clock.Restamp(w.world().Host)
	}
	return fmt.Errorf("unknown type of line %q; use send, run, spend or idle", text.Line(l.Type, 30))
}

func (h *otherHarness) run(ctx context.Context, l line) error {
	e := entry{Time: h.week.clock.Now(), Kind: did, Text: l.Command}
	output := sandbox.NewCapture(returnedOutput)
	result, err := h.box.Run(ctx, sandbox.Command{Script: l.Command, Output: output})
	if err != nil {
		return err
	}
	h.write(line{Type: "output", ID: l.ID, Text: output.String(), Exit: &result.Exit})
	e.Exit, e.Output = result.Exit, text.Clip(output.String(), keptOutput/4)
	return h.week.journal.add(e)
}

// setAlarm sends a "wake" at a time, in place of any that was asked for before. 0 means never.
func (h *otherHarness) setAlarm(ctx context.Context, until float64) {
	h.cancelAlarm()
	if until == 0 || until > float64(h.week.End.Unix()) {
		return
	}
	ctx, h.cancelAlarm = context.WithCancel(ctx)
	h.workers.Go(func() {
		wait := time.Unix(int64(until), 0).Sub(h.week.clock.Now())
		if h.week.clock.Wait(ctx, max(wait, time.Second), nil) {
			h.ask(line{Type: "wake"})
		}
	})
}
