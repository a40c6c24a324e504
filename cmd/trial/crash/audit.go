package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// busyMind answers each message, and runs a block that leaves a mark of its own on the desk.
func busyMind(seed uint64) modeltest.Script {
	var calls atomic.Uint64
	return func(r modeltest.Request) modeltest.Reply {
		n, reply := calls.Add(1), modeltest.Echo(r)
		if reply.Delay = time.Duration((n+seed)*37%100) * time.Millisecond; len(r.Open) > 0 {
			reply.Text += "\n" + modeltest.Block(fmt.Sprintf("echo mark-%d >> ran; sleep 0.1", n))
		}
		return reply
	}
}

// marks returns what the blocks have written.
func marks(home string) ([]string, error) {
	ran, err := os.ReadFile(filepath.Join(home, "desk", "ran"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(ran)), err
}

// audit checks a life that has come to rest against what was acknowledged and what ran.
func audit(events []event.Event, sent []int64, home string) (outcome string, err error) {
	ran, err := marks(home)
	faults := []error{err}
	expect := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	replies, stored, messages, unknown := map[int64]int{}, map[string]bool{}, map[int64]bool{}, 0
	for _, e := range events {
		for _, seq := range e.Re {
			replies[seq]++
		}
		if e.Type == event.Output && strings.Contains(e.Text, "Outcome unknown") {
			unknown++
		}
	}
	for _, e := range events {
		switch e.Type {
		case event.Message:
			messages[e.Seq] = true
			expect(replies[e.Seq] == 1, "message %d has %d answers", e.Seq, replies[e.Seq])
		case event.Command:
			stored[strings.Fields(e.Text)[1]] = true
			expect(replies[e.Seq] == 1, "block %d has %d outcomes", e.Seq, replies[e.Seq])
		}
	}
	for _, seq := range sent {
		expect(messages[seq], "message %d was acknowledged, and is lost", seq)
		delete(messages, seq)
	}
	for _, mark := range ran {
		expect(stored[mark], "the block with %s ran twice, or is not in the stream", mark)
		delete(stored, mark)
	}
	expect(len(ran) > 0, "no block ran")
	words := fmt.Sprintf("%d messages answered once, %d blocks run once, %d outcomes recorded as unknown", len(sent),
		len(ran), unknown)
	return words, errors.Join(faults...)
}
