package eval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

// mull is a fresh home that sits the week.
type mull struct {
	*chat
	home *app.Home
	stop func()
}

func startMull(ctx context.Context, w *week) (agent, error) {
	dir := filepath.Join(w.dir, "home")
	if err := config.Create(dir, w.settings.text); err != nil {
		return nil, err
	}
	c := &chat{week: w, connected: make(chan bridges.Host, 1)}
	link := bridges.Link{Name: "chat", Owner: w.People[0], Bridge: c}
	// Files are not watched in simulated time, so a block's call is the moment to load what it has just saved.
	commands := func(call *cli.Call, h *app.Home) []cli.Group {
		h.Reloader.Refresh(ctx)
		return w.opts.Commands(call, h)
	}
	h, err := app.Open(ctx, app.Options{
		Opening: cli.Opening{Home: home.Home(dir), Print: func(line string) { w.note("%s", line) }},
		Getenv:  w.settings.secret, Commands: commands, Dial: newMeter(w).dial,
		Sandbox: w.boxes.MakeForAgent, Mounts: []sandbox.Mount{w.world()},
		Bridges: func(*config.Config, func(string) string) []bridges.Link { return []bridges.Link{link} },
		Clock:   w.clock, FS: unsynced{stream.Dir(filepath.Join(dir, "stream"))}, Unwatched: true,
	})
	if err != nil {
		return nil, err
	}
	if w.Mind != "" && !w.journal.entries().has(posted, "opening/0") {
		if err = overlay(h, w.mind); err == nil {
			err = h.Reloader.Sync(ctx, nil)
		}
	}
	if err = errors.Join(err, h.Check(), h.Box.Ready(ctx)); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	running, cancel := context.WithCancel(ctx)
	wait := h.Start(running)
	return &mull{chat: c, home: h, stop: func() { cancel(); wait() }}, nil
}

// overlay copies the run's own files of the mind over the built-in ones.
func overlay(h *app.Home, mind []mindFile) error {
	for _, file := range mind {
		if err := h.Mind.Write(file.name, bytes.NewReader(file.content), file.mode); err != nil {
			return err
		}
	}
	return nil
}

// close stops the home, and copies its blocks into the journal for the report.
func (m *mull) close() error {
	m.stop()
	return errors.Join(m.copyBlocks(), m.home.Close())
}

func (m *mull) copyBlocks() error {
	copied := m.week.journal.entries()
	commands := map[int64]event.Event{}
	for e, err := range m.home.Stream.Scan(1) {
		if err != nil {
			return err
		}
		if e.Type == event.Command {
			commands[e.Seq] = e
		}
		if e.Type != event.Output || len(e.Re) == 0 {
			continue
		}
		command, id := commands[e.Re[0]], fmt.Sprint("block/", e.Seq)
		if command.Seq == 0 || copied.has(did, id) {
			continue
		}
		block := entry{Time: command.Time, Kind: did, ID: id, Text: command.Text, Output: text.Clip(e.Text, keptOutput/4)}
		if e.Exit != nil {
			block.Exit = *e.Exit
		}
		if err := m.week.journal.add(block); err != nil {
			return err
		}
	}
	return nil
}

// chat is the bridge between mull and the week's people.
type chat struct {
	week      *week
	connected chan bridges.Host
	host      bridges.Host
}

// Run implements bridges.Bridge.
func (c *chat) Run(ctx context.Context, host bridges.Host) error {
	host.Connected()
	select {
	case c.connected <- host:
	default:
	}
	<-ctx.Done()
	return ctx.Err()
}

func (c *chat) hear(ctx context.Context, p post) error {
	if c.host == nil {
		select {
		case c.host = <-c.connected:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	heard := bridges.Post{
		ID: p.ID, Chat: p.Chat, Sender: bridges.Sender{ID: p.From, Name: p.From, Member: true},
		Time: c.week.clock.Now(), Direct: p.isDirect(), Text: p.Text,
	}
	if !p.isDirect() {
		heard.Channel = bridges.Channel{ID: p.Chat, Name: strings.TrimPrefix(p.Chat, "#")}
	}
	_, err := c.host.Hear(ctx, heard)
	return err
}

// Send implements bridges.Bridge. A file is received as its text, since a person would read that too.
func (c *chat) Send(_ context.Context, out bridges.Outgoing) error {
	words := out.Text
	if out.File != nil {
		content, err := io.ReadAll(io.LimitReader(out.File.Content, keptText))
		if err != nil {
			return err
		}
		words = out.File.Name + ":\n" + text.Decode(content)
	}
	return c.week.receive(out.ID, out.Chat, words)
}

// unsynced is a stream's folder that never waits for the disk. That survives a kill, though not a power cut.
type unsynced struct{ stream.Dir }

type unsyncedFile struct{ stream.File }

func (u unsynced) Open(name string, flag int) (stream.File, error) {
	file, err := u.Dir.Open(name, flag)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

func (unsyncedFile) Sync() error { return nil }
