package wizard

import (
	"context"
	"errors"
	"io"
	"testing"
)

func TestCancelEndsAQuestion(t *testing.T) {
	in, typing := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (Prompt{in, io.Discard}).Ask(ctx, "Name", "", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if err := typing.Close(); err != nil {
		t.Error(err)
	}
}
