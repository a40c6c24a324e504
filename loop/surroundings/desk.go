package surroundings

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

const nameWidth = 60

// deskSection is a map of the top of the desk, with its folders first.
func (s *surroundings) deskSection(context.Context, kernel.Situation) string {
	const mostNamed = 30
	var names []string
	err := s.k.Desk.Do(func(root *os.Root) error {
		entries, err := files.EntriesIn(root, ".")
		var folders, others []fs.DirEntry
		for _, entry := range slices.DeleteFunc(entries, isHidden) {
			if entry.IsDir() {
				folders = append(folders, entry)
			} else {
				others = append(others, entry)
			}
		}
		entries = slices.Concat(folders, others)
		for _, entry := range entries[:min(len(entries), mostNamed)] {
			names = append(names, describe(root, entry))
		}
		if more := len(entries) - mostNamed; more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.k.Report(fmt.Errorf("listing the desk: %w", err))
	}
	if len(names) == 0 {
		return ""
	}
	return "Your desk, when it was last listed for you:\n" + strings.Join(names, "\n")
}

func isHidden(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func describe(root *os.Root, entry fs.DirEntry) string {
	const headBytes = 1 << 10
	name := quote.Line(entry.Name(), nameWidth)
	if !entry.IsDir() {
		return name
	}
	if head, err := files.ReadIn(root, path.Join(entry.Name(), ".git/HEAD"), headBytes); err == nil {
		if branch, ok := strings.CutPrefix(text.Decode(head), "ref: refs/heads/"); ok {
			return fmt.Sprintf("%s/ (git, on %s)", name, quote.Line(branch, nameWidth))
		}
		return name + "/ (git)"
	}
	inside, err := files.EntriesIn(root, entry.Name())
	if err != nil {
		return name + "/ (cannot be listed)"
	}
	return fmt.Sprintf("%s/ (%s)", name, text.Count(len(inside), "item"))
}
