package kernel

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/watch"
)

// reloader applies the owner's edits to config.toml and secrets.env.
type reloader struct {
	started *config.Config

	applying sync.Mutex

	mu      sync.Mutex
	refused error // why the files on disk are not in force
}

func settingsFiles() []string { return []string{"config.toml", "secrets.env"} }

func (k *Kernel) watchSettings(ctx context.Context) {
	if k.Unwatched {
		return
	}
	// An owner may keep the files elsewhere, with a link in the home.
	namesIn := map[string][]string{string(k.Home): settingsFiles()}
	for _, name := range settingsFiles() {
		target, err := filepath.EvalSymlinks(k.Home.Path(name))
		if err == nil && target != k.Home.Path(name) {
			dir := filepath.Dir(target)
			namesIn[dir] = append(namesIn[dir], filepath.Base(target))
		}
	}
	var watching sync.WaitGroup
	for dir, names := range namesIn {
		w := watch.New(dir, watch.Options{Skip: func(name string) bool { return !slices.Contains(names, name) }, Warn: k.report})
		watching.Go(func() { w.Run(ctx, func([]string) { k.report(k.ReloadSettings(ctx)) }) })
	}
	watching.Wait()
}

func (k *Kernel) settingsDigest() string {
	hash := sha256.New()
	for _, name := range settingsFiles() {
		data, _ := os.ReadFile(k.Home.Path(name)) // loading it says why it cannot be read
		hash.Write(append(data, 0))
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// ReloadSettings applies config.toml and secrets.env, if they have changed. Wrong
// ones leave the last good settings in force, and the owner is told.
func (k *Kernel) ReloadSettings(ctx context.Context) error {
	r := &k.reloader
	r.applying.Lock()
	defer r.applying.Unlock()
	old := k.settings.Load()
	var refused error
	if k.settingsDigest() != old.digest {
		refused = k.applySettings(old)
	}
	r.mu.Lock()
	r.refused = refused
	r.mu.Unlock()
	for _, warning := range k.settingsWarnings() {
		warning = k.Scrub(warning)
		key := fmt.Sprintf("settings:%s:%.10x", k.Clock.Now().Format(time.DateOnly), sha256.Sum256([]byte(warning))) // once a day
		if err := k.Inbox.Tell(ctx, event.Owner, key, warning); err != nil {
			return err
		}
	}
	return nil
}

func (k *Kernel) applySettings(old *settings) error {
	s, err := k.readSettings(old.hidden)
	if err == nil {
		err = k.check(s)
	}
	if err != nil {
		kept := *old
		kept.hidden = s.hidden // a new key is a secret even while the config is wrong
		k.settings.Store(&kept)
		return err
	}
	k.settings.Store(s)
	k.Log("applied the changes to config.toml and secrets.env")
	k.Hub.Reload()
	k.Sources.Reload()
	for _, p := range k.Privates() {
		p.followSettings()
		p.Sources.Reload()
		p.Stream.Nudge()
	}
	k.Stream.Nudge() // which also opens the private conversations that have a new source
	return nil
}

func (k *Kernel) settingsWarnings() (warnings []string) {
	r := &k.reloader
	r.mu.Lock()
	refused := r.refused
	r.mu.Unlock()
	if refused != nil {
		warnings = append(warnings, "The edited settings were not applied, and the last good ones stay in force: "+refused.Error())
	}
	if names := k.needRestart(); len(names) > 0 {
		warnings = append(warnings, "Restart mull to apply the change to "+strings.Join(names, ", ")+".")
	}
	return warnings
}

// needRestart names the settings that are read only at the start, and have been edited since.
func (k *Kernel) needRestart() (names []string) {
	was, now := k.reloader.started, k.Config()
	remounted := func(of *Kernel) bool { return !slices.Equal(of.mountsIn(of.reloader.started), of.mountsIn(now)) }
	for _, setting := range []struct {
		name string
		same bool
	}{
		{"sandbox.kind", was.Sandbox.Kind == now.Sandbox.Kind},
		{"sandbox.image", was.Sandbox.Image == now.Sandbox.Image},
		{"sandbox.memory_mb", was.Sandbox.MemoryMB == now.Sandbox.MemoryMB},
		{"sandbox.cpus", was.Sandbox.CPUs == now.Sandbox.CPUs},
		{"sandbox.processes", was.Sandbox.Processes == now.Sandbox.Processes},
		{"timezone (for the sandbox's clock)", was.Timezone == now.Timezone},
		{"a source's mount", !slices.ContainsFunc(append(k.Privates(), k), remounted)},
	} {
		if !setting.same {
			names = append(names, setting.name)
		}
	}
	return names
}
