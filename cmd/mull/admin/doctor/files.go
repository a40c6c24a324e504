package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/mull-agent/mull/cmd/mull/admin/verify"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/text"
)

// Free space below these is a warning, and a failure.
const (
	lowDisk  = 1 << 30
	fullDisk = 50 << 20
)

// Files checks a home without opening it, and reports whether a kernel could.
// With fix it tightens file modes, which is the only repair that cannot lose anything.
func Files(ctx context.Context, h home.Home, getenv func(string) string, fix bool, found Sink) (opens bool) {
	_, err := config.Load(string(h))
	if err == nil {
		_, err = config.LoadSecrets(string(h), getenv)
	}
	opens = found.verdict("config", err, "correct that line", "config.toml and secrets.env load")
	checkModes(h, fix, found)
	checkDisk(h, found)

	found.say("stream", Working, "reading every event")
	report, err := verify.Home(ctx, h, false)
	remedy := "check that you can read the home, and that this is the newest mull that has used it"
	const repair = "stop mull, and run `mull verify --repair`"
	if err == nil && len(report.Damage) > 0 {
		err = errors.New(report.Damage[0].Place())
		remedy = repair
	}
	for _, private := range report.Private {
		if len(private.Damage) > 0 {
			place := home.PrivateFolder(private.Person) + "/" + private.Damage[0].Place()
			found(Finding{"private stream", Failed, place, repair})
		}
	}
	whole := found.verdict("stream", err, remedy, "undamaged, with "+text.Count(int(report.Events), "event"))
	return opens && whole
}

func checkModes(h home.Home, fix bool, found Sink) {
	allPrivate := true
	for _, name := range []string{"", "config.toml", "secrets.env"} {
		info, err := os.Stat(h.Path(name))
		if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Mode().Perm()&0o077 == 0) {
			continue
		}
		allPrivate = false
		switch {
		case err != nil:
			found.verdict("modes", err, "check who owns the home", "")
		case !fix:
			words := fmt.Sprintf("other users may read %s (mode %o)", h.Path(name), info.Mode().Perm())
			found(Finding{"modes", Warning, words, "run `mull doctor --fix`"})
		default:
			if err := os.Chmod(h.Path(name), info.Mode().Perm()&^0o077); err != nil {
				found.verdict("modes", err, "check who owns the home", "")
			} else {
				found.say("modes", Fixed, "%s is now yours alone", h.Path(name))
			}
		}
	}
	if allPrivate {
		found.say("modes", OK, "the home, its config and its keys are yours alone")
	}
}

func checkDisk(h home.Home, found Sink) {
	const remedy = "free some space; `mull status` shows what the home uses"
	var stat syscall.Statfs_t
	if err := syscall.Statfs(string(h), &stat); err != nil {
		found.verdict("disk", err, "check that the home's disk is mounted", "")
		return
	}
	free := stat.Bavail * uint64(stat.Bsize)
	f := Finding{"disk", OK, fmt.Sprintf("%.1f GB free", float64(free)/1e9), ""}
	if free < fullDisk {
		f.State, f.Remedy = Failed, remedy
	} else if free < lowDisk {
		f.State, f.Remedy = Warning, remedy
	}
	found(f)
}
