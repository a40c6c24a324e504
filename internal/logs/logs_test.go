package logs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

func TestAProblemIsPrintedOnceAMinuteAndShownForTen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		scrub := strings.NewReplacer("hunter2", "[secret]").Replace
		output := New(func(line string) { lines = append(lines, line) }, nil, scrub, clock.System{})
		log := output.Logger()

		Problem(log, nil)
		Problem(log, context.Canceled)
		log.Info("for the owner", "key", "hunter2")
		for range 3 {
			Problem(log, errors.New("hunter2 was refused"))
			time.Sleep(40 * time.Second)
		}
		if want := []string{"for the owner key=[secret]", "[secret] was refused", "[secret] was refused"}; !slices.Equal(lines, want) {
			t.Errorf("printed %q", lines)
		}
		if shown := output.Problems(); !slices.Equal(shown, []string{"[secret] was refused"}) {
			t.Errorf("status shows %q", shown)
		}
		time.Sleep(shownFor)
		if shown := output.Problems(); len(shown) > 0 {
			t.Errorf("status still shows %q", shown)
		}
	})
}

func TestANoteIsNotPrintedAsAProblem(t *testing.T) {
	var problem, note string
	log := New(func(line string) { problem = line }, func(line string) { note = line }, strings.Clone, clock.System{}).Logger()
	Problem(log, errors.New("it broke"))
	log.Info("it worked")
	if problem != "it broke" || note != "it worked" {
		t.Errorf("the problem is %q, and the note %q", problem, note)
	}
}
