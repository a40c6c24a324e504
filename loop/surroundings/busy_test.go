package surroundings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/sandbox"
)

func TestAChangeJustBeforeAMessageIsShownAtTheNextIdleWake(t *testing.T) {
	apptest.Run(t, hourlyWakes, func(t *testing.T, w *apptest.World) {
		shared := t.TempDir()
		w.Must(os.Chtimes(shared, time.Now(), time.Now()))
		w.Options.Mounts = []sandbox.Mount{{Host: shared, Path: "/shared", ReadOnly: true}}
		w.Start().Pass(90 * time.Minute)
		file := filepath.Join(shared, "prices.csv")
		w.Must(os.WriteFile(file, nil, 0o644))
		w.Must(os.Chtimes(file, time.Now(), time.Now()))
		w.Pass(time.Minute)
		w.Send("sam", "Hello")
		w.Pass(61 * time.Minute)
		wantIn(t, now(w), "while you were busy", "prices.csv")
		w.Pass(time.Hour)
		if got := now(w); strings.Contains(got, "prices.csv") {
			t.Errorf("it is shown twice:\n%s", got)
		}
	})
}
