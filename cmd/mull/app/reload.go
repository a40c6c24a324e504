package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/watch"
)

// settingsKey starts the key of each notice about the settings.
const settingsKey = "settings:"

// settingsWatcher applies the owner's edits to config.toml and secrets.env.
type settingsWatcher struct {
	home     *Home
	applying sync.Mutex

	mu      sync.Mutex
	refused error // why the files on disk are not in force
}

func (w *settingsWatcher) part() kernel.Part {
	return kernel.Part{Name: "settings", Run: []func(context.Context){w.watch}, Warnings: w.warnings}
}

// ReloadSettings applies config.toml and secrets.env, if they have changed. Wrong
// ones leave the last good settings in force, and the owner is told.
func (h *Home) ReloadSettings(ctx context.Context) error { return h.watcher.reload(ctx) }

func (w *settingsWatcher) watch(ctx context.Context) {
	h := w.home
	if h.Unwatched {
		return
	}
	// An owner may keep the files elsewhere, with a link in the home.
	namesIn := map[string][]string{string(h.Home): kernel.SettingsFiles()}
	for _, name := range kernel.SettingsFiles() {
		target, err := filepath.EvalSymlinks(h.Home.Path(name))
		if err == nil && target != h.Home.Path(name) {
			dir := filepath.Dir(target)
			namesIn[dir] = append(namesIn[dir], filepath.Base(target))
		}
	}
	var watching sync.WaitGroup
	for dir, names := range namesIn {
		isOther := func(name string) bool { return !slices.Contains(names, name) }
		watcher := watch.New(dir, watch.Options{Skip: isOther, Warn: h.Report})
		watching.Go(func() { watcher.Run(ctx, func([]string) { h.Report(w.reload(ctx)) }) })
	}
	watching.Wait()
}

func (w *settingsWatcher) reload(ctx context.Context) error {
	w.applying.Lock()
	defer w.applying.Unlock()
	h := w.home
	changed, refused := h.Reload(h.Loop.Check)
	w.mu.Lock()
	w.refused = refused
	w.mu.Unlock()
	if changed {
		h.Log.Info("The changed settings are now in use.")
		h.Parts.Reloaded()
		h.Stream.Nudge()
	}

	today := h.Clock.Now().Format(time.DateOnly)
	for _, warning := range w.warnings() {
		warning = h.Scrub(warning)
		onceADay := fmt.Sprintf("%s%s:%.10x", settingsKey, today, sha256.Sum256([]byte(warning)))
		if err := h.Inbox.Tell(ctx, event.Owner, onceADay, warning); err != nil {
			return err
		}
	}
	return nil
}

func (w *settingsWatcher) warnings() (warnings []string) {
	w.mu.Lock()
	refused := w.refused
	w.mu.Unlock()
	if refused != nil {
		warnings = append(warnings,
			"The edited settings were not applied, and the last good ones stay in force: "+refused.Error())
	}
	if names := w.needRestart(); len(names) > 0 {
		warnings = append(warnings, "Restart mull to apply the change to "+strings.Join(names, ", ")+".")
	}
	return warnings
}

// needRestart names the settings that are read only at the start, and have been edited since.
func (w *settingsWatcher) needRestart() (names []string) {
	was, now := w.home.started, w.home.Config()
	for _, key := range readAtStart() {
		before, beforeErr := was.Settings(key)
		after, afterErr := now.Settings(key)
		if (beforeErr == nil) != (afterErr == nil) || !slices.Equal(before, after) {
			names = append(names, strings.Replace(key, "timezone", "timezone (for the sandbox's clock)", 1))
		}
	}
	remounted := func(h *Home) bool { return !slices.Equal(h.mounts(h.started), h.mounts(now)) }
	if slices.ContainsFunc(w.home.withPrivate(), remounted) {
		names = append(names, "a source's mount")
	}
	return names
}

// readAtStart lists the keys that the sandbox takes when mull starts.
func readAtStart() []string {
	return []string{
		"sandbox.kind", "sandbox.image", "sandbox.memory_mb", "sandbox.cpus", "sandbox.processes", "timezone",
	}
}

// NeedsRestart reports whether a running mull must restart to apply a new value of a key, as cfg.Settings names it.
func NeedsRestart(cfg *config.Config, key string) bool {
	if !strings.HasPrefix(key, "source.") {
		return slices.Contains(readAtStart(), key)
	}
	dot := strings.LastIndexByte(key, '.')
	switch source, field := key[:dot], key[dot+1:]; field {
	case "mount":
		return true
	case "folder", "name", "private":
		mount, err := cfg.Settings(source + ".mount")
		return err == nil && slices.ContainsFunc(mount, func(s config.Setting) bool { return s.TOML() == "true" })
	}
	return false
}

// withPrivate returns a shared home, and then each private one that is open.
func (h *Home) withPrivate() []*Home { return append([]*Home{h}, h.Private.All()...) }
