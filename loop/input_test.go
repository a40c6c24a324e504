package loop_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
)

func TestAnInputThatNeverEndsCanBeInterrupted(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		silent, end := io.Pipe()
		defer end.CloseWithError(io.EOF)
		if _, _, err := w.Open().App.Supervisor.Input(ctx, "mind", silent); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnInputThatAKillLeftIsRemovedAtTheNextStart(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		shown, _, err := w.Open().App.Supervisor.Input(t.Context(), "mind", strings.NewReader("\xff"))
		w.Must(err)
		name := shown[strings.Index(shown, "inbox/"):strings.Index(shown, ". It begins")]
		if !w.Desk.Has(name) || w.Start().Desk.Has(name) {
			t.Errorf("%s was not made, or is still there", name)
		}
	})
}

func TestTheOwnersHoldInsideTheirOwnIsRefused(t *testing.T) {
	w := apptest.New(t, "").Open()
	if token := succeed(w, w.Owner("hold", "db", "--", "sh", "-c", "echo $MULL_TOKEN")); !strings.HasPrefix(token, "owner ") {
		t.Errorf("the command's token is %q", token)
	}
	const token = "owner ABCD"
	release, err := w.App.Holds.Take(t.Context(), "db", []string{token})
	w.Must(err)
	defer release()
	refusedWith(t, w.Call(true, call.Request{Args: []string{"hold", "db", "--", "true"}, Token: token}, ""), "already held")
}
