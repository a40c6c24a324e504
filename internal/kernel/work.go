package kernel

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/loop/unprompted"
	"github.com/mull-agent/mull/sandbox"
)

func (k *Kernel) wireLoop() {
	k.Loop = &loop.Loop{
		Source: prompt.Source{Stream: k.Stream, Index: k.Index, Desk: k.Desk},
		Inbox:  k.Inbox, Life: k.Life, Jobs: jobs.New(k.Stream), Budget: k.Budget, Sandbox: k.Box,
		Config: k.Config, Models: k.Models, Thinker: event.Mind, JobThinker: "job", Session: "mull-" + k.Home.ID(),
		Token: func(command event.Event) string {
			return k.Token(Caller{Branch: command.Branch, Cause: command.Cause, Command: command.Seq})
		},
	}
}

func (k *Kernel) wireWork() {
	l := k.Loop
	k.Tasks = tasks.New(k.Stream, k.Index, l.Jobs, k.Config)
	k.Projects = projects.New(k.Stream, k.Mind)
	k.Schedules = schedules.New(k.Stream, k.startScheduled)
	l.Tasks = k.Tasks
	l.Limits = unprompted.New(k.Stream, k.Config, k.owed)
	l.Workspace = k.workspace
}

func (k *Kernel) owed(person string) bool {
	open, _ := k.Inbox.Open()
	return k.Tasks.Owed(person) || slices.ContainsFunc(open, func(m bridges.Open) bool { return m.From == person })
}

// workspace gives a job a sandbox of its own, so that the mind never sees the owner's folder.
func (k *Kernel) workspace(dir string) (loop.Sandbox, string, func()) {
	spec, path := k.sandboxSpec(), "/work"
	spec.Mounts = append(spec.Mounts, sandbox.Mount{Host: dir, Path: path})
	box := k.newSandbox(spec)
	if !box.Info().Isolated {
		path = dir
	}
	return box, path, func() { k.report(box.Close()) }
}

// StartJob starts a job for a caller. kind, if given, is a word for this sort of
// work, whose learned role and effort apply unless r names its own.
func (k *Kernel) StartJob(ctx context.Context, c Caller, r loop.JobRequest, kind string) (jobs.Job, error) {
	r.Parent, r.Block = c.Branch, c.Command
	r.Actor, r.Cause = c.Actor(), c.Cause
	r.ByHand = c.Owner && r.Waited
	if r.Dir != "" {
		if err := k.checkWorkDir(c, r.Dir); err != nil {
			return jobs.Job{}, err
		}
	}
	if r.FromMind && c.Branch != event.Mind {
		return jobs.Job{}, errors.New("only the mind can be forked; start a job without --fork, and put what it needs in its goal")
	}
	if r.Role != "" && !k.Models().Has(r.Role) {
		return jobs.Job{}, fmt.Errorf("no [[model]] has the role %q; leave --role out for the usual one", r.Role)
	}
	person, err := k.Person(c)
	if err != nil {
		return jobs.Job{}, err
	}
	if kind != "" {
		role, effort := k.learnedJob(person, kind)
		r.Role, r.Effort = cmp.Or(r.Role, role), cmp.Or(r.Effort, effort)
	}
	return k.Loop.StartJob(ctx, r)
}

func (k *Kernel) checkWorkDir(c Caller, dir string) error {
	if !c.Owner {
		return errors.New("only the owner can give a job a folder; name a path on your desk in the goal instead")
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", dir)
	}
	_, err := k.root().Home.Apart(dir)
	return err
}

func (k *Kernel) startScheduled(ctx context.Context, command string, cause event.Cause, with event.Event) error {
	for _, job := range k.Loop.Jobs.Running() {
		if job.Block == with.Re[0] {
			return fmt.Errorf("its last run, job %s, has not ended", job.ID)
		}
	}
	_, err := k.Loop.StartJob(ctx, loop.JobRequest{
		Spec: jobs.Spec{Kind: jobs.Command, Parent: event.Mind, Block: with.Re[0], Quiet: true}, Text: command, Cause: cause, With: []event.Event{with},
	})
	return err
}

// Schedule adds a schedule for a caller.
func (k *Kernel) Schedule(c Caller, s schedules.Schedule) (_ schedules.Schedule, err error) {
	if s.For, err = k.Person(c); err != nil {
		return s, err
	}
	asked, err := k.Loop.Asker(c.Cause)
	if err != nil {
		return s, err
	}
	s.Conversation = asked.Conversation
	if s.Kind == schedules.Remind && (s.To != asked.From || s.Conversation == "") {
		if s.Conversation, err = k.Inbox.Address(s.To); err != nil {
			return s, err
		}
	}
	return k.Schedules.Add(c.Actor(), s)
}

// Hold waits for a named resource on a caller's behalf. token is the caller's,
// and inner the one for the command that it runs. The owner has no job by which
// a hold inside a hold could be known, so theirs lists the holders that it is within.
func (k *Kernel) Hold(ctx context.Context, c Caller, token, name string) (inner string, release func(), err error) {
	if c.Owner {
		inner = strings.TrimSuffix(c.Actor()+" "+rand.Text()[:4]+","+token, ",")
		release, err = k.Holds.Take(ctx, name, strings.Split(inner, ","))
		return inner, release, err
	}
	release, err = k.Holds.Take(ctx, name, k.waitingOn(c))
	return token, release, err
}

// waitingOn names the agent's caller, and then each job or block that cannot go on until it has.
func (k *Kernel) waitingOn(c Caller) (lineage []string) {
	block := c.Command
	for _, job := range k.Loop.Jobs.Lineage(c.Branch) {
		lineage = append(lineage, "job "+job.ID)
		if !job.Waited {
			return lineage
		}
		block = job.Block
	}
	if block == 0 && lineage == nil {
		return []string{c.Actor() + " " + rand.Text()[:4]}
	}
	return append(lineage, fmt.Sprintf("block %d", block)) // the mind may have many at once
}

// CloseTask closes a task on an event, or on a check command that is run in the
// sandbox now. A check that the task already has must pass, unless the owner closes it.
func (k *Kernel) CloseTask(ctx context.Context, c Caller, id, evidence int64, check string) (tasks.Task, error) {
	t, err := k.Tasks.Get(id)
	if err != nil {
		return t, err
	}
	if !c.Owner {
		check = cmp.Or(t.Check, check)
	}
	if check != "" {
		job, err := k.StartJob(ctx, c, loop.JobRequest{Text: check, Spec: jobs.Spec{Kind: jobs.Command, Waited: true}}, "")
		if err != nil {
			return t, err
		}
		ended, err := k.Loop.History().Wait(ctx, job.ID)
		if err != nil {
			return t, err
		}
		evidence = ended.EndSeq
		if ended.State != jobs.Done {
			return t, fmt.Errorf("task %d stays open, since its check failed: %s\n%s", id, check, text.Clip(ended.Result, 500))
		}
	}
	return k.Tasks.Close(c.Actor(), id, evidence)
}

// AddTask opens a task. Its requester hears of it where they asked, or else where they can be reached.
func (k *Kernel) AddTask(c Caller, t tasks.Task) (tasks.Task, error) {
	t.Conversation = k.Inbox.Notice(event.Owner, "").Conversation
	return k.Tasks.Add(c.Actor(), t)
}

// HandTask gives a task to the mind, a running job or a person.
func (k *Kernel) HandTask(c Caller, id int64, to string) (tasks.Task, error) {
	if _, isJob := k.Loop.Jobs.Get(to); !isJob && to != event.Mind {
		if _, err := k.Inbox.Address(to); err != nil {
			return tasks.Task{}, fmt.Errorf("a task goes to mind, a running job or a person, and %w", err)
		}
	}
	return k.Tasks.Hand(c.Actor(), id, to, k.Inbox.Notice)
}

// RuleProject pauses, drops or resumes a project, and stops the jobs of one that is not to go on.
func (k *Kernel) RuleProject(name, verdict, reason string) error {
	running, err := k.Projects.Rule(name, verdict, reason)
	if verdict == projects.Resumed {
		return err
	}
	for _, job := range running {
		err = errors.Join(err, k.Loop.StopJob(job))
	}
	return err
}
