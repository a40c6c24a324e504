package history

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/mull-agent/mull/internal/files"
)

// Started reports whether a release has been installed.
func (h *History) Started() bool { return exists(filepath.Join(h.store.dir, shippedRef)) }

// Install brings in a release's built-in files. It changes only those that are
// as the last release left them, and lists the edited ones that the release
// would have changed. The caller has recorded whatever changed before.
func (h *History) Install(shipped map[string][]byte, by Stamp) (c Change, kept []string, err error) {
	if err := os.MkdirAll(string(h.mind), 0o755); err != nil {
		return c, nil, err
	}
	if err := h.lock(); err != nil {
		return c, nil, err
	}
	defer h.mu.Unlock()
	_, last, err := h.store.checkOut(shippedRef)
	if err != nil {
		return c, nil, err
	}
	next, err := h.putFiles(shipped)
	changed := editsBetween(last, next)
	if err != nil || len(changed) == 0 {
		return c, nil, err
	}
	want := tree{}
	for _, name := range changed.paths() {
		switch e, now := changed[name], h.files[name]; {
		case now == e.before && (now.exists() || !h.mind.Has(name)):
			want[name] = e.after
		case now != e.after && now.exists() && e.after.exists():
			kept = append(kept, name)
		}
	}
	if c, err = h.restore(want, Undo{Stamp: by}); err != nil {
		return c, kept, err
	}
	_, err = h.store.advance(shippedRef, commit{Change: Change{ID: "release", Time: h.clock.Now().UTC(), Stamp: by}}, next)
	return c, kept, err
}

// fromShipped returns how the built-in files at or under path have been edited.
func (h *History) fromShipped(path string) (edits, error) {
	_, shipped, err := h.store.checkOut(shippedRef)
	if err != nil {
		return nil, err
	}
	then, now := tree{}, tree{}
	for name, v := range shipped {
		if files.Within(name, path) {
			then[name], now[name] = v, h.files[name]
		}
	}
	if len(then) == 0 {
		return nil, fmt.Errorf("%q is not a built-in file; `mull diff --shipped` shows all that differ", path)
	}
	return editsBetween(then, now), nil
}
