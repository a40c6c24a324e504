package mixed

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

const (
	capUSD = 2.0
	// moment passes after each step. It is short, so that the next step meets work under way.
	moment = 20 * time.Second
)

// people are the handles, which are also their accounts and their chats.
var people = []string{event.Owner, "kim", "sam"}

// run is one home, and what is known to be true of it.
type run struct {
	*apptest.World
	chat  *chat
	model *provider
	disk  *streamtest.Fillable

	messages []*message
	// inPrivate holds who has asked for privacy, and removedAt how much had been sent when someone was removed.
	inPrivate map[string]bool
	removedAt map[string]int
	// streamDamaged is set from damage to the shared stream until its repair.
	streamDamaged bool
	// healthySince is when the disk last had room again.
	healthySince time.Time
	files        map[string]scanned
}

// message is one that a person wrote.
type message struct {
	id, from, secret string
	written          time.Time
	// sentBefore is how many replies had been sent by then.
	sentBefore         int
	private, forgotten bool
	// excused is set once it needs no answer, as when its sender was removed.
	excused bool
}

// harness makes a World's failures breaches, and keeps its home in one folder.
type harness struct {
	testing.TB
	dir string
}

func (h harness) TempDir() string { return h.dir }

func (harness) Fatal(args ...any) { panic(&breach{lives, fmt.Sprint(args...)}) }

func newRun(t *testing.T, dir string) *run {
	tables := fmt.Sprintf("[budget]\ndaily_usd = %.1f\n[loop]\nbackoff_base = '3h'\nbackoff_cap = '12h'\n", capUSD)
	r := &run{
		World: apptest.New(harness{t, dir}, tables+apptest.PricedModel),
		chat:  &chat{more: make(chan struct{}, 1)}, model: &provider{bill: map[string]float64{}},
		inPrivate: map[string]bool{}, removedAt: map[string]int{}, files: map[string]scanned{},
	}
	r.disk = &streamtest.Fillable{FS: stream.Dir(r.path("stream"))}
	r.Options.FS = r.disk
	r.Options.Dial = modeltest.Client(r.model.answer).Dial
	r.Options.Bridges = func(*config.Config, func(string) string) []bridges.Link {
		return []bridges.Link{{Name: "chat", Owner: event.Owner, Bridge: r.chat}}
	}
	r.Start().Pass(moment)
	for _, person := range people[1:] {
		r.succeed("people", "admit", "chat:"+person, "--as", person)
	}
	return r
}

func (r *run) path(name string) string { return r.Options.Home.Path(name) }

// require ends the run with a breach unless a promise is kept.
func require(kept bool, promise, format string, args ...any) {
	if !kept {
		panic(&breach{promise, fmt.Sprintf(format, args...)})
	}
}

// succeed runs a command of the owner's, and returns its output.
func (r *run) succeed(args ...string) string {
	result := r.Owner(args...)
	require(result.Exit == 0, finishes, "mull %s: %s", strings.Join(args, " "), result.Stderr)
	return result.Stdout
}

// finish ends every fault, and waits for a new day's budget. Everything must then have been answered.
func (r *run) finish() {
	r.model.fail(modeltest.Reply{})
	repair(r, step{})
	r.Pass(25 * time.Hour)
	r.check()
	r.checkAllAnswered()
	r.Stop()
	r.checkWhole()
}
