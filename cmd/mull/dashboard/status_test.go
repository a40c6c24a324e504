package dashboard

import (
	"testing"

	"github.com/mull-agent/mull/loop"
)

func TestOnlyTheHeadlineTellsOfJobs(t *testing.T) {
	resting, thinking := loop.Activity{Doing: loop.Resting}, loop.Activity{Doing: loop.Thinking}
	for _, c := range []struct {
		now             work
		doing, headline string
		busy            bool
	}{
		{work{activity: resting, jobs: 1, theirJobs: 1}, "resting", "Working for you", false},
		{work{activity: resting, jobs: 1}, "resting", "Working in the background", false},
		{work{activity: thinking, jobs: 1}, "thinking", "Thinking", true},
		{work{activity: thinking, jobs: 1, paused: true}, "paused", "Paused, with work still running", false},
	} {
		doing, headline, busy := c.now.doing(), c.now.headline(), c.now.mindIsBusy()
		if doing != c.doing || headline != c.headline || busy != c.busy {
			t.Errorf("%+v gives %q, %q and %v", c, doing, headline, busy)
		}
	}
}
