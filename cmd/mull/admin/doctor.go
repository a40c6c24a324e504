package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/doctor"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/text"
)

// The steps of doctor that run where the home is open, by way of `mull doctor inside STEP`.
const (
	liveStep    = "live"
	journeyStep = "journey"
	errorsStep  = "errors"
)

// DoctorCommand returns `mull doctor`. It is local, so that it can speak of a home that does not open.
func DoctorCommand(c *cli.Call, h *app.Home) *cobra.Command {
	e := &examination{Call: c}
	const short = "Test the whole journey from a message to its answer, and all that is connected"
	cmd := c.Command("doctor", short, cobra.NoArgs, e.run)
	flags := cmd.Flags()
	flags.BoolVar(&e.fix, "fix", false, "mend what is safe to mend: file permissions")
	flags.BoolVar(&e.free, "free", false, "leave out the journey, and so spend nothing")
	flags.StringVar(&e.report, "report", "",
		"write a file for a bug report, with no keys and no conversation; --report=`FILE` names it")
	flags.Lookup("report").NoOptDefVal = "mull-report.md"

	runStep := func(ctx context.Context, args []string) error { return doctorStep(ctx, c, h, args[0]) }
	inside := c.Command("inside STEP", "The kernel's half of doctor", cobra.ExactArgs(1), runStep)
	inside.Hidden = true
	cmd.AddCommand(inside)
	return c.WithJSON(cli.Local(cmd))
}

func doctorStep(ctx context.Context, c *cli.Call, h *app.Home, step string) error {
	var printErrs []error
	found := func(f doctor.Finding) {
		f.Text = h.Scrub(f.Text)
		printErrs = append(printErrs, c.PrintJSON(f))
	}
	switch step {
	case liveStep:
		doctor.Live(ctx, h, found)
	case journeyStep:
		doctor.Journey(ctx, h, found)
	default:
		recent, err := doctor.RecentErrors(ctx, h.Kernel)
		if err != nil {
			return err
		}
		return c.PrintJSON(recent)
	}
	return errors.Join(printErrs...)
}

// examination is one run of doctor, in the process that was started.
type examination struct {
	*cli.Call
	fix, free bool
	report    string

	findings []doctor.Finding
	failed   int
	// errs are doctor's own. None of them stops the remaining checks.
	errs []error
}

func (e *examination) run(ctx context.Context, _ []string) error {
	ctx, stop := cli.UntilSignal(ctx)
	defer stop()
	dir, err := e.ExistingHome()
	if err != nil {
		return err
	}
	opens := doctor.Files(ctx, dir, e.Getenv, e.fix, e.found)
	if opens {
		opens = e.inside(ctx, liveStep)
	}
	if opens && !e.free {
		opens = e.inside(ctx, journeyStep)
	}
	if e.report != "" {
		e.writeReport(ctx, dir, opens)
	}
	if e.failed > 0 {
		e.errs = append(e.errs, errors.New(text.Count(e.failed, "check")+" failed"))
	}
	return errors.Join(e.errs...)
}

func (e *examination) found(f doctor.Finding) {
	line := fmt.Sprintf("%-8s %s: %s", f.State, f.Title(), f.Text)
	if f.State == doctor.Working {
		e.Note("%s", line)
		return
	}
	if f.Remedy != "" {
		line += "\n         To mend it, " + f.Remedy + "."
	}
	e.findings = append(e.findings, f)
	e.errs = append(e.errs, e.One(f, "%s", line))
	if f.State == doctor.Failed {
		e.failed++
	}
}

// inside runs a step where the home is open, and reports whether it could.
func (e *examination) inside(ctx context.Context, step string) bool {
	err := e.Lines(ctx, []string{"doctor", "inside", step}, func(line []byte) {
		e.found(event.Unpack[doctor.Finding](line))
	})
	if err != nil {
		e.found(doctor.Finding{
			Check: "home", State: doctor.Failed, Text: err.Error(), Remedy: "deal with that, and run doctor again",
		})
	}
	return err == nil
}

func (e *examination) writeReport(ctx context.Context, dir home.Home, opens bool) {
	var recent bytes.Buffer
	if opens {
		e.errs = append(e.errs, e.Invoke(ctx, "", &recent, "doctor", "inside", errorsStep))
	}
	cfg, _ := config.Load(string(dir)) // a finding says why, if it does not load
	report := doctor.Report(cfg, e.findings, event.Unpack[[]string](recent.Bytes()))
	report = strings.ReplaceAll(report, string(dir), "HOME")
	err := files.Write(e.report, []byte(report), 0o600)
	e.errs = append(e.errs, e.Did(err, "Wrote "+e.report+". Read it before you pass it on."))
}
