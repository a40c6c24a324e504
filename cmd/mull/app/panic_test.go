package app_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/sandbox"
)

type panickyBox struct{ sandbox.Sandbox }

func (panickyBox) Run(context.Context, sandbox.Command) (sandbox.Result, error) {
	panic("in the sandbox")
}

func TestAPanicInACommandABlockOrAModelIsAnError(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		usual := w.Options.Commands
		w.Options.Commands = func(c *cli.Call, h *app.Home) []cli.Group {
			crash := c.Command("crash", "", nil, func(context.Context, []string) error { panic("in a command") })
			return append(usual(c, h), cli.Group{Title: "Bugs", Commands: []*cobra.Command{cli.ForAgent(crash)}})
		}
		w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
			return panickyBox{apptest.NewShell(spec, host)}
		}
		if r := w.Start().Agent("crash"); r.Exit == 0 || !strings.Contains(r.Stderr, "a bug in mull: in a command") {
			t.Errorf("the command gave %+v", r)
		}
		var calls atomic.Int64
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			switch calls.Add(1) {
			case 1:
				panic("in a provider")
			case 2:
				return modeltest.Reply{Text: modeltest.Block("true")}
			}
			return modeltest.Echo(r)
		})
		seq := w.Send("sam", "hello")
		if w.Pass(10 * time.Minute); len(w.Answers(seq)) != 1 || !w.Mentions(event.Output, "in the sandbox") {
			t.Errorf("the log is:\n%s", w.Owner("log").Stdout)
		}
	})
}

func TestAPanicInAPartLosesNoMessageAndItsWorkerRunsAgain(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		settings := w.Open().Settings
		w.Stop()
		var runs atomic.Int64
		options := kernel.Options{Home: w.Home, Settings: settings, Clock: w.Clock, Print: func(string) {}}
		k, err := kernel.Open(t.Context(), options, func(k *kernel.Kernel) []kernel.Part {
			stream.NewFold(k.Stream, "faulty", func(*int, event.Event) { panic("in a fold") })
			return []kernel.Part{{
				Name:   "faulty",
				Intake: func(context.Context, *inbox.Incoming) error { panic("in intake") },
				Run: []func(context.Context){func(context.Context) {
					if runs.Add(1) < 3 {
						panic("in a worker")
					}
				}},
			}}
		})
		w.Must(err)
		ctx, stop := context.WithCancel(t.Context())
		wait := k.Start(ctx)
		_, err = k.Inbox.Receive(ctx, inbox.FromTerminal("sam", "hello"))
		w.Pass(time.Minute)
		if open, _ := k.Inbox.Open(); err != nil || len(open) != 1 || runs.Load() != 3 {
			t.Errorf("%d messages are open, and the worker ran %d times: %v", len(open), runs.Load(), err)
		}
		stop()
		wait()
		w.Must(k.Close())
	})
}
