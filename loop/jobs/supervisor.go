package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/worker"
)

// The limits of a job that names none.
const (
	defaultTurns = 50
	defaultTime  = time.Hour
	// defaultShare is its part of the daily cap. It gets at least enough for leastCalls
	// full calls, since a call whose worst case does not fit is not made.
	defaultShare = 0.25
	leastCalls   = 3
)

// workPath is where an isolated job sees the owner's folder.
const workPath = "/work"

// Preferences knows the model that a person has settled on for a sort of work.
type Preferences interface {
	ForJob(person, sort string) (role, effort string)
}

// Options are what a Supervisor needs besides the mind.
type Options struct {
	// Instructions returns the rules for a sub-mind whose blocks start in dir.
	Instructions func(dir string) string
	// Workspace makes a sandbox for one job, which also has a folder of the owner's.
	// It is nil in a home that the owner does not call.
	Workspace func(sandbox.Mount) sandbox.Sandbox
	// Preferences may be nil.
	Preferences Preferences
	// Workers is nil in a home whose jobs may not leave the machine.
	Workers *worker.Pool
}

// Supervisor starts, stops and resumes jobs. It is safe for concurrent use.
type Supervisor struct {
	k     *kernel.Kernel
	table *Table
	mind  *loop.Branch
	opts  Options
	group sync.WaitGroup

	mu sync.Mutex
	// daemon is nil in a brief command.
	daemon context.Context
	live   map[string]*live // by job
}

// live is a job that this process runs.
type live struct {
	ctx   context.Context
	stop  context.CancelCauseFunc
	place loop.Place
	// erased drops what the job's prompt holds. It is nil for a plain command.
	erased func()
}

// NewSupervisor returns a supervisor whose jobs run where the mind's blocks do.
func NewSupervisor(k *kernel.Kernel, table *Table, mind *loop.Branch, opts Options) *Supervisor {
	return &Supervisor{k: k, table: table, mind: mind, opts: opts, live: map[string]*live{}}
}

// Part resumes jobs as the daemon starts, and adds the chat commands.
func (s *Supervisor) Part() kernel.Part {
	waitForJobs := func(ctx context.Context) {
		<-ctx.Done()
		s.group.Wait()
	}
	return kernel.Part{
		Name:     "jobs",
		Starting: s.starting,
		Run:      []func(context.Context){s.k.After(s.handBack, Ended, event.Message), waitForJobs},
		Chat:     s.chatCommands(),
		Erased:   s.erased,
		Close: func() error {
			s.group.Wait() // for a brief command's jobs to record their end
			return nil
		},
	}
}

// Request asks for a job.
type Request struct {
	Spec
	// Text is the command or the goal.
	Text  string
	Actor string
	Cause event.Cause
	// Sort, if set, is a word for this sort of work. Its learned role and effort apply, unless Spec names its own.
	Sort string
	// FromMind makes a sub-mind begin from the mind's prompt.
	FromMind bool
	// Dir is a host folder for the job to work in. Only the owner may name one.
	Dir string
	// Paths are copied from the desk to the job's worker.
	Paths []string
	// With are stored together with the job's start, or not at all.
	With []event.Event
}

// StartFor checks that a caller may have what it asks for, and starts that as its job.
func (s *Supervisor) StartFor(ctx context.Context, by kernel.Caller, r Request) (Job, error) {
	r.Parent, r.Block = by.Branch, by.Command
	r.Actor, r.Cause = by.Actor(), by.Cause
	r.ByHand = by.Owner && r.Waited
	if r.Dir != "" {
		if err := s.checkDir(by, r.Dir); err != nil {
			return Job{}, err
		}
	}
	if r.FromMind && by.Branch != event.Mind {
		return Job{}, errors.New(
			"only the mind can be forked; start a job without --fork, and put what it needs in its goal")
	}
	if r.Role != "" && !s.k.Models().Has(r.Role) {
		return Job{}, fmt.Errorf("no [[model]] has the role %q; leave --role out for the usual one", r.Role)
	}
	if r.Sort != "" && s.opts.Preferences != nil {
		person, err := s.table.Person(by)
		if err != nil {
			return Job{}, err
		}
		role, effort := s.opts.Preferences.ForJob(person, r.Sort)
		r.Role = cmp.Or(r.Role, role)
		r.Effort = cmp.Or(r.Effort, effort)
	}
	return s.Start(ctx, r)
}

func (s *Supervisor) checkDir(by kernel.Caller, dir string) error {
	if !by.Owner || s.opts.Workspace == nil {
		return errors.New("only the owner can give a job a folder; name a path on your desk in the goal instead")
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", dir)
	}
	_, err := s.k.Home.Apart(dir)
	return err
}

// Start starts a job. One that is Waited ends with ctx, and any other outlives it.
func (s *Supervisor) Start(ctx context.Context, r Request) (Job, error) {
	life, at, err := s.inherit(ctx, r.Spec)
	if err != nil {
		return Job{}, err
	}
	cargo, err := s.cargoOf(r)
	if err != nil {
		return Job{}, err
	}
	started, err := s.startEvent(ctx, r)
	if err != nil {
		return Job{}, err
	}
	started.Detail = cargo
	stored, err := s.k.Stream.Update(func(next int64) ([]event.Event, error) {
		started.Branch = ID(next)
		return append([]event.Event{started}, r.With...), s.table.Admit(r.Spec)
	})
	if err != nil {
		return Job{}, err
	}

	cleanUp := func() {}
	if r.Dir != "" {
		at, cleanUp = s.workspace(r.Dir)
	}
	if r.Waited {
		var stop context.CancelCauseFunc
		life, stop = context.WithCancelCause(life)
		context.AfterFunc(ctx, func() { stop(loop.ErrStopped) })
	}
	s.launch(life, stored[0], at, cleanUp)
	return From(stored[0]), nil
}

// workspace gives a job a sandbox of its own, so that the mind never sees the owner's folder.
func (s *Supervisor) workspace(dir string) (_ loop.Place, cleanUp func()) {
	box := s.opts.Workspace(sandbox.Mount{Host: dir, Path: workPath})
	if box.Info().Isolated {
		dir = workPath
	}
	return loop.Place{Box: box, Dir: dir}, func() { s.k.Report(box.Close()) }
}

// inherit returns the context and the place that a job takes from its parent, so
// that it ends when the parent does.
func (s *Supervisor) inherit(caller context.Context, spec Spec) (context.Context, loop.Place, error) {
	if parent := s.liveJob(spec.Parent); parent != nil {
		return parent.ctx, parent.place, nil
	}
	switch daemon := s.daemonContext(); {
	case spec.Parent != event.Mind:
		return nil, loop.Place{}, fmt.Errorf("%w: %s, which asked for it, is not a running job",
			ErrRefused, spec.Parent)
	case daemon != nil:
		return daemon, s.mind.Spec.Place, nil
	case spec.Waited:
		return context.WithoutCancel(caller), s.mind.Spec.Place, nil
	}
	return nil, loop.Place{}, errors.New(
		"mull is not running; start it with `mull run`, or use `mull do`, which needs no daemon")
}

// startEvent completes a request from the defaults and the parent.
func (s *Supervisor) startEvent(ctx context.Context, r Request) (event.Event, error) {
	asked, err := s.k.Request(r.Cause)
	if err != nil {
		return event.Event{}, err
	}
	person := asked.From
	if r.Actor == event.Owner {
		person = event.Owner
	}
	if parent, nested := s.table.Get(r.Parent); nested {
		r.ByHand = parent.ByHand
		person = parent.For
	} else if r.MaxUSD == 0 {
		r.MaxUSD = s.defaultUSD()
	}
	r.MaxSeconds = cmp.Or(r.MaxSeconds, defaultTime.Seconds())
	if r.Kind == SubMind {
		r.MaxTurns = cmp.Or(r.MaxTurns, defaultTurns)
	}
	if r.FromMind {
		// Building the mind's prompt settles the prefix that the fork begins from.
		open, _ := loop.OpenMessages(s.k)
		if _, err := s.mind.Prompt(ctx, loop.Request{Open: open}); err != nil {
			return event.Event{}, err
		}
		r.Fork = new(s.mind.Spec.Life.Place())
	}
	return event.Event{
		Type: Started, Actor: r.Actor, From: person, Cause: r.Cause, Text: r.Text, Data: event.Pack(r.Spec),
	}, nil
}

func (s *Supervisor) defaultUSD() float64 {
	output := s.k.Models().Limits(event.Mind).MaxOutput
	fullCall := model.Typical(s.k.Config().Models, s.mind.WorkTokens(), output)
	return max(s.k.Budget.Today().Cap*defaultShare, leastCalls*fullCall)
}

// register makes a job stoppable. release also stops whatever was started under the job's context.
func (s *Supervisor) register(ctx context.Context, id string, at loop.Place) (_ context.Context, release func()) {
	ctx, stop := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live[id] = &live{ctx: ctx, stop: stop, place: at}
	return ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.live, id)
		stop(loop.ErrStopped)
	}
}

func (s *Supervisor) onErasure(id string, erased func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live[id].erased = erased
}

// erased makes each running sub-mind read its events again.
func (s *Supervisor) erased() {
	var hooks []func()
	s.mu.Lock()
	for _, job := range s.live {
		if job.erased != nil {
			hooks = append(hooks, job.erased)
		}
	}
	s.mu.Unlock()
	for _, erased := range hooks {
		erased()
	}
}

// liveJob returns a copy, since a job's place changes when it gets its worker.
func (s *Supervisor) liveJob(id string) *live {
	s.mu.Lock()
	defer s.mu.Unlock()
	if job := s.live[id]; job != nil {
		return new(*job)
	}
	return nil
}

func (s *Supervisor) daemonContext() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.daemon
}
