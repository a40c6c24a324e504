package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/worker"
)

const goneWithKernel = "Its files on the worker were lost when mull stopped."

// cargo is the Detail of a job that takes files to a worker. It is not in the Spec, so that forget can erase it.
type cargo struct {
	With []string `json:"with"`
}

// placement is the Data of a Placed event.
type placement struct {
	Worker string `json:"worker"`
}

// cargoOf checks what a request asks of the workers, and returns the Detail of its start.
func (s *Supervisor) cargoOf(r Request) (json.RawMessage, error) {
	switch {
	case r.On == "" && len(r.Paths) > 0:
		return nil, errors.New("--with is for a job on a worker; any other job has the whole desk")
	case r.On == "":
		return nil, nil
	case s.opts.Workers == nil:
		return nil, errors.New("a private conversation's jobs never use a worker; leave out --on")
	case s.leaseOf(r.Parent) != nil:
		// Parents could fill every slot, and wait for children that never get one.
		return nil, errors.New("a job on a worker cannot ask for another; leave out --on, and its job runs beside it")
	}
	if err := s.opts.Workers.Check(r.On); err != nil || len(r.Paths) == 0 {
		return nil, err
	}
	paths, err := s.opts.Workers.DeskPaths(r.Paths, s.mind.Spec.Place.Box.Info().Desk)
	return event.Pack(cargo{paths}), err
}

// leaseOf returns the guest that a branch's blocks run in, or nil if that is not on a worker.
func (s *Supervisor) leaseOf(branch string) *worker.Lease {
	job := s.liveJob(branch)
	if job == nil {
		return nil
	}
	lease, _ := job.place.Box.(*worker.Lease)
	return lease
}

// runOnWorker waits for a slot, and runs a job there. If the daemon
// stops first, the job stays in the stream, and waits again at the next start.
func (s *Supervisor) runOnWorker(ctx context.Context, job Job) {
	started, lease, err := s.lease(ctx, job)
	if err != nil {
		outcome := loop.Outcome{State: Failed, Text: "It did not run: " + s.k.Scrub(err.Error())}
		if errors.Is(context.Cause(ctx), loop.ErrStopped) {
			outcome = loop.Outcome{State: Stopped, Text: "It was stopped before it began."}
		} else if errors.Is(context.Cause(ctx), context.Canceled) {
			return
		}
		s.k.Report(s.k.Stream.Retry(ctx, func() error { return s.end(job.ID, outcome) }))
		return
	}
	defer func() { s.k.Report(lease.Close()) }()

	at := loop.Place{Box: lease, Dir: lease.Info().Desk}
	s.mu.Lock()
	s.live[job.ID].place = at
	stop := s.live[job.ID].stop
	s.mu.Unlock()
	defer stop(loop.ErrStopped) // before the guest ends, so that its children are stopped and not lost
	s.group.Go(func() {
		<-lease.Ended()
		stop(sandbox.ErrLost)
	})
	s.run(ctx, started, at)
}

// lease gets a job its guest and records that. It returns the job's start as it stands after the wait.
func (s *Supervisor) lease(ctx context.Context, job Job) (event.Event, *worker.Lease, error) {
	started, err := s.k.Stream.Get(job.Seq)
	if err != nil {
		return started, nil, err
	}
	request := worker.Request{Job: job.ID, On: job.On, With: event.Unpack[cargo](started.Detail).With}
	lease, err := s.opts.Workers.Lease(ctx, request)
	if err != nil {
		return started, nil, err
	}
	if started, err = s.k.Stream.Get(job.Seq); err == nil && started.Erased {
		err = errors.New("it held something that was forgotten while it waited")
	}
	if err == nil {
		placed := event.Event{Type: Placed, Branch: job.ID, Cause: job.Cause, Data: event.Pack(placement{lease.Worker()})}
		err = s.k.Stream.Retry(ctx, func() error { return s.k.Stream.Record(placed) })
	}
	if err != nil {
		return started, nil, errors.Join(err, lease.Close())
	}
	return started, lease, nil
}

// withFiles brings back what a job left on its worker, however it ended, and adds that to its outcome.
func (s *Supervisor) withFiles(id string, o loop.Outcome) loop.Outcome {
	lease := s.leaseOf(id)
	if job, _ := s.table.Get(id); job.Worker == "" || lease == nil {
		return o
	}
	daemon := cmp.Or(s.daemonContext(), context.Background()) // `mull do` needs none
	note, err := lease.Collect(daemon, id)
	if note != "" {
		o.Text = loop.WithNote(o.Text, note)
	}
	if err == nil {
		return o
	}
	// A guest that is being ended may still report that its command was killed, so a loss outweighs that.
	state := Unknown
	switch {
	case daemon.Err() != nil:
		note = goneWithKernel
	case lease.Loss() != "":
		note = lease.Loss()
	default:
		state, note = Failed, "Not all of out/ came back: "+err.Error()+"."
	}
	if o.State != Stopped {
		o.State = state
	}
	o.Text = loop.WithNote(o.Text, note)
	return o
}

// whereabouts says where a running job is, or is "" for one that did not ask for a worker.
func (j Job) whereabouts() string {
	switch {
	case j.Waiting():
		return "waiting for worker " + j.On
	case j.Worker != "":
		return "on worker " + j.Worker
	}
	return ""
}
