// Package kernel is the daemon: it opens a home, wires the parts together, and
// offers the operations that commands and pages call.
//
// Open only reads state, so that a brief command can use a kernel too. Nothing
// thinks, listens or starts a container until Start.
//
// Each wire method makes some parts, and starts nothing. What the daemon runs is
// listed in daemon.go, what the prompt holds in prompt.go, the chat commands in
// chat.go, and what status warns of in warnings.go.
package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/holds"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/choices"
	"github.com/mull-agent/mull/memory/distill"
	"github.com/mull-agent/mull/memory/evidence"
	"github.com/mull-agent/mull/memory/forget"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/mcp"
	"github.com/mull-agent/mull/sandbox/gate/relay"
	"github.com/mull-agent/mull/sandbox/gate/rules"
	"github.com/mull-agent/mull/sandbox/gate/services"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/reload"
	"github.com/mull-agent/mull/tools/skills"
)

// Options are a kernel's surroundings. Tests replace the clock, the stream's
// files, the models and the sandbox.
type Options struct {
	Home   home.Home
	Getenv func(string) string
	Dial   model.Dial
	// Sandbox makes a sandbox, and starts nothing.
	Sandbox func(sandbox.Spec, sandbox.Host) Sandbox
	// Clock and FS default to the system's clock and the home's stream folder.
	Clock clock.Clock
	FS    stream.FS
	// AgentCall serves a mull command that was run in k's sandbox.
	AgentCall func(ctx context.Context, k *Kernel, conn net.Conn)
	// Log hears of problems that the stream cannot or need not hold.
	Log      func(string)
	Progress index.Progress
	// Bridges makes the bridges that a config names, and starts nothing. It may be nil.
	Bridges     func(cfg *config.Config, secret func(name string) string) []bridges.Link
	SourceKinds sources.Kinds
	// ServeWeb runs the app's server until ctx ends, and calls ready once it listens. Without it [web] does nothing.
	ServeWeb func(ctx context.Context, k *Kernel, ready func(net.Addr)) error
	// PushClient, if set, replaces the client that reaches push services.
	PushClient *http.Client
	// Unwatched keeps the daemon from watching files, as simulated time requires.
	Unwatched bool
}

// Sandbox is what the kernel needs of a sandbox.Box.
type Sandbox interface {
	loop.Sandbox
	io.Closer
	Ready(ctx context.Context) error
	Stop() error
	Reset(ctx context.Context) error
	Install(ctx context.Context, packages []string, progress io.Writer) error
	Shell(ctx context.Context, in io.Reader, out io.Writer, opts sandbox.ShellOptions) (int, error)
}

// Kernel is an open home.
//
// A private conversation is a whole kernel too, in private/HANDLE. It reads the
// shared mind, but holds no way to write to it or to the shared stream except
// the budget, which passes on only costs, and /share.
type Kernel struct {
	Options
	Mind, Desk files.Folder
	// Shared is nil in the shared kernel. In a private one it is that kernel, and Audience is the person.
	Shared   *Kernel
	Audience string

	Stream    *stream.Stream
	Index     *index.Index
	Decisions *decision.Pending
	Budget    *budget.Budget

	Inbox   *bridges.Inbox
	Outbox  *bridges.Outbox
	People  *bridges.People
	Hub     *bridges.Hub
	Sources *sources.Sources
	Briefs  *brief.Briefs

	Loop      *loop.Loop
	Tasks     *tasks.Tasks
	Schedules *schedules.Schedules
	Projects  *projects.Projects
	Holds     holds.Holds

	Skills   *skills.Skills
	Thinkers *thinkers.Runner
	Life     *life.Life
	Memory   *memory.Store
	Eraser   *forget.Eraser
	Distill  *distill.Thinker
	Choices  *choices.Choices

	Box    Sandbox
	Gate   *gate.Gate
	Drafts *drafts.Store
	Rules  *rules.Rules

	// Only the shared kernel has these.
	History  *history.History
	Modes    *private.Modes
	Devices  *web.Devices
	Web      *web.Bridge
	keeper   *reload.Reloader
	privates privates
	// Only a private one has this.
	sharer *private.Sharer

	settings  atomic.Pointer[settings]
	reloader  reloader
	running   atomic.Bool
	problems  problems
	tokenKey  string
	openedAt  time.Time
	temporary bool // Close removes the home

	library   *thinkers.Library
	recap     *life.Recap
	reminder  *memory.Reminder
	fetches   evidence.Fetches
	services  *services.Services
	servers   *mcp.Servers
	relay     *relay.Relay
	exporting sync.Mutex

	lastTurn *stream.Fold[LastTurn]
	sizes    *stream.Fold[[]Disk]
}

// Open opens a home, and completes it if it holds only its config. The caller holds the home's lock.
func Open(ctx context.Context, opts Options) (*Kernel, error) {
	k := newKernel(opts)
	if err := k.load(ctx); err != nil {
		return nil, err
	}
	return k, nil
}

func newKernel(opts Options) *Kernel {
	k := &Kernel{Options: opts, Mind: files.Folder(opts.Home.Path("mind")), Desk: files.Folder(opts.Home.Path("desk"))}
	k.Clock = cmp.Or[clock.Clock](k.Clock, clock.System{})
	k.FS = cmp.Or[stream.FS](k.FS, stream.Dir(k.Home.Path("stream")))
	return k
}

func (k *Kernel) load(ctx context.Context) (err error) {
	if k.settings.Load() == nil {
		if err := k.loadSettings(); err != nil {
			return err
		}
	}
	if err := archive.Finish(k.Home); err != nil {
		return fmt.Errorf("completing an import that was cut short: %w", err)
	}
	if k.Stream, err = stream.Open(stream.Options{FS: k.FS, Clock: k.Clock, Scrub: k.Scrub, Failed: k.report}); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(string(k.Home), 0o700), os.MkdirAll(string(k.Desk), 0o755)); err != nil {
		return errors.Join(err, k.Stream.Close())
	}
	k.wire()
	if err := k.Index.Open(ctx); err != nil { // which brings the folds up to date
		return errors.Join(err, k.Stream.Close())
	}
	if k.Shared == nil {
		err = k.keeper.Open(ctx)
	}
	if err := errors.Join(err, k.Sources.Load(ctx)); err != nil {
		return errors.Join(err, k.Close())
	}
	return nil
}

func (k *Kernel) wire() {
	k.reloader.started = k.Config()
	k.Index = index.New(k.Home.Path("index.db"), k.Stream, k.Progress)
	k.Inbox = bridges.NewInbox(k.Stream, k.Index)
	k.Decisions = decision.New(k.Stream, k.Inbox)
	k.Budget = budget.New(k.Stream, k.Index, k.Decisions, k.Inbox, k.Config)
	k.Life = life.New(k.Stream)

	k.wireSandbox()
	k.wireLoop()
	k.wireFiles()
	k.wireThinkers()
	k.wireBridges()
	k.wireWork()
	k.wireMemory()
	k.wireChoices()
	k.wireGate()
	k.wireSources()
	k.wireUpkeep()
	k.wireHealth()
	k.Inbox.Handle(k.chatCommands()...)
	if k.Shared == nil {
		k.wireKeeper()
		k.wireWeb()
	} else {
		k.wireWalls()
	}
	k.wirePrompt()
	k.Loop.Init()
}

// Close saves a snapshot and releases everything.
func (k *Kernel) Close() (err error) {
	for _, p := range k.Privates() {
		err = errors.Join(err, p.Close())
	}
	k.Loop.Wait() // for a brief command's jobs to record their end
	err = errors.Join(err, k.Box.Close())
	k.report(k.Index.Close(context.Background())) // a cache that lags catches up at the next start
	err = errors.Join(err, k.relay.Close(), k.servers.Close(), k.services.Close(), k.Stream.Close())
	if k.temporary {
		err = errors.Join(err, os.RemoveAll(string(k.Home)))
	}
	return err
}
