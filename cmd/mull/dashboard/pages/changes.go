package pages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/tools/history"
)

const (
	// describedChanges is how far back a change's page looks for who made it.
	describedChanges = 200
	// searchedChanges is how far back the list looks. The history is locked meanwhile.
	searchedChanges = 2000
	diffLines       = 2000
)

type changesPage struct {
	Path    string
	Changes listing[history.Change]
	// Cut is set if there are older changes, which were not looked at.
	Cut bool
}

func (v *request) changes() (_ any, err error) {
	p := changesPage{Path: strings.Trim(v.r.FormValue("path"), "/ ")}
	p.Changes, err = newest(v, func(n int) (found []history.Change, err error) {
		found, p.Cut, err = v.home.Reloader.RecentChanges(v.ctx, n, searchedChanges, p.Path)
		return found, err
	})
	return p, err
}

// diffLine is a line of a diff. Kind is "file", "hunk", "added", "removed" or "".
type diffLine struct{ Kind, Text string }

type changePage struct {
	history.Change
	Lines []diffLine
	Cut   bool
}

func (v *request) change() (any, error) {
	p := changePage{Change: history.Change{ID: v.r.PathValue("id")}}
	patch, err := v.home.Reloader.Diff(v.ctx, history.Target{ID: p.ID})
	if err != nil {
		return nil, notFoundError{err}
	}
	p.Lines, p.Cut = splitDiff(text.Harmless(v.home.Scrub(patch)))
	recent, err := v.home.Reloader.Changes(v.ctx, describedChanges, "")
	if i := slices.IndexFunc(recent, func(c history.Change) bool { return c.ID == p.ID }); i >= 0 {
		p.Change = recent[i]
		v.Title = "A change to " + v.Touched(p.Change)
	}
	return p, err
}

func splitDiff(patch string) (lines []diffLine, cut bool) {
	patch, cut = clip(patch, pageBytes)
	// Inside a hunk, a line that starts with "---" is a removed one, and no header.
	inHunk := false
	for line := range strings.Lines(patch) {
		if len(lines) == diffLines {
			return lines, true
		}
		l := diffLine{Text: strings.TrimSuffix(line, "\n")}
		switch {
		case strings.HasPrefix(line, "diff "):
			_, name, _ := strings.Cut(l.Text, " b/")
			l = diffLine{"file", name}
			inHunk = false
		case strings.HasPrefix(line, "@@"):
			l = diffLine{"hunk", hunkWords(line)}
			inHunk = true
		case !inHunk && isDiffHeader(line):
			continue
		case !inHunk:
			l.Kind = "hunk"
		case line[0] == '+':
			l.Kind = "added"
		case line[0] == '-':
			l.Kind = "removed"
		}
		lines = append(lines, l)
	}
	return lines, cut
}

func isDiffHeader(line string) bool {
	return strings.HasPrefix(line, "index ") || strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")
}

// hunkWords turns "@@ -3,4 +5,6 @@" into "From line 5".
func hunkWords(header string) string {
	_, added, _ := strings.Cut(header, "+")
	line, _, _ := strings.Cut(added, ",")
	if line == "0" {
		return "The whole file"
	}
	return "From line " + line
}

// Reason words the note that mull left with a change.
func (screen) Reason(note string) string {
	switch verb, _, _ := strings.Cut(note, " "); verb {
	case "revert":
		return "undid an earlier change"
	case "roll":
		return "undid a change that broke it"
	case "release":
		return "came with a new version of mull"
	case "restore":
		return "brought back files that it cannot do without"
	}
	return text.Line(note, 100)
}

// Touched names what a change touched. Memories are counted, since their files' names say nothing.
func (screen) Touched(c history.Change) string {
	named := slices.DeleteFunc(slices.Clone(c.Paths), func(name string) bool {
		_, isMemory := memory.IDOf(name)
		return isMemory
	})
	memories := len(c.Paths) - len(named)
	if memories == 1 {
		named = slices.Insert(named, 0, "a memory")
	} else if memories > 1 {
		named = slices.Insert(named, 0, fmt.Sprint(memories, " memories"))
	}
	return history.Some(named)
}
