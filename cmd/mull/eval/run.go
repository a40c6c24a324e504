package eval

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/eval/scene"
	"github.com/mull-agent/mull/cmd/mull/eval/simtime"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/sandbox"
)

// markFile says what a folder's run is of, so that no other goes on from it.
const markFile = "run.txt"

// run is one use of the command: two weeks for each seed, kept in the folder Out.
type run struct {
	flags
	opts     app.Options
	settings settings
	files    []scene.File
	mind     []mindFile
	weeks    [][2]scene.Week
	purse    *purse
	note     func(format string, args ...any)
}

func (r *run) dirOf(w scene.Week) string {
	return filepath.Join(r.Out, fmt.Sprintf("seed-%d-week-%d", w.Seed, w.Number))
}

// claimFolder marks an empty folder as this run's, or checks that it is.
func (r *run) claimFolder() error {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q", r.Policy, r.Agent, r.settings.text, r.files)
	for _, file := range r.mind {
		fmt.Fprintf(hash, "%q %q", file.name, file.content)
	}
	mark := fmt.Sprintf("A run of mull eval, whose scenes and settings have the digest %x.\n", hash.Sum(nil))
	found, err := os.ReadFile(filepath.Join(r.Out, markFile))
	switch {
	case err == nil && string(found) != mark:
		return fmt.Errorf("%s holds a run with other scenes or settings, or another mind; "+
			"give the same flags, or another --out", r.Out)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := os.MkdirAll(r.Out, 0o700); err != nil {
		return err
	}
	if others, err := os.ReadDir(r.Out); err != nil || len(others) > 0 {
		return errors.Join(fmt.Errorf("%s is not empty; give --out a new folder", r.Out), err)
	}
	return files.Write(filepath.Join(r.Out, markFile), []byte(mark), 0o600)
}

// progress returns what the folder's weeks have spent, and how many days are still to be lived.
func (r *run) progress() (spent, daysLeft float64, err error) {
	dirs, err := os.ReadDir(r.Out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, 0, err
	}
	over := map[string]bool{}
	for _, dir := range dirs {
		if !dir.IsDir() {
			continue
		}
		path := filepath.Join(r.Out, dir.Name())
		past, _, err := readJournal(path)
		if err != nil {
			return 0, 0, err
		}
		_, paid := past.cost()
		spent, over[path] = spent+paid, past.has(ended, "")
	}
	for _, pair := range r.weeks {
		for _, w := range pair {
			if !over[r.dirOf(w)] {
				daysLeft += daysOf(w)
			}
		}
	}
	return spent, daysLeft, nil
}

func daysOf(w scene.Week) float64 { return w.End.Sub(w.Start).Hours() / 24 }

// liveAll lives each week that is not over.
func (r *run) liveAll(ctx context.Context) error {
	for _, pair := range r.weeks {
		for i, w := range pair {
			dir := r.dirOf(w)
			past, _, err := readJournal(dir)
			if err != nil {
				return err
			}
			if past.has(ended, "") {
				continue
			}
			// Only mull with a real model keeps all its state in its home.
			resumes := r.Policy == "" && r.Agent == "" && !past.isMidStep() && len(past) > 0
			if _, err := os.Stat(dir); err == nil && !resumes {
				// The old week is set aside, not removed, since what it spent still counts.
				if err := os.Rename(dir, fmt.Sprint(dir, "-cut-", time.Now().UnixNano())); err != nil {
					return err
				}
			}
			if err := r.live(ctx, w, pair[1-i], dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) specIn(dir string) sandbox.Spec {
	return sandbox.Spec{
		Home: dir, Mind: filepath.Join(dir, "mind"), Desk: filepath.Join(dir, "desk"), State: filepath.Join(dir, "sandbox"),
		Name: "agent", Config: r.settings.own.Sandbox,
	}
}

// checkSandbox refuses a sandbox in which a week would mean nothing, and says how to get a better one.
func (r *run) checkSandbox(ctx context.Context, boxes *simtime.Sandboxes, box sandbox.Sandbox) error {
	if !box.Info().Isolated {
		return errors.New(`the sandbox must be isolated; leave [sandbox] kind out of --config`)
	}
	err := boxes.Check(ctx, box)
	switch info := box.Info(); {
	case !errors.Is(err, simtime.ErrNoFakeTime):
		return err
	case info.Image == "host" || info.Kind != "docker":
		return fmt.Errorf("%w. It uses this machine's programs, so run `sudo apt-get install libfaketime`", err)
	default:
		return fmt.Errorf("%w. Make an image that has it, and add --image mull-eval:\n"+
			`  printf 'FROM %s\nRUN apt-get update && apt-get install -y libfaketime git\n' | docker build -t mull-eval -`,
			err, info.Image)
	}
}
