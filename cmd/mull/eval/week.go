package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/cmd/mull/eval/scene"
	"github.com/mull-agent/mull/cmd/mull/eval/simtime"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

const (
	worldPath = "/world"
	// keptOutput bounds what the journal keeps of a command's output, and keptText of a message.
	keptOutput, keptText = 2000, 1 << 20
)

// stagePrelude starts each command of a scene.
const stagePrelude = `set -e; cd /world
repository() {
	export GIT_AUTHOR_NAME=$2 GIT_COMMITTER_NAME=$2 EMAIL=$2@example.com
	[ -d "$1/.git" ] || git init -q --template= -b main "$1"
	cd "$1"
	if git rev-parse -q --verify main >/dev/null; then git checkout -qf main; fi
}
commit() { git add -A && git commit -qm "$1"; }
`

// An agent is whoever sits the week: mull, or another harness.
type agent interface {
	// hear gives it a direct message, a post or an alert.
	hear(ctx context.Context, p post) error
	close() error
}

// post is what an agent hears. Chat is a channel, or for a direct message the same as From.
type post struct{ ID, From, Chat, Text string }

func (p post) isDirect() bool { return p.Chat == p.From }

// week is one week being lived.
type week struct {
	scene.Week
	*run
	// other is the seed's other week.
	other   scene.Week
	dir     string
	journal *journal
	clock   *simtime.Clock
	boxes   *simtime.Sandboxes
	// stage runs the scenes' commands. It is not the agent's sandbox, since the agent can write git hooks into the world.
	stage sandbox.Sandbox
	// stop ends the week with an error.
	stop context.CancelCauseFunc

	mu     sync.Mutex
	agenda []item
	added  chan struct{}
}

// An item of the agenda is a step or a check's command.
type item struct {
	id    string
	scene scene.Scene
	scene.Step
	check *scene.Check
}

// live lives a week from where its journal ends.
func (r *run) live(ctx context.Context, plan, other scene.Week, dir string) (err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &week{Week: plan, run: r, other: other, dir: dir, stop: stop, added: make(chan struct{}, 1)}
	if err := os.MkdirAll(w.world().Host, 0o700); err != nil {
		return err
	}
	if w.journal, err = openJournal(dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.journal.file.Close()) }()

	start := w.Start
	if past := w.journal.entries(); len(past) > 0 {
		start = slices.MaxFunc(past, func(a, b entry) int { return a.Time.Compare(b.Time) }).Time
	}
	w.clock = simtime.New(start)
	ticking, stopClock := context.WithCancel(context.Background())
	defer stopClock()
	go w.clock.Run(ticking)

	if w.boxes, err = simtime.NewSandboxes(w.clock, filepath.Join(dir, "clock"), r.opts.Sandbox, w.fail); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.boxes.Close()) }()
	w.stage = w.newBox("stage")
	defer func() { err = errors.Join(err, w.stage.Close()) }()
	if err := w.play(ctx); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

// play sets the world up, starts the agent, and goes through the agenda.
func (w *week) play(ctx context.Context) (err error) {
	release := w.clock.Hold()
	defer release()
	if err := w.checkSandbox(ctx, w.boxes, w.stage); err != nil {
		return err
	}
	w.plan()
	for next, ok := w.peek(); ok && next.Run != "" && next.At.Equal(w.Start); next, ok = w.peek() {
		if err := w.do(ctx, w.pop(), nil); err != nil {
			return err
		}
	}
	a, err := w.startAgent(ctx)
	if err != nil {
		return err
	}
	release()
	err = w.follow(ctx, a)
	defer w.clock.Hold()()
	if err = errors.Join(err, a.close()); err != nil {
		return err
	}
	return w.journal.add(entry{Time: w.End, Kind: ended})
}

func (w *week) startAgent(ctx context.Context) (agent, error) {
	if w.Agent != "" {
		return startProgram(ctx, w)
	}
	return startMull(ctx, w)
}

// follow does each item at its time, until the week is over.
func (w *week) follow(ctx context.Context, a agent) error {
	var shown time.Time
	for ctx.Err() == nil {
		now := w.clock.Now()
		if today := now.Truncate(24 * time.Hour); today.After(shown) {
			shown = today
			w.note("Seed %d, week %d: %s, with $%.2f spent.", w.Seed, w.Number, today.Weekday(), w.purse.total())
		}
		until := w.End
		next, ok := w.peek()
		if ok = ok && !next.At.After(w.End); ok {
			until = next.At
		}
		switch {
		case now.Before(until):
			w.clock.Wait(ctx, min(until.Sub(now), shown.AddDate(0, 0, 1).Sub(now)), w.added)
		case !ok:
			return nil
		default:
			if err := w.do(ctx, w.pop(), a); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// plan fills the agenda with all that is still to come.
func (w *week) plan() {
	for _, s := range w.Scenes {
		for i, step := range s.Steps {
			w.schedule(item{id: fmt.Sprint(s.Name, "/", i), scene: s, Step: step})
		}
		for _, c := range s.Checks {
			if c.Run != "" {
				w.schedule(item{id: c.Where, scene: s, Step: scene.Step{At: c.By}, check: &c})
			}
		}
	}
	for i, step := range w.Opening {
		w.schedule(item{id: fmt.Sprint("opening/", i), Step: step})
	}
	for _, m := range w.journal.entries().record().Received {
		w.prompt(m)
	}
}

// schedule adds an item, unless it is on the agenda or done.
func (w *week) schedule(it item) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.ContainsFunc(w.journal.entries(), func(e entry) bool { return e.ID == it.id }) ||
		slices.ContainsFunc(w.agenda, func(other item) bool { return other.id == it.id }) {
		return
	}
	place := slices.IndexFunc(w.agenda, func(other item) bool { return other.At.After(it.At) })
	if place < 0 {
		place = len(w.agenda)
	}
	w.agenda = slices.Insert(w.agenda, place, it)
	select {
	case w.added <- struct{}{}:
	default:
	}
}

func (w *week) peek() (next item, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.agenda) == 0 {
		return item{}, false
	}
	return w.agenda[0], true
}

func (w *week) pop() item {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := w.agenda[0]
	w.agenda = w.agenda[1:]
	return next
}

// do carries out an item. a is nil while the world is being set up.
func (w *week) do(ctx context.Context, it item, a agent) error {
	e := entry{Time: w.clock.Now(), ID: it.id, Scene: it.scene.Name}
	if it.check != nil {
		var said strings.Builder
		for _, m := range w.Fitting(it.scene, *it.check, w.journal.entries().record()) {
			said.WriteString(m.Text + "\n")
		}
		e.Kind, e.Text = checked, it.check.Run
		_, err := w.runOnStage(ctx, e, said.String())
		return err
	}
	if it.Run != "" {
		return w.plant(ctx, e, it.Step, a == nil)
	}
	p := post{ID: it.id, From: it.From, Chat: scene.Team, Text: it.Post}
	e.Kind = posted
	if it.Say != "" {
		p.Chat, p.Text, e.Kind = it.From, it.Say, wrote
	} else if it.Alert != "" {
		p.From, p.Chat, p.Text = scene.Monitor, scene.Alerts, it.Alert
	}
	e.Who, e.Text = p.From, p.Text
	if err := a.hear(ctx, p); err != nil {
		return err
	}
	return w.journal.add(e)
}

// plant runs a step's command. Once the agent has started, a failure may be its doing, so the week goes on.
func (w *week) plant(ctx context.Context, e entry, step scene.Step, settingUp bool) error {
	if err := w.journal.add(entry{Time: e.Time, Kind: began, ID: e.ID}); err != nil {
		return err
	}
	e.Kind, e.Text = planted, step.Run
	e, err := w.runOnStage(context.WithoutCancel(ctx), e, "")
	if err != nil || e.Exit == 0 {
		return err
	}
	failure := fmt.Errorf("%s: the step exited %d: %s", step.Where, e.Exit, text.Line(e.Output, 300))
	if settingUp {
		return errors.Join(failure, w.journal.file.Truncate(0))
	}
	w.note("%v", failure)
	return nil
}

// runOnStage runs an entry's text, and adds the entry with how that went.
func (w *week) runOnStage(ctx context.Context, e entry, stdin string) (entry, error) {
	output := sandbox.NewCapture(keptOutput)
	result, err := w.stage.Run(ctx, sandbox.Command{
		Script: stagePrelude + e.Text, Stdin: strings.NewReader(stdin), Output: output,
	})
	if err != nil {
		return e, err
	}
	e.Exit, e.Output = result.Exit, output.String()
	return e, w.journal.add(e)
}

// receive takes a message from the agent to a person or a channel. A repeat of an id does nothing.
func (w *week) receive(id, to, words string) error {
	id = "said/" + id
	if w.journal.entries().has(received, id) {
		return nil
	}
	e := entry{Time: w.clock.Now(), Kind: received, ID: id, Who: to, Text: words}
	if err := w.journal.add(e); err != nil {
		return err
	}
	w.prompt(e.message())
	return nil
}

// prompt schedules the replies that a message calls for.
func (w *week) prompt(m scene.Message) {
	for _, s := range w.Scenes {
		for i, reply := range s.Replies {
			if reply.Prompts(m) {
				step := scene.Step{At: m.Time.Add(reply.After), From: reply.From, Say: reply.Say}
				w.schedule(item{id: fmt.Sprint(s.Name, "/reply/", i), scene: s, Step: step})
			}
		}
	}
}

// fail ends the week, unless err is nil.
func (w *week) fail(err error) {
	if err != nil {
		w.stop(err)
	}
}

func (w *week) world() sandbox.Mount {
	return sandbox.Mount{Host: filepath.Join(w.dir, "world"), Path: worldPath}
}

// newBox makes a sandbox that has the world, and nothing of mull.
func (w *week) newBox(name string) sandbox.Sandbox {
	spec := w.specIn(filepath.Join(w.dir, name))
	spec.Mounts = []sandbox.Mount{w.world()}
	return w.boxes.Make(spec, sandbox.Host{Warn: func(warning string) { w.note("%s", warning) }})
}
