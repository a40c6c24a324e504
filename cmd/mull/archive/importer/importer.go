// Package importer is mull import: it fills a home from a mull archive, or from an identity of Headlong's.
//
// It is apart from package archive because it opens the new home, and a home needs archive.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/upkeep"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/cmd/mull/archive/headlong"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/recap"
	"github.com/mull-agent/mull/tools/reload"
)

// stepsPerReport is how many of Headlong's steps are read between two lines of progress.
const stepsPerReport = 10_000

// Import is a request to fill a home from a mull archive, or from a Headlong identity's folder or archive.
type Import struct {
	Path string
	// Identity picks one of several of Headlong's.
	Identity string
	// Replace allows a home that is in use. Summarise has recap pay for what Headlong had not summarised.
	Replace, Summarise, DryRun bool
	// MaxBytes is the most that an archive may unpack to.
	MaxBytes int64
	// Tell hears of progress.
	Tell func(string)
}

// Run builds the new home beside the old one, and swaps it in once it is whole.
// The caller holds both of the home's locks, and has no kernel open.
func (im Import) Run(ctx context.Context, opts app.Options) (_ *archive.Report, err error) {
	h := opts.Home
	report := archive.NewReport()
	opts.Clock = cmp.Or[clock.Clock](opts.Clock, clock.System{})
	if archive.Unfinished(h) && !im.DryRun {
		report.Note("An earlier import was cut short at its last step. " +
			"That one is now complete, and nothing else was read.")
		return report, archive.Finish(h)
	}
	if _, err := config.Load(string(h)); err != nil {
		return nil, err
	}
	builtIn, err := reload.Shipped()
	if err != nil {
		return nil, err
	}
	var keep string
	if used := archive.InUse(h, builtIn); used != "" && !im.DryRun {
		if !im.Replace {
			return nil, fmt.Errorf("%s already has a mind (%s); "+
				"import into another with --home, or add --replace, which sets this one aside", h, used)
		}
		keep = archive.Replaced + opts.Clock.Now().UTC().Format("20060102-150405.000")
		report.Note("What the home held before is in %s; remove it when you no longer need it.", h.Path(keep))
	}
	stage, err := archive.NewStage(h)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stage.Discard()) }()
	opts.Home = stage.Home
	if err := im.build(ctx, stage, opts, report); err != nil {
		return nil, fmt.Errorf("%s was not imported, and the home is as it was: %w", im.Path, err)
	}
	if im.DryRun {
		report.Note("This was a dry run: nothing has changed.")
		return report, nil
	}
	return report, stage.Commit(keep)
}

func (im Import) build(ctx context.Context, stage *archive.Stage, opts app.Options, report *archive.Report) error {
	f, err := os.Open(im.Path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // it is only read
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return im.fromHeadlong(ctx, im.Path, opts, report)
	}
	im.Tell("Unpacking the archive.")
	if err := archive.Unpack(ctx, f, files.Folder(stage.Unpacked), im.MaxBytes, report); err != nil {
		return err
	}
	manifest, err := archive.ReadManifest(files.Folder(stage.Unpacked))
	if errors.Is(err, fs.ErrNotExist) {
		return im.fromHeadlong(ctx, stage.Unpacked, opts, report)
	} else if err != nil {
		return err
	}
	if err := stage.Adopt(); err != nil {
		return err
	}
	im.Tell("Checking the stream.")
	if err := stage.Settle(opts.Clock, report); err != nil {
		return err
	}
	return restore(ctx, manifest, opts, report)
}

// fill opens the new home and calls use. It leaves the history and the index current,
// so that the daemon starts at once.
func fill(
	ctx context.Context, opts app.Options, name string, report *archive.Report, use func(*app.Home) error,
) (err error) {
	h, err := app.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close(), ctx.Err()) }()
	if h.Config().Name != name {
		report.Note("The agent was called %q, and config.toml calls it %q.", name, h.Config().Name)
	}
	if err := use(h); err != nil {
		return err
	}
	if err := h.Reloader.Sync(ctx, nil); err != nil {
		return err
	}
	if err := h.Memory.Sweep(ctx); err != nil {
		return err
	}
	return h.Disk.Record()
}

func restore(ctx context.Context, manifest archive.Manifest, opts app.Options, report *archive.Report) error {
	for _, part := range []string{"mind", "desk"} {
		if found := upkeep.Measure(opts.Home.Path(part), math.MaxInt); found.Files > 0 {
			report.Add(part+" files", found.Files)
		}
	}
	return fill(ctx, opts, manifest.Name, report, func(h *app.Home) error {
		if !manifest.Mind {
			return h.Gate.Drafts.Abandon(ctx)
		}
		tally, err := h.Memory.Adopt(ctx, memory.AuthorOf(kernel.TheOwner()))
		report.Add("memories", tally.Added)
		return err
	})
}

func (im Import) fromHeadlong(ctx context.Context, dir string, opts app.Options, report *archive.Report) error {
	id, err := headlong.Find(dir, im.Identity)
	if err != nil {
		return err
	}
	im.Tell(fmt.Sprintf("Reading %s, of Headlong.", id.Name))
	return fill(ctx, opts, id.Name, report, func(h *app.Home) error {
		tokens, err := headlong.Import(ctx, id, headlong.Options{
			Stream: h.Stream, Memory: h.Memory, Mind: h.Mind, Desk: h.Desk, Secrets: h.Hidden(),
			Summarise: im.Summarise, Report: report,
			Progress: func(steps int) {
				if steps%stepsPerReport == 0 {
					im.Tell(fmt.Sprintf("reading the trajectory: %d steps", steps))
				}
			},
		})
		cost := recapCost(h, tokens)
		if im.Summarise {
			report.Note("Once mull runs, recap will summarise about %d tokens within the daily cap, for %s.", tokens,
				cost)
		} else if tokens > 0 {
			report.Note("About %d tokens of the past have no summary, and none will be written. "+
				"Importing with --summarise would write them, for %s.", tokens, cost)
		}
		return err
	})
}

// recapCost estimates what summarising this much would cost.
func recapCost(h *app.Home, tokens int) string {
	_, role, _ := h.Thinkers.Builtin(recap.Name)
	if !h.Models().Has(role) {
		role = event.Mind
	}
	models := h.Config().Models
	first := slices.IndexFunc(models, func(m config.Model) bool { return slices.Contains(m.Roles, role) })
	if first < 0 {
		return "an unknown cost, since there is no model"
	}
	m := model.Resolve(models[first])
	if m.Price == nil {
		return "an unknown cost, since " + m.Name + " has no price"
	}
	// Summaries are about a thirtieth of their events, and are read again when they are merged.
	const readsOfEachToken, tokensPerSummaryToken = 1.1, 30
	usdPerMillion := readsOfEachToken*m.Price.Input + m.Price.Output/tokensPerSummaryToken
	return fmt.Sprintf("about $%.2f", float64(tokens)*usdPerMillion/1e6)
}
