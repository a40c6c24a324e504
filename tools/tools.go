// Package tools is what the agent can run: the executables in mind/tools, and
// the starter tools and skills that mull ships.
//
// The host never runs a tool. It reads only the start of each, for the index.
package tools

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

//go:embed builtin
var builtin embed.FS

// Shipped holds, under builtin/, the starter tools and skills.
func Shipped() fs.FS { return builtin }

// IsShipped reports whether mull ships a file or folder at this path of the mind.
func IsShipped(name string) bool {
	_, err := fs.Stat(builtin, "builtin/"+name)
	return err == nil
}

const (
	// maxTools bounds what is listed. Any beyond it are still on the PATH.
	maxTools = 5000
	// headBytes is how much of a tool is searched for its description.
	headBytes = 1024
)

// Widths, in characters.
const (
	nameWidth    = 64
	shortWidth   = 160 // of a tool's description, or of any description when room is short
	longWidth    = 1024
	newsWidth    = 240
	problemWidth = 400
)

// Entry is a tool, a skill or a thinker, as the mind is told of it.
type Entry struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Problem says what is wrong, and in which file. An entry with no Description cannot be used.
	Problem  string    `json:"problem,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
	// Shipped is set if it came with mull.
	Shipped bool `json:"-"`
}

// List returns the tools by name.
func List(mind files.Folder) (tools []Entry, err error) {
	err = mind.Do(func(root *os.Root) error {
		entries, err := files.EntriesIn(root, "tools")
		for _, entry := range entries[:min(len(entries), maxTools)] {
			name := entry.Name()
			if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") {
				continue
			}
			if tool, ok := read(root, name); ok {
				tools = append(tools, tool)
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return tools, err
}

func read(root *os.Root, name string) (tool Entry, ok bool) {
	info, err := root.Stat("tools/" + name)
	if err != nil || !info.Mode().IsRegular() {
		return tool, false
	}
	tool = Entry{Name: name, Modified: info.ModTime(), Shipped: IsShipped("tools/" + name)}
	head, err := readHead(root, "tools/"+name)
	first, _, _ := strings.Cut(string(head), "\n")
	script := strings.HasPrefix(first, "#!")
	executable := info.Mode()&0o111 != 0
	switch {
	case err != nil:
		tool.Problem = fmt.Sprintf("tools/%s cannot be read: %v", name, err)
	case script && !executable:
		tool.Problem = fmt.Sprintf("tools/%s is not executable; `chmod +x` it", name)
	case script && strings.HasSuffix(first, "\r"):
		tool.Problem = fmt.Sprintf("tools/%s:1: it has CRLF line endings, with which it cannot start; save it with LF",
			name)
	case executable:
		tool.Description = firstComment(text.Decode(head))
	default:
		return tool, false // data that a tool uses
	}
	return tool, true
}

func readHead(root *os.Root, name string) ([]byte, error) {
	file, _, err := files.OpenIn(root, name)
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.LimitReader(file, headBytes))
	return head, errors.Join(err, file.Close())
}

func firstComment(head string) string {
	for line := range strings.Lines(head) {
		line = strings.TrimSpace(line)
		comment := strings.Trim(line, `#/-" `)
		startsLine := func(mark string) bool { return strings.HasPrefix(line, mark) }
		isComment := slices.ContainsFunc([]string{"#", "//", "--", `"""`}, startsLine)
		directive := startsLine("#!") || strings.HasPrefix(comment, "shellcheck ") ||
			strings.Contains(comment, "coding:")
		if isComment && !directive && comment != "" && !strings.ContainsRune(head, 0) {
			return text.Line(comment, shortWidth)
		}
	}
	return "(no description)"
}

// Index writes a section of the prompt within tokens. lister is the command that lists all the entries.
// Every description is shortened before any is left out.
func Index(title, lister string, entries []Entry, tokens int) string {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Description == "" })
	if len(entries) == 0 {
		return ""
	}
	const mostBytesAToken = 4
	for _, width := range []int{longWidth, shortWidth} {
		whole := title + "\n"
		for _, e := range entries {
			if len(whole) > mostBytesAToken*tokens {
				break // it cannot fit
			}
			whole += describe(e, width)
		}
		if text.Tokens(whole) <= tokens {
			return whole
		}
	}
	return shortIndex(title, lister, entries, tokens)
}

func describe(e Entry, width int) string {
	return "- " + quote.Line(e.Name, nameWidth) + ": " + quote.Line(e.Description, width) + "\n"
}

// shortIndex describes the shipped entries, so that no collection can crowd them out. It describes the
// newest of the others in two thirds of the room that is left, names more in the rest, and counts all.
func shortIndex(title, lister string, entries []Entry, tokens int) string {
	shipped := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !e.Shipped })
	others := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Shipped })
	slices.SortStableFunc(others, func(a, b Entry) int { return b.Modified.Compare(a.Modified) })
	const margin = 2
	ending := fmt.Sprintf("(%d in all; `%s` lists them.)", len(entries), lister)
	room := tokens - text.Tokens(ending) - margin

	index := title + "\n"
	describeUpTo := func(limit int, entries []Entry) (rest []Entry) {
		for len(entries) > 0 && text.Tokens(index+describe(entries[0], shortWidth)) <= limit {
			index += describe(entries[0], shortWidth)
			entries = entries[1:]
		}
		return entries
	}
	shipped = describeUpTo(room, shipped)
	used := text.Tokens(index)
	others = describeUpTo(used+(room-used)*2/3, others)
	for _, e := range slices.Concat(shipped, others) {
		name := quote.Line(e.Name, nameWidth)
		if text.Tokens(index+name) >= room {
			break
		}
		index += name + " "
	}
	return strings.TrimSpace(index) + "\n" + ending
}

// News compares two listings of one kind. It returns a line for each entry that
// came, went or is described anew, and the problems that were not there before.
func News(kind string, before, after []Entry) (news, problems []string) {
	old := map[string]Entry{}
	for _, e := range before {
		old[e.Name] = e
	}
	for _, e := range after {
		was := old[e.Name]
		if e.Problem != "" && e.Problem != was.Problem {
			problems = append(problems, text.Line(e.Problem, problemWidth))
		}
		if e.Description != "" && e.Description != was.Description {
			verb := "Changed"
			if was.Description == "" {
				verb = "New"
			}
			line := fmt.Sprintf("%s %s %s: %s", verb, kind, e.Name, e.Description)
			news = append(news, text.Line(line, newsWidth))
		}
		delete(old, e.Name)
	}
	for _, e := range before {
		if old[e.Name].Description != "" {
			news = append(news, text.Line(fmt.Sprintf("Removed %s %s.", kind, e.Name), newsWidth))
		}
	}
	return news, problems
}

// Command returns `mull tools`, which lists the tools of a mind.
func Command(c *cli.Call, mind files.Folder) *cobra.Command {
	const short = "List the tools, or those that mention a word"
	cmd := c.Command("tools [WORD]", short, cobra.MaximumNArgs(1), func(_ context.Context, args []string) error {
		entries, listErr := List(mind) // whatever could be listed is still printed
		word := strings.ToLower(strings.Join(args, ""))
		entries = slices.DeleteFunc(entries, func(e Entry) bool {
			return !strings.Contains(strings.ToLower(e.Name+" "+e.Description), word)
		})
		return errors.Join(listErr, Print(c, entries, "No tools match."))
	})
	return c.WithJSON(cli.ForAgent(cmd))
}

// Print lists entries for a command, and then their problems. With no entries it says none.
func Print(c *cli.Call, entries []Entry, none string) error {
	err := cli.List(c, entries, none, "NAME\tDESCRIPTION", func(e Entry) []string {
		return []string{e.Name, cmp.Or(e.Description, "(not usable)")}
	})
	for _, e := range entries {
		if e.Problem != "" && !c.JSON {
			c.Note("%s", e.Problem)
		}
	}
	return err
}
