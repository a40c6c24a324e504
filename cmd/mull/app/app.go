// Package app assembles a home from its parts.
//
// A shared home and a private one are two plain lists, in shared.go and private.go.
// A private home is safe because its list lacks the bridges, the history and the
// drafts, not because each feature remembers to ask. What reads many parts at once,
// such as status, is here too.
package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/models"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/cmd/mull/app/upkeep"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/health"
	"github.com/mull-agent/mull/loop/holds"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/progress"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/loop/reply"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/loop/unprompted"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/choices"
	"github.com/mull-agent/mull/memory/forget"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/sandbox/worker"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/preview"
	"github.com/mull-agent/mull/tools/reload"
	"github.com/mull-agent/mull/tools/skills"
)

// Options are a home's surroundings. Tests replace the clock, the stream's files,
// the models and the sandbox.
type Options struct {
	cli.Opening
	Getenv  func(string) string
	Dial    model.Dial
	Sandbox sandbox.Maker
	// Commands returns the commands that run against a home.
	Commands func(*cli.Call, *Home) []cli.Group
	// Bridges makes the bridges that a config names, and starts nothing. It may be nil.
	Bridges     func(cfg *config.Config, secret func(name string) string) []bridges.Link
	SourceKinds sources.Kinds
	// ServeWeb runs the web app until ctx ends, and calls ready once it listens. Without it, [web] does nothing.
	ServeWeb func(ctx context.Context, h *Home, ready func(net.Addr)) error
	// PushClient, if set, replaces the client that reaches push services.
	PushClient *http.Client

	// Clock and FS default to the system's clock and the home's stream folder.
	Clock clock.Clock
	FS    stream.FS
	// Mounts are shown in the shared home's sandbox, besides the folders of its sources.
	Mounts []sandbox.Mount
	// Unwatched keeps the daemon from watching files, as simulated time requires.
	Unwatched bool
	// Volume measures the disk. By default it measures the real one, unless Unwatched is set.
	Volume func() (upkeep.Volume, error)
}

// Home is an open home: its kernel, and the features that commands and pages use.
type Home struct {
	*kernel.Kernel
	// SharedMind holds the tools and skills. In a private home it differs from
	// Mind, which holds only that conversation's memories.
	SharedMind files.Folder

	Box      sandbox.Sandbox
	Gate     *gate.Gate
	Skills   *skills.Skills
	Thinkers *thinkers.Runner

	Life     *life.Life
	Memory   *memory.Store
	Rules    *memory.Rules
	Recaller *memory.Recaller
	Eraser   *forget.Eraser
	Choices  *choices.Choices

	Loop       *loop.Mind
	Speaker    *loop.Speaker
	Health     *health.Monitor
	Jobs       *jobs.Table
	Supervisor *jobs.Supervisor
	Tasks      *tasks.Tasks
	Schedules  *schedules.Schedules
	Projects   *projects.Projects
	Holds      *holds.Holds
	Unprompted *unprompted.Limits

	Outbox    *bridges.Outbox
	Progress  *progress.Progress
	Sources   *sources.Sources
	Directory *sources.Directory
	Briefs    *brief.Briefs
	Disk      *upkeep.Disk
	Previews  *preview.Previews
	// Space is the shared home's, in a private one too.
	Space *upkeep.Space

	// Only a shared home has these.
	Workers       *worker.Pool
	PreviewServer *preview.Server
	History       *history.History
	Reloader      *reload.Reloader
	Exporter      *archive.Exporter
	Links         *bridges.Links
	People        *bridges.People
	Hub           *bridges.Hub
	Web           *web.Bridge
	Private       *private.Router[*Home]
	ModelList     *models.Models
	watcher       *settingsWatcher

	opts Options
	// sharedHome holds the settings. It is this home, unless that is a private one.
	sharedHome home.Home
	// channels is the shared hub, and asker says on whose behalf a caller reads through it.
	channels *bridges.Hub
	asker    func(kernel.Caller) (string, error)
	// mounts returns the folders that a config gives this home's sandbox to read.
	mounts func(*config.Config) []sandbox.Mount
	// started is the config that the sandbox was made from.
	started *config.Config
}

// Open opens a shared home, and completes it if it holds only its config. The caller holds the home's lock.
func Open(ctx context.Context, opts Options) (*Home, error) {
	if opts.Clock == nil {
		opts.Clock = clock.System{}
	}
	source := kernel.SettingsSource{Home: opts.Home, Getenv: opts.Getenv, Dial: opts.Dial, Clock: opts.Clock}
	settings, err := kernel.LoadSettings(source)
	if err != nil {
		return nil, err
	}
	if opts.Volume == nil && !opts.Unwatched {
		opts.Volume = upkeep.VolumeOf(opts.Home)
	}
	if err := upkeep.MakeRoom(opts.Home, opts.Volume); err != nil {
		opts.Print("the disk's reserve could not be used: " + err.Error())
	}
	if err := archive.Finish(opts.Home); err != nil {
		return nil, fmt.Errorf("completing an import that was cut short: %w", err)
	}
	h := &Home{opts: opts}
	if _, err := kernel.Open(ctx, opts.kernel(settings), h.sharedParts); err != nil {
		return nil, err
	}
	return h, nil
}

// Open opens the home that an Opening names, with these options.
func (o Options) Open(ctx context.Context, opening cli.Opening) (*Home, error) {
	o.Opening = opening
	return Open(ctx, o)
}

func (o Options) kernel(settings *kernel.Settings) kernel.Options {
	return kernel.Options{
		Home: o.Home, Settings: settings, Clock: o.Clock, FS: o.FS, Print: o.Print, Note: o.Note, Progress: o.Progress,
		StripReasoning: reply.Strip, Unwatched: o.Unwatched,
	}
}

// Scratch opens a new agent in a temporary home, and returns what closes and removes it.
// It has only h's model and sandbox settings, thinks only when spoken to, and h pays for its calls.
func (h *Home) Scratch(ctx context.Context) (scratch *Home, remove func() error, err error) {
	dir, err := upkeep.Scratch(h.sharedHome.Path("sandbox"))
	if err != nil {
		return nil, nil, err
	}
	scratch = &Home{opts: Options{
		Opening: cli.Opening{Home: home.Home(dir), Print: func(string) {}},
		Sandbox: h.opts.Sandbox, Commands: h.opts.Commands, Clock: h.Clock, Unwatched: true,
	}}
	from := h.Config()
	options := scratch.opts.kernel(h.CopySettings(&config.Config{
		Name: from.Name, Timezone: from.Timezone, Location: from.Location,
		Models: from.Models, Loop: from.Loop, Sandbox: from.Sandbox,
	}))
	options.Payer = budget.Payer{
		Budget: h.Budget,
		As:     budget.Charge{Thinker: "doctor", Branch: "doctor", Cause: event.Upkeep, ByHand: true},
	}
	if _, err := kernel.Open(ctx, options, scratch.sharedParts); err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	return scratch, func() error { return errors.Join(scratch.Close(), os.RemoveAll(dir)) }, nil
}

// Core implements cli.Target.
func (h *Home) Core() *kernel.Kernel { return h.Kernel }

// Commands implements cli.Target.
func (h *Home) Commands(c *cli.Call) []cli.Group { return h.opts.Commands(c, h) }

// Check reports what would keep the mind from thinking at all.
func (h *Home) Check() error { return h.Loop.Check(h.Config(), h.Models()) }

// host lets a guest's blocks reach this home's commands and its gate.
func (h *Home) host() sandbox.Host {
	serveAgent := func(ctx context.Context, conn net.Conn) { cli.Serve(ctx, h, conn, false) }
	serveHTTP := func(ctx context.Context, conn net.Conn) { h.Safely(func() { h.Gate.Serve(ctx, conn) }) }
	host := sandbox.HostOf(h.Kernel, serveAgent, serveHTTP)
	host.Env = h.Gate.Environment
	return host
}

func (h *Home) newBox(spec sandbox.Spec) sandbox.Sandbox {
	return h.Space.Guard(upkeep.FollowFolders(h.opts.Sandbox(spec, h.host()), spec, h.sharedHome))
}

// workspace makes a sandbox for one job, which also has a folder of the owner's.
func (h *Home) workspace(folder sandbox.Mount) sandbox.Sandbox {
	return h.newBox(sandbox.SpecOf(h.Kernel, append(h.mounts(h.Config()), folder)))
}
