package simtime

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/mull-agent/mull/sandbox"
)

func running(t *testing.T) *Clock {
	c := New(time.Date(2025, 3, 3, 8, 0, 0, 0, time.UTC))
	go c.Run(t.Context())
	return c
}

func TestTheClockSkipsAWaitUnlessItIsHeld(t *testing.T) {
	c := running(t)
	start, release := c.Now(), c.Hold()
	day := c.After(24 * time.Hour)
	c.Wait(t.Context(), 50*time.Millisecond, nil) // a held clock still runs in real time
	if passed := c.Now().Sub(start); passed > time.Hour {
		t.Fatalf("%v passed while it was held", passed)
	}
	release()
	if passed := (<-day).Sub(start); passed < 24*time.Hour || passed > 25*time.Hour {
		t.Errorf("a day took %v", passed)
	}
}

// realTime is a sandbox without libfaketime.
type realTime struct{ sandbox.Sandbox }

func (realTime) Run(_ context.Context, c sandbox.Command) (sandbox.Result, error) {
	_, err := fmt.Fprintln(c.Stdout, time.Now().Unix())
	return sandbox.Result{}, err
}

func TestASandboxThatShowsTheRealDateIsRefused(t *testing.T) {
	s := &Sandboxes{clock: running(t)}
	if err := s.Check(t.Context(), realTime{}); !errors.Is(err, ErrNoFakeTime) {
		t.Error(err)
	}
}
