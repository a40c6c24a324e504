package app

import (
	"context"
	"net"
	"slices"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/models"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/cmd/mull/app/upkeep"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/control"
	"github.com/mull-agent/mull/internal/event"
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
	"github.com/mull-agent/mull/sandbox/worker"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/preview"
	"github.com/mull-agent/mull/tools/reload"
	"github.com/mull-agent/mull/tools/skills"
)

// sharedParts is the list that makes the home which the whole team talks to.
//
// A constructor can use only what is made above it. The parts are listed in the
// order of their sections in the prompt and of their commands in /help, and are
// closed from the last to the first.
func (h *Home) sharedParts(k *kernel.Kernel) []kernel.Part {
	h.Kernel, h.SharedMind, h.started = k, k.Mind, k.Config()
	h.mounts = func(cfg *config.Config) []sandbox.Mount {
		return slices.Concat(h.opts.Mounts, sources.Mounts(k.Home, cfg, ""))
	}
	h.sharedHome = k.Home

	// Where blocks run, and what they can reach.
	h.Space = upkeep.NewSpace(k, upkeep.SpaceOptions{Measure: h.opts.Volume, Send: h.sendUnstored})
	fetches := new(evidence.Fetches)
	h.Jobs = jobs.NewTable(k)
	h.Gate = gate.New(k, h.Jobs, fetches.Saw)
	h.Box = h.newBox(sandbox.SpecOf(k, h.mounts(h.started)))
	h.Workers = worker.New(k, h.host())

	// The mind's files.
	h.History = history.New(k)
	library := thinkers.NewLibrary(k, h.Box, h.History.Earlier)
	h.Skills = skills.New(k.Mind, h.History.Earlier)
	h.Thinkers = thinkers.NewRunner(k, library, h.Box)
	h.Memory = memory.New(k, true)
	h.Reloader = reload.New(k, reload.Options{
		History: h.History, Skills: h.Skills, Thinkers: h.Thinkers, Memory: h.Memory, Box: h.Box, Jobs: h.Jobs,
	})

	// What it remembers.
	h.Rules = memory.NewRules(k, h.Memory, event.Owner)
	h.Life = life.New(k.Stream)
	h.Recaller = memory.NewRecaller(h.Memory, evidence.New(k, h.Box, k.Mind, fetches), nil)
	h.Eraser = forget.New(k, h.Recaller, forget.Options{History: h.History, Archives: h.archives, Beyond: h.unsearched})
	h.Choices = choices.New(k, h.Jobs)

	// How it thinks and works.
	h.Tasks = tasks.New(k, h.Jobs)
	h.Unprompted = unprompted.New(k, h.Tasks, h.Life)
	h.Speaker = loop.NewSpeaker(k, sending.Checks{Inbox: k.Inbox, Waiting: h.waiting}, h.Unprompted, h.Tasks)
	mind := loop.MindBranch(k, loop.MindOptions{
		Thinker: event.Mind, Instructions: library.Instructions, Life: h.Life, Box: h.Box, Speaker: h.Speaker,
	})
	h.Supervisor = jobs.NewSupervisor(k, h.Jobs, mind, jobs.Options{
		Instructions: library.JobInstructions, Workspace: h.workspace, Preferences: h.Choices, Workers: h.Workers,
	})
	h.Loop = loop.NewMind(k, mind, h.Supervisor, h.Tasks)
	h.Health = health.New(k, h.Loop)
	h.Schedules = schedules.New(k, h.Jobs, h.Supervisor)
	h.Projects = projects.New(k, h.Box, h.Tasks, h.Supervisor)
	h.Holds = holds.New(h.Jobs)

	// People and the world.
	h.Private = private.NewRouter(k, h.Box, h.openPrivate)
	h.Links = bridges.NewLinks(k, h.buildLinks)
	h.People = bridges.NewPeople(k, h.Links)
	h.Hub = bridges.NewHub(k, h.People, h.Links, h.doorOf)
	h.Outbox = bridges.NewOutbox(k, h.Hub)
	h.Progress = progress.New(k, h.Hub)
	h.channels, h.asker = h.Hub, h.Jobs.Person
	h.watcher = &settingsWatcher{home: h}
	h.ModelList = models.New(k, h.Loop.Check, h.ReloadSettings)
	h.Web = web.New(k, h.People, web.Options{
		Serve: h.serveWeb, PushClient: h.opts.PushClient, Reload: h.ReloadSettings,
	})
	h.PreviewServer = preview.NewServer(k, h.Web)
	h.Previews = preview.New(h.PreviewServer, h.Box, h.Jobs, "")
	h.Sources = sources.New(k, sources.Options{Kinds: h.opts.SourceKinds, Home: k.Home, Box: h.Box})
	h.Directory = sources.NewDirectory(h.Sources, h.privateSources)
	h.Briefs = brief.New(k, brief.Options{
		Sources: h.Sources, Work: h.workAndProjects, Reachable: h.People.IsMember, Private: h.privateBriefs,
	})

	// Upkeep.
	h.Disk = upkeep.NewDisk(k)
	h.Exporter = archive.NewExporter(k, h.Eraser, h.Memory, h.Reloader, h.History)

	return []kernel.Part{
		h.Gate.Connections(),
		sandbox.Part(h.Box),
		sandbox.Warm(k, h.Box),
		h.statusPart(h),
		h.Loop.Part(),
		h.Health.Part(),
		h.Reloader.Part(),
		h.Thinkers.Part(),
		h.Jobs.Part(),
		h.Workers.Part(),
		control.Part(k),
		h.ModelList.Part(k),
		h.Tasks.Part(),
		h.Supervisor.Part(),
		h.Schedules.Part(),
		h.Holds.Part(),
		h.Unprompted.Part(),
		h.Projects.Part(),
		h.People.Part(),
		h.Hub.Part(),
		h.Outbox.Part(),
		h.Progress.Part(h.Links),
		h.Web.Part(),
		h.Previews.Part(),
		h.Rules.Part(),
		h.Memory.Part(),
		memory.NewReminder(k, h.Memory, h.Life, h.Thinkers).Part(),
		recap.New(k, h.Life, h.Thinkers, mind.LifeTokens).Part(),
		distill.New(k, h.Recaller, h.Life, h.Thinkers).Part(),
		h.Eraser.Part(),
		h.Choices.Part(),
		h.Gate.Part(),
		h.Sources.Part(),
		surroundings.Part(k, surroundings.Options{Box: h.Box, Mounts: h.mounts(h.started), Sources: h.Sources.Tables}),
		h.Briefs.Part(),
		upkeep.Part(k, h.Disk.Daily, h.Exporter.Daily),
		h.Space.Part(),
		h.Exporter.Part(),
		h.watcher.part(),
		h.Private.Part(),
	}
}

// buildLinks makes the bridges that a config names.
func (h *Home) buildLinks(cfg *config.Config, secret func(name string) string) (links []bridges.Link) {
	if h.opts.Bridges != nil {
		links = slices.Clone(h.opts.Bridges(cfg, secret))
	}
	if link, on := h.Web.Link(cfg); on && h.opts.ServeWeb != nil {
		links = append(links, link)
	}
	return links
}

func (h *Home) serveWeb(ctx context.Context, ready func(net.Addr)) error {
	return h.opts.ServeWeb(ctx, h, ready)
}

func (h *Home) sendUnstored(ctx context.Context, conversation, text string) error {
	return h.Hub.SendUnstored(ctx, conversation, text)
}

// archives lists the exports and earlier homes, which forget does not reach.
func (h *Home) archives() []string { return archive.Known(h.Kernel) }

// unsearched names the private conversations as a place that forget does not look into. To say which of
// them hold a text would give away what was said there.
func (h *Home) unsearched() []string {
	if !h.Private.Any() {
		return nil
	}
	return []string{"private/: a private conversation that recalled it keeps its own copy, and none was searched"}
}
