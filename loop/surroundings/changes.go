package surroundings

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
)

const (
	// maxLookedAt bounds the entries that one wake looks at in the desk, and in each mount.
	maxLookedAt = 10_000
	// staleAfter is how long a clone may go without a fetch before the mind is told.
	staleAfter = 6 * time.Hour
)

// changesSection tells an idle wake which files have changed since the mind's last turn,
// and which of the owner's changed before that with no idle wake to show them.
func (s *surroundings) changesSection(_ context.Context, situation kernel.Situation) string {
	if situation.Branch != event.Mind || !situation.Idle || situation.LastTurn.IsZero() {
		return ""
	}
	info := s.Box.Info()
	found := survey{since: situation.LastTurn, shown: situation.LastTurn, now: s.k.Clock.Now()}
	found.look(s.k.Desk, info.Desk, true)
	// Whatever changed on the desk while the mind was busy is its own doing. That is not so of the mounts.
	found.shown = s.wakes.note(found.now, situation.LastTurn)
	places := []string{info.Desk}
	for _, mount := range s.Mounts {
		seenAs := mount.Host
		if info.Isolated {
			seenAs = mount.Path
		}
		found.look(files.Folder(mount.Host), seenAs, false)
		places = append(places, seenAs)
	}

	lines := []string{"No file has changed since your last turn in " + some(places)}
	if len(found.changed) > 0 {
		lines[0] = "Changed since your last turn: " + some(found.changed)
	}
	if len(found.missed) > 0 {
		lines = append(lines, "Changed before that, while you were busy, and perhaps by you: "+some(found.missed))
	}
	if len(found.unseen) > 0 {
		lines = append(lines, "Too large to look through, or unreadable: "+some(found.unseen))
	}
	if len(found.unfetched) > 0 {
		lines = append(lines, "Not fetched for hours, so you do not know what is new there: "+some(found.unfetched))
	}
	return strings.Join(lines, "\n")
}

// some names the first few paths, and counts the rest.
func some(paths []string) string {
	const mostNamed, width = 8, 100
	var named []string
	for _, name := range paths[:min(len(paths), mostNamed)] {
		named = append(named, quote.Line(name, width))
	}
	if more := len(paths) - mostNamed; more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(named, ", ")
}

// idleWakes remembers how far the mind has been shown the changes.
type idleWakes struct {
	mu sync.Mutex
	// written is when the section was last written, and shown when one was that a turn has followed.
	written, shown time.Time
}

// note records that the section is being written, and returns the time up to which changes have been shown.
func (w *idleWakes) note(now, lastTurn time.Time) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.written.IsZero() {
		w.shown = lastTurn
	} else if !lastTurn.Before(w.written) {
		w.shown = w.written
	}
	w.written = now
	return w.shown
}

// survey collects paths, as the sandbox sees them.
type survey struct {
	// What changed after since is in changed. What changed between shown and since is in missed.
	shown, since, now                  time.Time
	changed, missed, unseen, unfetched []string
}

// look goes through a folder that the sandbox sees at seenAs. It goes level by level,
// so that one deep tree cannot hide the rest. writable is set if the mind can fetch there.
func (s *survey) look(folder files.Folder, seenAs string, writable bool) {
	err := folder.Do(func(root *os.Root) error {
		left := maxLookedAt
		queue := []string{"."}
		for len(queue) > 0 && left > 0 {
			dir := queue[0]
			queue = queue[1:]
			entries, err := files.EntriesIn(root, dir)
			if err != nil || len(entries) > left {
				s.unseen = append(s.unseen, path.Join(seenAs, dir))
				continue
			}
			left -= len(entries)
			named := false
			for _, entry := range entries {
				name := path.Join(dir, entry.Name())
				switch {
				case entry.Name() == ".git":
					s.repository(root, name, path.Join(seenAs, dir), writable)
				case isHidden(entry), isGenerated(entry):
				case entry.IsDir():
					queue = append(queue, name)
				case s.add(path.Join(seenAs, name), modified(root, name)):
					named = true
				}
			}
			if !named {
				s.add(path.Join(seenAs, dir)+"/ (something added or removed)", modified(root, dir))
			}
		}
		if len(queue) > 0 {
			s.unseen = append(s.unseen, "the deeper folders of "+seenAs)
		}
		return nil
	})
	if err != nil {
		s.unseen = append(s.unseen, seenAs)
	}
}

// repository looks at the few files of a .git folder that show a commit or a fetch.
func (s *survey) repository(root *os.Root, git, seenAs string, writable bool) {
	at := func(name string) time.Time { return modified(root, path.Join(git, name)) }
	committed := slices.MaxFunc([]time.Time{at("logs/HEAD"), at("refs/heads")}, time.Time.Compare)
	s.add(seenAs+" (its commits or branches)", committed)
	isClone := !at("refs/remotes").IsZero()
	fetched := slices.MaxFunc([]time.Time{at("FETCH_HEAD"), at("refs/remotes")}, time.Time.Compare)
	if writable && isClone && s.now.Sub(fetched) > staleAfter {
		s.unfetched = append(s.unfetched, seenAs)
	}
}

// add names a path if it is news, and reports whether it is.
// A file that is dated in the future is left out, since it would be news at every wake.
func (s *survey) add(name string, changed time.Time) bool {
	switch {
	case changed.After(s.now):
		return false
	case changed.After(s.since):
		s.changed = append(s.changed, name)
	case changed.After(s.shown):
		s.missed = append(s.missed, name)
	default:
		return false
	}
	return true
}

// modified returns the zero time for a file that is not there.
func modified(root *os.Root, name string) time.Time {
	info, err := root.Lstat(name)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// isGenerated reports whether an entry is a folder that tools fill, and nobody edits.
func isGenerated(entry fs.DirEntry) bool {
	return entry.IsDir() && slices.Contains([]string{"node_modules", "__pycache__", "venv"}, entry.Name())
}
