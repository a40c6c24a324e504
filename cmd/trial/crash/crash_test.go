package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
	"github.com/mull-agent/mull/memory/life"
)

var stride = flag.Int("stride", 13, "cut the power at every nth write")

func TestKillingTheRealBinaryLosesNothing(t *testing.T) {
	need.Program(t, "bash")
	binary, err := trial.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := killRepeatedly(t.Context(), trial.Setup{Binary: binary, Sandbox: "local", Dir: t.TempDir()}, 8, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(outcome)
}

func TestAPowerCutAtAnyWriteOfAWholeKernelLosesNothing(t *testing.T) {
	for n, reached := 1, true; reached && !t.Failed(); n += *stride {
		for _, loss := range streamtest.Losses() {
			t.Run(fmt.Sprint(n, loss), func(t *testing.T) {
				apptest.Run(t, "[loop]\nprompt_tokens = 6000\n"+apptest.PricedModel, func(_ *testing.T, w *apptest.World) {
					reached = cutPower(w, n, loss)
				})
			})
		}
	}
}

// cutPower lives through blocks, a blob and a chapter, and reports whether that took n writes.
func cutPower(w *apptest.World, n int, loss streamtest.Loss) (reached bool) {
	disk := streamtest.New()
	w.Options.FS = disk
	w.SetScript(busyMind(0))
	w.Start().Pass(0)
	disk.CrashAt(n)
	var sent []int64
	for i, words := range []int{1, 400, 9000, 400, 400, 400, 400, 1} {
		seq, err := w.Inbox.Receive(w.T.Context(), inbox.FromTerminal(fmt.Sprint("p", i%3), strings.Repeat("word ", words)))
		if errors.Is(err, stream.ErrDisk) {
			break
		}
		w.Must(err)
		sent = append(sent, seq)
		w.Pass(time.Duration(i) * 70 * time.Millisecond)
	}
	if reached = disk.Crashed(); !reached && len(w.Events(life.Summary)) == 0 {
		w.T.Error("the life was too short for recap")
	}
	disk.CrashAt(1)
	w.Stop()

	w.Options.FS = disk.Reboot(loss, uint64(n))
	sent = append(sent, w.Start().Send("sam", "it keeps working"))
	w.Pass(3 * time.Second)
	_, err := audit(w.Events(event.Message, event.Say, event.Command, event.Output), sent, string(w.Home))
	w.Must(err)
	report, err := stream.Verify(w.Options.FS)
	if w.Must(err); len(report.Damage) > 0 {
		w.T.Error(report.Damage[0])
	}
	return reached
}
