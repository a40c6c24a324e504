package mixed

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mull-agent/mull/internal/event"
)

var (
	first  = flag.Uint64("first", 1, "the first seed")
	seeds  = flag.Uint64("seeds", 4, "how many seeds to run")
	length = flag.Int("steps", 40, "how many steps each seed takes")
	survey = flag.Bool("survey", false, "list every seed that fails, and shorten none")
)

func TestMixedFeaturesAndFaultsKeepThePromises(t *testing.T) {
	// Syncing to a real disk would take most of the time, and `make crash` tests that.
	if _, err := os.Stat("/dev/shm"); err == nil {
		t.Setenv("TMPDIR", "/dev/shm")
	}
	for seed := *first; seed < *first+*seeds; seed++ {
		steps := plan(seed, *length)
		switch broken := live(t, steps); {
		case broken == nil:
		case *survey:
			t.Errorf("seed %d broke the promise that %s: %s", seed, broken.promise, broken.how)
		default:
			steps, broken = shortest(steps, broken, func(fewer []step) *breach { return live(t, fewer) })
			t.Fatalf("seed %d broke the promise that %s: %s\nIts shortest sequence:\n%s",
				seed, broken.promise, broken.how, describe(steps))
		}
	}
	t.Logf("%d seeds of %d steps each", *seeds, *length)
}

// step is one thing that happens. It makes sense after any others, so that any can be left out.
type step struct {
	action action
	// who is an index into people, and pick chooses whatever else the action needs.
	who, pick int
}

func plan(seed uint64, length int) (steps []step) {
	dice := rand.New(rand.NewPCG(seed, 0))
	// Each seed leaves some actions out, so that the others meet more often.
	var bag []action
	for _, a := range actions() {
		if a.weight > 2 || dice.IntN(4) > 0 {
			bag = append(bag, slices.Repeat([]action{a}, a.weight)...)
		}
	}
	for range length {
		steps = append(steps, step{bag[dice.IntN(len(bag))], dice.IntN(len(people)), dice.IntN(1000)})
	}
	return steps
}

func describe(steps []step) string {
	var lines []string
	for i, s := range steps {
		name := strings.NewReplacer("WHO", people[s.who], "ERRAND", errandOf(s).name).Replace(s.action.name)
		lines = append(lines, fmt.Sprintf("%3d. %s (%d)", i+1, name, s.pick))
	}
	return strings.Join(lines, "\n")
}

// breach is a promise that was not kept.
type breach struct{ promise, how string }

// live takes a new home through some steps, and returns the first breach, or nil.
func live(t *testing.T, steps []step) (broken *breach) {
	t.Helper()
	dir, err := os.MkdirTemp("", "mull-mixed-")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			switch cause := recover().(type) {
			case nil:
			case *breach:
				broken = cause
			default:
				panic(cause)
			}
		}()
		r := newRun(t, dir)
		for _, s := range steps {
			s.action.do(r, s)
			r.Pass(moment)
			r.check()
		}
		r.finish()
	})
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	return broken
}

// shortest leaves out ever smaller runs of steps, until every step that is left is needed to break the same promise.
func shortest(steps []step, broken *breach, try func([]step) *breach) ([]step, *breach) {
	for size := max(len(steps)/2, 1); size > 0; {
		before := len(steps)
		for end := len(steps); end > 0; end -= size {
			fewer := slices.Concat(steps[:max(end-size, 0)], steps[end:])
			if again := try(fewer); again != nil && again.promise == broken.promise {
				steps, broken = fewer, again
			}
		}
		if size > 1 || len(steps) == before {
			size /= 2
		}
	}
	return steps, broken
}

func TestAFailureIsCutToTheStepsThatCauseIt(t *testing.T) {
	var steps []step
	for i := range 40 {
		steps = append(steps, step{pick: i})
	}
	try := func(steps []step) *breach {
		has := func(pick int) bool { return slices.ContainsFunc(steps, func(s step) bool { return s.pick == pick }) }
		if has(3) && has(17) && has(38) {
			return &breach{promise: "this"}
		}
		return &breach{promise: "another"}
	}
	if fewest, _ := shortest(steps, try(steps), try); len(fewest) != 3 || try(fewest).promise != "this" {
		t.Errorf("it kept %d steps", len(fewest))
	}
}

// An errand whose block had stopped working would break no promise, and so go unnoticed.
func TestEveryErrandsBlockSucceeds(t *testing.T) {
	for pick, e := range errands() {
		worked := func(r *run, _ step) {
			r.Pass(time.Minute)
			outputs := r.Events(event.Output)
			require(len(outputs) > 0 || e.block == "", lives, "no block ran")
			for _, output := range outputs {
				require(output.Exit == nil || *output.Exit == 0, lives, "its block printed: %s", output.Text)
			}
		}
		steps := []step{{action: actions()[0], who: 1, pick: pick}, {action: action{do: worked}}}
		if broken := live(t, steps); broken != nil {
			t.Errorf("%s: %s", e.name, broken.how)
		}
	}
}
