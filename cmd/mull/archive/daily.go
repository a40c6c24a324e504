package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// Daily makes today's export if the config asks for one, and tells the owner if that fails.
func (x *Exporter) Daily(ctx context.Context) error {
	today := x.k.Clock.Now().Format(time.DateOnly)
	err := x.makeDaily(ctx)
	if err == nil || ctx.Err() != nil {
		return nil //nolint:nilerr // an export that a shutdown cut short is made at the next start
	}
	words := fmt.Sprintf("Today's export failed, and is tried again each hour: %v", err)
	return x.k.Inbox.Tell(ctx, event.Owner, "export:"+today, words)
}

func (x *Exporter) makeDaily(ctx context.Context) error {
	cfg := x.k.Config()
	if cfg.Export.Keep == 0 {
		return nil
	}
	dailies := dailiesOf(x.k)
	for _, part := range Parts() {
		if files.Within(dailies.Dir, x.k.Home.Path(part)) {
			return fmt.Errorf("%s is within what is exported; set dir in [export] to another folder", dailies.Dir)
		}
	}
	return dailies.Make(x.k.Clock.Now().In(cfg.Location), cfg.Export.Keep, func(to io.Writer) error {
		_, err := x.Export(ctx, to, ExportOptions{Private: cfg.Export.Private})
		return err
	})
}

// Known lists a shared home's daily exports, and the earlier homes that imports have set aside.
func Known(k *kernel.Kernel) []string {
	paths, dailiesErr := dailiesOf(k).List()
	names, homeErr := stream.Dir(k.Home).List(".")
	k.Report(errors.Join(dailiesErr, homeErr))
	for _, name := range names {
		if strings.HasPrefix(name, Replaced) {
			paths = append(paths, k.Home.Path(name))
		}
	}
	return paths
}

func dailiesOf(k *kernel.Kernel) Dailies {
	dir := cmp.Or(k.Config().Export.Dir, k.Home.Path("exports"))
	return Dailies{Dir: filepath.Clean(dir), Home: k.Home.ID()}
}

// Dailies are the daily archives of one home.
type Dailies struct {
	Dir string
	// Home is its id, which keeps homes that share a folder from rotating each other's archives.
	Home string
}

func (d Dailies) name(date string) string { return "daily-" + d.Home[:8] + "-" + date + Suffix }

// List returns their paths, oldest first, with those of any that were cut short.
func (d Dailies) List() (paths []string, err error) {
	entries, err := os.ReadDir(d.Dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		// The pattern is fixed, so it cannot be malformed.
		if ours, _ := filepath.Match(d.name("????-??-??"), strings.TrimSuffix(entry.Name(), partial)); ours {
			paths = append(paths, filepath.Join(d.Dir, entry.Name()))
		}
	}
	return paths, err
}

// Make makes the archive of a day, unless it is there. Only then does it remove older ones, down to keep in all.
func (d Dailies) Make(day time.Time, keep int, write func(io.Writer) error) error {
	if err := os.MkdirAll(d.Dir, 0o700); err != nil {
		return err
	}
	today := filepath.Join(d.Dir, d.name(day.Format(time.DateOnly)))
	if !exists(today) {
		if err := Create(today, write); err != nil {
			return err
		}
	}
	paths, err := d.List()
	for _, path := range slices.Backward(paths) {
		switch {
		case path == today: // which is the first of those kept
		case keep > 1 && !strings.HasSuffix(path, partial):
			keep--
		default:
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
