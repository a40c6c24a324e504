// Package kernel is one open home, and the contract by which features plug into it.
//
// It holds what every feature needs: the stream and its index, the inbox, the
// pending decisions, the budget and the settings. It names no feature. A feature
// is a package that returns a Part, and a home is a list of parts.
//
// Open only reads state, so that a brief command can use a kernel too. Nothing
// thinks, listens or starts a container until Start.
package kernel

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/logs"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/supervise"
)

// Options are a kernel's surroundings.
type Options struct {
	Home     home.Home
	Settings *Settings
	// Clock and FS default to the system's clock and the home's stream folder.
	Clock clock.Clock
	FS    stream.FS
	// Print gets each line of the log.
	Print func(line string)
	// Note, if set, gets the lines that are not problems, in place of Print.
	Note func(line string)
	// Progress, if set, hears how far a long catch-up has got.
	Progress index.Progress
	// StripReasoning takes a model's reasoning out of the replies that Ask returns.
	StripReasoning func(reply string) string
	// Only, if set, confines the home to one person.
	Only *inbox.Only
	// Payer, if set, is another home's budget, which pays for this one's calls.
	Payer budget.Payer
	// Unwatched keeps parts from watching files, as simulated time requires.
	Unwatched bool
}

// Kernel is one open home. It knows no feature, and not whether it is private.
type Kernel struct {
	*Settings

	Home       home.Home
	Mind, Desk files.Folder
	Clock      clock.Clock
	// Log is for the owner. What is logged as an error also shows in status, where the agent can read it.
	Log *slog.Logger
	// Unwatched keeps parts from watching files, as simulated time requires.
	Unwatched bool

	Stream    *stream.Stream
	Index     *index.Index
	Inbox     *inbox.Inbox
	Decisions *decision.Pending
	Budget    *budget.Budget

	// Parts is empty until the build function that was given to Open has returned.
	Parts Parts

	output         *logs.Output
	stripReasoning func(string) string
	tokenKey       string
	refusals       refusals
	tokens         tokens
	running        atomic.Bool
}

// Open opens a home, and completes it if it holds only its config. The caller holds the home's lock.
//
// It calls build, in which parts add their folds and tables but read none. It then
// restores them, and refuses any that is added later.
func Open(ctx context.Context, o Options, build func(*Kernel) []Part) (*Kernel, error) {
	k, err := newKernel(o)
	if err != nil {
		return nil, err
	}
	parts := Parts{{Name: "log", Erased: k.output.Clear}}
	for _, p := range build(k) {
		parts = append(parts, k.guard(p))
	}
	k.Parts = parts
	if err := k.Index.Open(ctx); err != nil { // which brings the folds up to date
		return nil, errors.Join(err, k.Stream.Close())
	}
	if err := k.Parts.opened(ctx); err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

func newKernel(o Options) (*Kernel, error) {
	if o.Clock == nil {
		o.Clock = clock.System{}
	}
	if o.FS == nil {
		o.FS = stream.Dir(o.Home.Path("stream"))
	}
	output := logs.New(o.Print, o.Note, o.Settings.Scrub, o.Clock)
	k := &Kernel{
		Settings: o.Settings, Home: o.Home, Clock: o.Clock, Log: output.Logger(), Unwatched: o.Unwatched,
		Mind: files.Folder(o.Home.Path("mind")), Desk: files.Folder(o.Home.Path("desk")),
		output: output, stripReasoning: o.StripReasoning, tokenKey: rand.Text(),
	}
	var err error
	k.Stream, err = stream.Open(stream.Options{FS: o.FS, Clock: o.Clock, Scrub: k.Scrub, Log: k.Log})
	if err != nil {
		return nil, err
	}
	if err := k.makeFolders(); err != nil {
		return nil, errors.Join(err, k.Stream.Close())
	}
	k.Index = index.New(o.Home.Path("index.db"), k.Stream, o.Progress, k.Log)
	k.Inbox = inbox.New(k.Stream, k.Index, &k.Parts, o.Only)
	k.Decisions = decision.New(k.Stream, k.Inbox, o.Only)
	k.Budget = budget.New(budget.Options{
		Stream: k.Stream, Index: k.Index, Decisions: k.Decisions, Teller: k.Inbox,
		Config: k.Config, Log: k.Log, Payer: o.Payer,
	})
	return k, nil
}

func (k *Kernel) makeFolders() error {
	if err := os.Chmod(string(k.Home), 0o700); err != nil {
		return err
	}
	return os.MkdirAll(string(k.Desk), 0o755)
}

// Start makes this process the daemon, until ctx ends. wait returns once every part has stopped.
// A worker that panics is started again.
func (k *Kernel) Start(ctx context.Context) (wait func()) {
	k.running.Store(true)
	ctx = supervise.WithLog(ctx, k.Log)
	workers := []func(context.Context){k.Index.Follow, k.Decisions.Expire, k.Budget.Keep}
	for _, p := range k.Parts {
		if p.Starting != nil {
			p.Starting(ctx)
		}
		workers = append(workers, p.Run...)
	}
	var group sync.WaitGroup
	for _, work := range workers {
		group.Go(func() { supervise.Keep(ctx, work) })
	}
	return group.Wait
}

// Running reports whether this is the daemon, rather than a brief command.
func (k *Kernel) Running() bool { return k.running.Load() }

// Close closes the parts, the last one first. It then saves a snapshot, and closes the stream.
func (k *Kernel) Close() error {
	var errs []error
	for _, p := range slices.Backward(k.Parts) {
		if p.Close != nil {
			errs = append(errs, p.Close())
		}
	}
	k.Report(k.Index.Close(context.Background())) // an index that lags catches up at the next start
	return errors.Join(append(errs, k.Stream.Close())...)
}

// Report logs an error that background work has nobody to return to. It ignores nil.
func (k *Kernel) Report(err error) { logs.Problem(k.Log, err) }

// After makes a worker for Part.Run that calls step at the start, and after each event of these types.
func (k *Kernel) After(step func(context.Context) error, types ...string) func(context.Context) {
	return func(ctx context.Context) {
		k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) { return time.Time{}, step(ctx) }, types...)
	}
}

// Warnings returns all that status warns of, each once and with no secret in it.
func (k *Kernel) Warnings() []string {
	all := k.output.Problems()
	if fault := k.Stream.Fault(); fault != nil {
		all = append(all, fault.Error())
	}
	all = slices.Concat(all, k.Budget.Warnings(), k.Models().Warnings(), k.Parts.warnings())

	warnings := []string{}
	for _, warning := range all {
		if warning = k.Scrub(warning); !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// Bookkeeping lists the types of event that a person reading the stream can do without.
func (k *Kernel) Bookkeeping() []string {
	types := []string{budget.Reserved, budget.Spent, decision.Asked}
	for _, p := range k.Parts {
		types = append(types, p.Bookkeeping...)
	}
	return types
}
