package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/doctor"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
)

// doctor is local so that it can speak of a home that does not open.
func (a *app) doctorCommand() *cobra.Command {
	var fix, free bool
	var report string
	const short = "Test the whole journey from a message to its answer, and all that is connected"
	cmd := a.command("doctor", short, cobra.NoArgs, func(ctx context.Context, _ []string) error { return a.doctor(ctx, fix, free, report) })
	cmd.Flags().BoolVar(&fix, "fix", false, "mend what is safe to mend: file modes")
	cmd.Flags().BoolVar(&free, "free", false, "leave out the journey, and so spend nothing")
	cmd.Flags().StringVar(&report, "report", "", "write a file for a bug report, with no keys and no conversation; --report=`FILE` names it")
	cmd.Flags().Lookup("report").NoOptDefVal = "mull-report.md"

	inside := a.command("inside STEP", "The kernel's half of doctor", cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		found := func(f doctor.Finding) {
			f.Text = a.k.Scrub(f.Text)
			err = errors.Join(err, printJSON(a.Stdout, f))
		}
		switch args[0] {
		case "live":
			doctor.Live(ctx, a.k, found)
		case "journey":
			doctor.Journey(ctx, a.k, found)
		default:
			recent, err := doctor.RecentErrors(ctx, a.k)
			return errors.Join(err, printJSON(a.Stdout, recent))
		}
		return err
	})
	inside.Hidden = true
	cmd.AddCommand(inside)
	return a.withJSON(local(cmd))
}

func (a *app) doctor(ctx context.Context, fix, free bool, report string) (err error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	h, err := a.home()
	if err != nil {
		return err
	}
	if err := exists(h); err != nil {
		return err
	}
	var findings []doctor.Finding
	failed := 0
	found := func(f doctor.Finding) {
		line := fmt.Sprintf("%-8s %s: %s", f.State, f.Check, f.Text)
		if f.State == doctor.Working {
			a.note("%s", line)
			return
		}
		if f.Remedy != "" {
			line += "\n         To mend it, " + f.Remedy + "."
		}
		if findings, err = append(findings, f), errors.Join(err, one(a, f, "%s", line)); f.State == doctor.Failed {
			failed++
		}
	}
	steps := []string{"live", "journey"}
	if !doctor.Files(ctx, h, a.opts.Getenv, fix, found) {
		steps = nil
	} else if free {
		steps = steps[:1]
	}
	for _, step := range steps {
		if err := a.lines(ctx, []string{"doctor", "inside", step}, func(line []byte) { found(event.Unpack[doctor.Finding](line)) }); err != nil {
			found(doctor.Finding{Check: "home", State: doctor.Failed, Text: err.Error(), Remedy: "deal with that, and run doctor again"})
			steps = nil
			break
		}
	}
	if report != "" {
		var recent strings.Builder
		if steps != nil {
			err = errors.Join(err, a.call(ctx, "", &recent, "doctor", "inside", "errors"))
		}
		cfg, _ := config.Load(string(h)) // a finding says why, if it does not load
		words := strings.ReplaceAll(doctor.Report(cfg, findings, event.Unpack[[]string]([]byte(recent.String()))), string(h), "HOME")
		err = errors.Join(err, a.did(files.Write(report, []byte(words), 0o600), "Wrote "+report+". Read it before you pass it on."))
	}
	if failed > 0 {
		return errors.Join(err, errors.New(text.Count(failed, "check")+" failed"))
	}
	return err
}
