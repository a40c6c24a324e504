package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/verify"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/tools/reload"
)

// VerifyCommand returns `mull verify`. It is local, because a home with a damaged stream cannot be opened.
func VerifyCommand(call *cli.Call, opts app.Options) *cobra.Command {
	c := commands{call, opts}
	var repair bool
	const short = "Check that the stream and the history are whole"
	cmd := c.Command("verify", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return c.verify(ctx, repair)
	})
	cmd.Flags().BoolVar(&repair, "repair", false, "keep everything readable, and a copy of the rest")
	return c.WithJSON(cli.Local(cmd))
}

func (c commands) verify(ctx context.Context, repair bool) error {
	dir, err := c.ExistingHome()
	if err != nil {
		return err
	}
	found, err := verify.Home(ctx, dir, false)
	if err != nil {
		return err
	}
	if repair && found.Damaged() {
		if found, err = c.repair(ctx, dir); err != nil {
			return err
		}
	}
	if repair && len(found.History) > 0 {
		if err := c.Invoke(ctx, "", io.Discard, reload.MendCommand); err != nil {
			return err
		}
	}
	words := describe(found.Report) + describeHistory(found.History, repair)
	unchecked := false
	for _, private := range found.Private {
		state := describe(private.Report)
		if private.Problem != "" {
			state, unchecked = "It could not be read: "+private.Problem, true
		}
		words += fmt.Sprintf("\n\nIn private/%s:\n%s", private.Person, state)
	}
	if err := c.One(found, "%s", words); err != nil {
		return err
	}
	if found.Damaged() && !repair {
		return errors.New("the stream is damaged; stop mull and run `mull verify --repair`, " +
			"which keeps everything readable and a copy of the rest")
	}
	if len(found.History) > 0 && !repair {
		return errors.New("the history is damaged; run `mull verify --repair`, which keeps everything readable")
	}
	if unchecked && !repair {
		return errors.New("a private stream could not be read; mend its files' permissions, or put them back")
	}
	return nil
}

func describeHistory(damage []string, repaired bool) (words string) {
	for _, place := range damage {
		words += "\nhistory: " + place
	}
	if repaired && len(damage) > 0 {
		words += "\nThe history is mended. What the mind still holds was recorded again, and the rest of that is lost."
	}
	return words
}

func describe(r stream.Report) string {
	var lines []string
	for _, damage := range r.Damage {
		lines = append(lines, damage.Place())
	}
	switch {
	case len(r.Copies) > 0:
		lines = append(lines, fmt.Sprintf("Repaired, with %s lost. The damaged bytes are kept in %s.",
			text.Count(int(r.Lost), "event"), strings.Join(r.Copies, ", ")))
	case len(r.Damage) == 0:
		lines = append(lines, fmt.Sprintf("The stream is whole: %s.", text.Count(int(r.Events), "event")))
	}
	if r.TornBytes > 0 {
		lines = append(lines, fmt.Sprintf("It ends in %d bytes of an unfinished write, "+
			"which mull sets aside when it next opens the stream.", r.TornBytes))
	}
	return strings.Join(lines, "\n")
}

// repair mends the streams while nobody has them open, and then tells the mind if its own was damaged.
func (c commands) repair(ctx context.Context, dir home.Home) (found verify.Result, err error) {
	daemon, err := cli.Lock(dir, home.Daemon)
	if errors.Is(err, home.ErrLocked) {
		return found, errors.New("the stream is damaged, and mull is running; stop it, then repair")
	} else if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, daemon.Close()) }()
	var held *os.File
	err = c.WhileLocked(ctx, func() (err error) {
		held, err = cli.Lock(dir, home.Stream)
		return err
	})
	if err != nil {
		return found, err
	}
	found, err = verify.Home(ctx, dir, true)
	if err = errors.Join(err, held.Close()); err != nil || len(found.Damage) == 0 {
		return found, err
	}
	news := event.Event{
		Type: event.Observation, Origin: "repair", Text: "The stream was damaged.\n" + describe(found.Report),
	}
	return found, c.WhileLocked(ctx, func() error {
		return cli.Hold(ctx, c.Opening(dir), c.opts.Open, func(h *app.Home, _ func()) error {
			return h.Stream.Record(news)
		})
	})
}
