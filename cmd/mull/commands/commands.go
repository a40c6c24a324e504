// Package commands is the list of mull's commands, in the order of its help.
package commands

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/connect"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/bridges/sources/guide"
	"github.com/mull-agent/mull/bridges/terminal/send"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/admin"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/models"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/cmd/mull/archive/importer"
	"github.com/mull-agent/mull/cmd/mull/eval"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/control"
	"github.com/mull-agent/mull/internal/login/signin"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/holds"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/loop/unprompted"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/choices"
	"github.com/mull-agent/mull/memory/forget"
	"github.com/mull-agent/mull/memory/recap"
	"github.com/mull-agent/mull/memory/serve"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/sandbox/gate/mcp"
	"github.com/mull-agent/mull/sandbox/gate/services"
	"github.com/mull-agent/mull/sandbox/worker"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/agent"
	"github.com/mull-agent/mull/tools/delegate"
	"github.com/mull-agent/mull/tools/look"
	"github.com/mull-agent/mull/tools/preview"
	"github.com/mull-agent/mull/tools/reload"
)

// Program returns mull, with these providers, sandboxes, bridges and kinds of source.
func Program(opts app.Options) cli.Program {
	opts = With(opts)
	return cli.Program{
		Getenv:   opts.Getenv,
		Commands: func(c *cli.Call) []cli.Group { return all(c, new(app.Home), opts) },
		Open:     func(ctx context.Context, o cli.Opening) (cli.Target, error) { return opts.Open(ctx, o) },
	}
}

// With returns opts with its Commands set to all of them.
func With(opts app.Options) app.Options {
	opts.Commands = func(c *cli.Call, h *app.Home) []cli.Group { return all(c, h, opts) }
	return opts
}

// all is the list. In a process that has no home open, h is empty, and only local commands run.
func all(c *cli.Call, h *app.Home, opts app.Options) []cli.Group {
	return []cli.Group{
		group("First steps", list{
			admin.InitCommand(c, opts),
			admin.RunCommand(c, opts),
			admin.ChatCommand(c),
			app.StatusCommand(c, h),
			admin.LogCommand(c, h),
		}),
		group("Talking", list{
			connectCommand(c, h, opts),
			bridges.PeopleCommand(c, h.People),
			unprompted.Command(c, h.Unprompted),
			app.ChannelCommand(c, h),
			bridges.PostCommand(c, h.Outbox),
			send.Command(c, h.Route),
			admin.DemoCommand(c, opts),
		}),
		group("The mind",
			agent.Commands(c, h.Speaker, h.Thinkers, h.Reloader),
			list{
				look.Command(c, h.Jobs),
				preview.Command(c, h.Previews),
				tools.Command(c, h.SharedMind),
				reload.SkillCommand(c, h.Skills, h.Reloader, h.Box),
				thinkers.Command(c, h.Thinkers, h.Reloader.Refresh),
			},
			reload.Commands(c, h.Reloader, h.Box),
			list{
				admin.SelfCommand(c, h.Box),
				loop.PromptCommand(c, h.Loop),
				recap.Command(c, h.Life),
			},
		),
		group("Memory",
			list{memory.Command(c, h.Recaller, append(forget.Commands(c, h.Eraser), serve.Command(c))...)},
			choices.Commands(c, h.Choices),
		),
		group("Work",
			jobs.Commands(c, h.Jobs, h.Supervisor),
			list{
				tasks.Command(c, h.Tasks, h.Supervisor),
				schedules.Commands(c, h.Schedules),
				projects.Command(c, h.Projects),
				holds.Command(c, h.Holds),
			},
		),
		group("Control",
			control.Commands(c),
			list{models.Command(c, h.ModelList, admin.AddModelCommand(c, opts))},
			gate.Commands(c, h.Gate),
			list{delegate.Command(c)},
		),
		group("The world",
			list{sources.Command(c, h.Directory)},
			brief.Commands(c, h.Briefs),
			web.Commands(c, h.Web),
		),
		group("Upkeep",
			archive.Commands(c, h.Exporter),
			list{
				importer.Command(c, opts),
				admin.DoctorCommand(c, h),
				eval.Command(c, opts),
				admin.ConfigCommand(c),
				admin.StopCommand(c),
				admin.RestartCommand(c),
				admin.AutostartCommand(c),
				sandbox.Commands(c, h.Box),
				admin.VerifyCommand(c, opts),
				admin.VersionCommand(c),
			},
		),
	}
}

func connectCommand(c *cli.Call, h *app.Home, opts app.Options) *cobra.Command {
	return cli.Parent("connect", "Set up a link to the outside, step by step", slices.Concat(
		connect.Commands(c),
		list{web.PhoneCommand(c, h.Web)},
		services.ConnectCommands(c),
		list{mcp.ConnectCommand(c), signin.Command(c)},
		guide.Commands(c, opts.SourceKinds),
		list{worker.ConnectCommand(c)},
	)...)
}

type list = []*cobra.Command

func group(title string, lists ...list) cli.Group {
	return cli.Group{Title: title, Commands: slices.Concat(lists...)}
}
