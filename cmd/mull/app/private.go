package app

import (
	"context"
	"os"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/cmd/mull/app/upkeep"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/control"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/health"
	"github.com/mull-agent/mull/loop/holds"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/progress"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/sending"
	"github.com/mull-agent/mull/loop/surroundings"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/loop/unprompted"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/choices"
	"github.com/mull-agent/mull/memory/distill"
	"github.com/mull-agent/mull/memory/evidence"
	"github.com/mull-agent/mull/memory/forget"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/memory/recap"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools/preview"
)

// privateParts is the list that makes one person's private conversation.
//
// It reads the shared mind's files and memories. It has no bridges, no history and
// no drafts, so its only ways into the shared home are the budget, which passes on
// nothing but costs, and /share.
func (h *Home) privateParts(k *kernel.Kernel, shared *Home, person string) []kernel.Part {
	h.Kernel, h.SharedMind, h.started = k, shared.Mind, k.Config()
	h.mounts = func(cfg *config.Config) []sandbox.Mount { return sources.Mounts(shared.Home, cfg, person) }
	h.sharedHome, h.Space = shared.Home, shared.Space

	// Where blocks run, and what they can reach.
	fetches := new(evidence.Fetches)
	h.Jobs = jobs.NewTable(k)
	h.Gate = gate.NewReadOnly(k, fetches.Saw)
	box, mirror := private.Mirrored(k, shared.Mind, h.mounts(h.started), h.newBox)
	h.Box = box

	// The shared mind's files. Its thinkers can be listed and tested here, but none runs.
	library := shared.Thinkers.Library
	h.Skills = shared.Skills
	h.Thinkers = thinkers.NewRunner(k, library, h.Box)

	// What it remembers.
	h.Memory = memory.New(k, false)
	h.Rules = memory.NewRules(k, h.Memory, person)
	h.Life = life.New(k.Stream)
	h.Recaller = memory.NewRecaller(h.Memory, evidence.New(k, h.Box, shared.Mind, fetches), shared.Recaller)
	h.Eraser = forget.New(k, h.Recaller, forget.Options{Archives: shared.archives})
	h.Choices = choices.New(k, h.Jobs)

	// How it thinks and works.
	h.Tasks = tasks.New(k, h.Jobs)
	h.Unprompted = unprompted.New(k, h.Tasks, h.Life)
	h.Speaker = loop.NewSpeaker(k, sending.Checks{Inbox: k.Inbox, Waiting: h.waiting}, h.Unprompted, h.Tasks)
	instructions := func() string { return library.Instructions() + private.Rules(person, h.Box.Info().Mind) }
	mind := loop.MindBranch(k, loop.MindOptions{
		Thinker: budget.Private, Instructions: instructions, Life: h.Life, Box: h.Box, Speaker: h.Speaker,
	})
	h.Supervisor = jobs.NewSupervisor(k, h.Jobs, mind, jobs.Options{
		Instructions: library.JobInstructions, Preferences: h.Choices,
	})
	h.Loop = loop.NewMind(k, mind, h.Supervisor, h.Tasks)
	h.Health = health.New(k, h.Loop)
	h.Schedules = schedules.New(k, h.Jobs, h.Supervisor)
	h.Projects = projects.New(k, h.Box, h.Tasks, h.Supervisor) // for `mull project list`; the prompt offers none
	h.Holds = holds.New(h.Jobs)

	// Its person, and their sources.
	h.Outbox = bridges.NewOutbox(k, private.Carrier{Carrier: shared.Hub})
	h.Progress = progress.New(k, private.Carrier{Carrier: shared.Hub})
	h.channels, h.asker = shared.Hub, func(kernel.Caller) (string, error) { return person, nil }
	h.Previews = preview.New(shared.PreviewServer, h.Box, h.Jobs, person)
	h.Sources = sources.New(k, sources.Options{
		Kinds: h.opts.SourceKinds, Home: shared.Home, Audience: person, Box: h.Box,
	})
	h.Directory = sources.NewDirectory(h.Sources, nil)
	h.Briefs = brief.New(k, brief.Options{
		Sources: h.Sources, Shared: shared.Briefs, Work: h.work, Reachable: shared.People.IsMember,
	})
	typing := func(ctx context.Context) { shared.Hub.ShowTyping(ctx, k) }

	h.Disk = upkeep.NewDisk(k)

	return []kernel.Part{
		h.Gate.Connections(),
		sandbox.Part(h.Box),
		mirror,
		private.StopWhenIdle(k, h.Box, h.Jobs, h.Loop, h.Previews),
		h.statusPart(shared),
		h.Loop.Part(),
		h.Health.Part(),
		shared.Reloader.IndexPart(),
		{Name: "thinkers under test", Charge: h.Thinkers.Charge},
		h.Jobs.Part(),
		control.Part(k),
		shared.ModelList.Part(k),
		h.Tasks.Part(),
		h.Supervisor.Part(),
		h.Schedules.Part(),
		h.Holds.Part(),
		h.Unprompted.Part(),
		{Name: "typing", Run: []func(context.Context){typing}},
		h.Outbox.Part(),
		h.Progress.Part(shared.Links),
		h.Previews.Part(),
		{Name: "shared directives", Rules: []kernel.Section{shared.Rules.Section}},
		h.Rules.Part(),
		h.Memory.Part(),
		memory.NewReminder(k, h.Memory, h.Life, shared.Thinkers).Part(),
		recap.New(k, h.Life, shared.Thinkers, mind.LifeTokens).Part(),
		distill.New(k, h.Recaller, h.Life, shared.Thinkers).Part(),
		h.Eraser.Part(),
		h.Choices.Part(),
		h.Gate.Part(),
		{Name: "shared memories", Index: []kernel.Section{shared.Memory.Section}},
		h.Sources.Part(),
		surroundings.Part(k, surroundings.Options{Box: h.Box, Mounts: h.mounts(h.started), Sources: h.Sources.Tables}),
		h.Briefs.Part(),
		upkeep.Part(k),
		h.Space.PromptPart(),
		private.NewSharer(k, shared.Inbox).Part(),
	}
}

// openPrivate opens a person's private home, in private/HANDLE. opened is the
// shared event that began it, under which the budget knows its calls.
func (h *Home) openPrivate(ctx context.Context, person string, opened int64) (*Home, error) {
	p := &Home{opts: h.opts}
	p.opts.Home = h.Home.Private(person)
	p.opts.FS = nil
	if err := os.MkdirAll(p.opts.Home.Path("mind/memory"), 0o700); err != nil {
		return nil, err
	}
	options := p.opts.kernel(h.CopySettings(h.Config()))
	options.Only = &inbox.Only{
		Person: person,
		Prefix: private.CommandPrefix,
		Where:  func(direct string) string { return h.People.Alone(person, direct, h.Inbox.Direct(person)) },
	}
	options.Payer = budget.Payer{
		Budget: h.Budget,
		As: budget.Charge{
			Thinker: budget.Private, Branch: budget.Private, Cause: event.Because(budget.Private, opened),
		},
	}
	_, err := kernel.Open(ctx, options, func(k *kernel.Kernel) []kernel.Part { return p.privateParts(k, h, person) })
	return p, err
}

func (h *Home) privateSources(person string) *sources.Sources {
	if theirs, ok := h.Private.Of(person); ok {
		return theirs.Sources
	}
	return nil
}

func (h *Home) privateBriefs(person string) *brief.Briefs {
	if theirs, ok := h.Private.Of(person); ok {
		return theirs.Briefs
	}
	return nil
}
