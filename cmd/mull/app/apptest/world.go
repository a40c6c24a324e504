// Package apptest runs a whole kernel in a test's process, with a scripted
// model and a simulated sandbox, so that it can live for weeks under
// testing/synctest.
package apptest

import (
	"bytes"
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/commands"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// FreeModel and PricedModel are [[model]] tables for New.
const (
	FreeModel = "[[model]]\nprovider = \"openai\"\nbase_url = \"http://model.invalid/v1\"\n" +
		"name = \"fake\"\nprice = { input = 0.0, output = 0.0 }\n"
	PricedModel = "[[model]]\nprovider = \"openai\"\nbase_url = \"http://model.invalid/v1\"\n" +
		"name = \"fake\"\nprice = { input = 3.0, cached = 0.3, output = 15.0 }\n"
)

// keptRequests bounds the memory of a long simulation.
const keptRequests = 2000

// World is one home. Change Options and Env before Open or Start.
//
// It is the kernel and no more, so that a test depends only on what every feature
// can count on. Prefer Owner and Agent, which run commands, to reaching into App.
type World struct {
	*kernel.Kernel
	App     *app.Home
	T       testing.TB
	Options app.Options
	Env     map[string]string
	// Watch has the daemon watch its files, which it cannot do under synctest.
	// Without it, call SyncMind or ReloadSettings after changing one.
	Watch bool

	mu        sync.Mutex
	script    modeltest.Script
	requests  []modeltest.Request
	logged    []string
	stop      func()
	simulated bool
}

// Run calls test in a synctest bubble, with a new home whose config.toml holds
// these tables. Unless they have a [[model]], it gets FreeModel.
func Run(t *testing.T, tables string, test func(t *testing.T, w *World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := New(t, tables)
		w.simulated = true
		test(t, w)
	})
}

// New is Run's home without the bubble, for a test that needs real sockets.
func New(t testing.TB, tables string) *World {
	t.Helper()
	w := &World{T: t, Env: map[string]string{}, script: modeltest.Echo}
	if !strings.Contains(tables, "[[model]]") {
		tables += "\n" + FreeModel
	}
	dir := t.TempDir()
	w.Must(config.Create(dir, "name = \"ada\"\ntimezone = \"UTC\"\n"+tables))
	w.Options = commands.With(app.Options{
		Opening: cli.Opening{Home: home.Home(dir), Print: w.log},
		Getenv:  func(name string) string { return w.Env[name] },
		Dial:    func(config.Model, string) model.Client { return modeltest.Client(w.answer) },
		Sandbox: NewShell,
	})
	t.Cleanup(w.Stop)
	return w
}

// Must fails the test on an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Open opens the kernel without starting it, as a brief command does.
func (w *World) Open() *World {
	w.T.Helper()
	w.Stop()
	w.Options.Unwatched = !w.Watch
	h, err := app.Open(context.Background(), w.Options)
	w.Must(err)
	w.App, w.Kernel = h, h.Kernel
	w.stop = func() { w.Must(h.Close()) }
	return w
}

// Start starts the daemon, or restarts it. Under Run it returns once the first
// turn is over, so that a test does not race with that.
func (w *World) Start() *World {
	w.T.Helper()
	w.Open()
	w.Must(w.App.Check())
	ctx, cancel := context.WithCancel(context.Background())
	wait, closeKernel := w.Kernel.Start(ctx), w.stop
	w.stop = func() {
		cancel()
		wait()
		closeKernel()
	}
	if w.simulated {
		synctest.Wait()
	}
	return w
}

// Stop stops the daemon and closes the kernel.
func (w *World) Stop() {
	if stop := w.stop; stop != nil {
		w.stop = nil
		stop()
	}
}

// Pass lets simulated time go by, and then everything that is due finish.
func (w *World) Pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// SetScript replaces the model, for every thinker. It starts as modeltest.Echo.
func (w *World) SetScript(script modeltest.Script) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.script = script
}

// Play has the mind give these replies in turn, and after that echo.
func (w *World) Play(replies ...string) { w.PlayAs(event.Mind, replies...) }

// PlayAs is Play for any thinker. The others echo.
func (w *World) PlayAs(thinker string, replies ...string) {
	var mu sync.Mutex
	w.SetScript(func(r modeltest.Request) modeltest.Reply {
		mu.Lock()
		defer mu.Unlock()
		if r.Thinker != thinker || len(replies) == 0 {
			return modeltest.Echo(r)
		}
		next := replies[0]
		replies = replies[1:]
		return modeltest.Reply{Text: next}
	})
}

func (w *World) answer(r modeltest.Request) modeltest.Reply {
	w.mu.Lock()
	w.requests = append(w.requests[max(len(w.requests)-keptRequests+1, 0):], r)
	script := w.script
	w.mu.Unlock()
	return script(r)
}

// Requests returns the latest requests of one thinker, oldest first.
func (w *World) Requests(thinker string) []modeltest.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.requests), func(r modeltest.Request) bool { return r.Thinker != thinker })
}

func (w *World) log(line string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logged = append(w.logged, line)
}

// PrivateOf returns a person's private home, which they must have.
func (w *World) PrivateOf(person string) *app.Home {
	w.T.Helper()
	theirs, ok := w.App.Private.Of(person)
	if !ok {
		w.T.Fatalf("%s has no private home", person)
	}
	return theirs
}

// SyncMind puts into force whatever has changed under mind/.
func (w *World) SyncMind(ctx context.Context) error { return w.App.Reloader.Sync(ctx, nil) }

// ReloadSettings puts an edited config.toml or secrets.env into force.
func (w *World) ReloadSettings(ctx context.Context) error { return w.App.ReloadSettings(ctx) }

// Logged returns the problems that the kernel has logged.
func (w *World) Logged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.logged)
}

// Send sends a message from the terminal, and returns its seq.
func (w *World) Send(from, text string) int64 {
	w.T.Helper()
	seq, err := w.Inbox.Receive(context.Background(), inbox.FromTerminal(from, text))
	w.Must(err)
	return seq
}

// Events returns every event of these types.
func (w *World) Events(types ...string) (events []event.Event) {
	w.T.Helper()
	for e, err := range w.Stream.Scan(1) {
		if w.Must(err); slices.Contains(types, e.Type) {
			events = append(events, e)
		}
	}
	return events
}

// Mentions reports whether any event of a type holds these words.
func (w *World) Mentions(kind, words string) bool {
	w.T.Helper()
	return slices.ContainsFunc(w.Events(kind), func(e event.Event) bool { return strings.Contains(e.Text, words) })
}

// Answers returns the says that name a message.
func (w *World) Answers(seq int64) []event.Event {
	w.T.Helper()
	return slices.DeleteFunc(w.Events(event.Say), func(e event.Event) bool { return !slices.Contains(e.Re, seq) })
}

// Result is how a command went.
type Result struct {
	Stdout, Stderr string
	Exit           int
}

// Owner runs a command as the owner does, on the home's socket.
func (w *World) Owner(args ...string) Result { return w.Call(true, call.Request{Args: args}, "") }

// Agent runs a command as a block of the mind does.
func (w *World) Agent(args ...string) Result { return w.Call(false, call.Request{Args: args}, "") }

// Call runs a command on the owner's channel or the agent's.
func (w *World) Call(owner bool, r call.Request, stdin string) Result {
	w.T.Helper()
	var stdout, stderr bytes.Buffer
	near, far := net.Pipe()
	go cli.Serve(context.Background(), w.App, far, owner)
	exit, err := call.Forward(context.Background(), near, call.Local(r, strings.NewReader(stdin), &stdout, &stderr))
	w.Must(err)
	return Result{stdout.String(), stderr.String(), exit}
}

// ReadFile returns a file of the home.
func (w *World) ReadFile(name string) string {
	w.T.Helper()
	data, err := os.ReadFile(w.Options.Home.Path(name))
	w.Must(err)
	return string(data)
}
