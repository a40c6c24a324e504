// Crash kills mull at seeded moments, and checks that nothing is lost or repeated.
//
// It first kills the real binary. It then runs the simulations, which cut the
// power at every write in turn, under the bare stream and under a whole kernel.
// A seed fixes what is sent and the waits between; the scheduler adds its own chance.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
)

func main() {
	kills := flag.Int("kills", 1000, "how many times to kill the daemon")
	seed := flag.Uint64("seed", 1, "the seed")
	simulate := flag.Bool("simulate", true, "then run the simulations at full length")
	trial.Main(func(ctx context.Context, s trial.Setup) error {
		outcome, err := killRepeatedly(ctx, s, *kills, *seed)
		if err != nil {
			return err
		}
		if fmt.Printf("%d kills with seed %d: %s\n", *kills, *seed, outcome); !*simulate {
			return nil
		}
		return errors.Join(
			trial.Simulate(ctx, os.Stdout, "internal/stream", "AnyWrite|AnyOneWrite|AnyByte", "-seeds=50"),
			trial.Simulate(ctx, os.Stdout, "cmd/trial/crash", "PowerCut", "-stride=1"))
	})
}

// A small prompt makes chapters leave often, so that kills meet recap too.
const tables = "[loop]\nbackoff_base = '50ms'\nbackoff_cap = '200ms'\nprompt_tokens = 8000\n"

type killer struct {
	*trial.Mull
	dice *rand.Rand
	sent []int64
}

func killRepeatedly(ctx context.Context, s trial.Setup, kills int, seed uint64) (outcome string, err error) {
	m, err := s.New(filepath.Join(s.Dir, "home"), tables)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	m.Model.SetScript(busyMind(seed))
	k := killer{Mull: m, dice: rand.New(rand.NewPCG(seed, 0))}
	for n := 1; n <= kills; n++ {
		if err := k.round(ctx, n); err != nil {
			return "", fmt.Errorf("kill %d: %w", n, err)
		}
		if n%100 == 0 {
			fmt.Fprintf(os.Stderr, "%d of %d kills\n", n, kills)
		}
	}
	if err := k.finish(ctx); err != nil {
		return "", err
	}
	events, err := m.Events(ctx, "--type", "message,say,command,output")
	if err != nil {
		return "", err
	}
	if _, err := m.Run(ctx, "verify"); err != nil {
		return "", err
	}
	return audit(events, k.sent, m.Home)
}

func (k *killer) pause(most time.Duration) { time.Sleep(time.Duration(k.dice.Int64N(int64(most)))) }

func (k *killer) send(ctx context.Context) error {
	seq, err := k.Send(ctx, fmt.Sprint("p", k.dice.IntN(3)), fmt.Sprint("message ", len(k.sent)))
	k.sent = append(k.sent, seq)
	return err
}

// round starts the daemon and kills it: as it starts, inside a block, as it takes a message, or at any moment.
func (k *killer) round(ctx context.Context, n int) error {
	if err := k.Start(ctx); err != nil {
		return err
	}
	if n%8 == 0 {
		k.pause(60 * time.Millisecond)
		return k.Stop(syscall.SIGKILL)
	}
	for range 1 + k.dice.IntN(3) {
		if err := k.send(ctx); err != nil {
			return err
		}
		k.pause(300 * time.Millisecond)
	}
	switch n % 4 {
	case 1:
		return k.killInBlock(ctx)
	case 2:
		return k.killInSend(ctx)
	}
	if err := k.Stop(syscall.SIGKILL); err != nil {
		return err
	}
	return k.tear()
}

func (k *killer) killInBlock(ctx context.Context) error {
	before, err := marks(k.Home)
	if err = errors.Join(err, k.send(ctx)); err != nil {
		return err
	}
	waited := trial.Until(ctx, "a block to run", func() bool {
		var now []string
		now, err = marks(k.Home)
		return err != nil || len(now) > len(before)
	})
	return errors.Join(waited, err, k.Stop(syscall.SIGKILL))
}

// killInSend allows the send to fail, as long as it says so.
func (k *killer) killInSend(ctx context.Context) error {
	killed, wait := make(chan error), time.Duration(k.dice.Int64N(int64(30*time.Millisecond)))
	time.AfterFunc(wait, func() { killed <- k.Stop(syscall.SIGKILL) })
	err := k.send(ctx)
	if err != nil && strings.Contains(err.Error(), call.ErrInterrupted.Error()) {
		k.sent, err = k.sent[:len(k.sent)-1], nil
	}
	return errors.Join(err, <-killed)
}

// tear leaves half a line, which kill -9 alone hardly ever does.
func (k *killer) tear() error {
	segments, err := filepath.Glob(filepath.Join(k.Home, "stream", "*.jsonl"))
	if err != nil {
		return err
	}
	f, err := os.OpenFile(segments[len(segments)-1], os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(`{"seq":99999999,"type":"thou`)
	return errors.Join(err, f.Close())
}

// finish lets the daemon answer what is open.
func (k *killer) finish(ctx context.Context) error {
	if err := errors.Join(k.Start(ctx), k.send(ctx)); err != nil {
		return err
	}
	var err error
	waited := trial.Until(ctx, "the open messages to be answered", func() bool {
		var status []byte
		status, err = k.Run(ctx, "status", "--json")
		return err != nil || len(event.Unpack[struct{ Open []int64 }](status).Open) == 0
	})
	return errors.Join(waited, err, k.Stop(syscall.SIGTERM))
}
