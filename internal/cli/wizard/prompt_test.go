package wizard

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestCancelEndsAQuestion(t *testing.T) {
	in, typing := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (Prompt{In: in, Out: io.Discard}).Ask(ctx, "Name", "", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if err := typing.Close(); err != nil {
		t.Error(err)
	}
}

func TestWithFlagsAQuestionTakesItsDefaultOrNamesItself(t *testing.T) {
	p := Prompt{In: strings.NewReader(""), Out: io.Discard, Defaults: true}
	if yes, err := p.Confirm(t.Context(), "Private?", true); !yes || err != nil {
		t.Errorf("%v, %v", yes, err)
	}
	_, err := p.Ask(t.Context(), "The server", "", func(string) error { return errors.New("needed") })
	if err == nil || !strings.Contains(err.Error(), "The server") {
		t.Errorf("got %v", err)
	}
}
