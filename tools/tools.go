// Package tools is what the agent can run: the executables in mind/tools, and
// the starter tools and skills that mull ships.
//
// The host never runs a tool. It reads only the start of each, for the index.
package tools

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

//go:embed builtin
var builtin embed.FS

// Shipped holds, under builtin/, the starter tools and skills.
func Shipped() fs.FS { return builtin }

// maxTools bounds what is listed. Any beyond it are still on the PATH.
const maxTools = 5000

// Entry is a tool, a skill or a thinker, as the mind is told of it.
type Entry struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Problem says what is wrong, and in which file. An entry with no Description cannot be used.
	Problem  string    `json:"problem,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
}

// List returns the tools by name.
func List(mind files.Folder) (tools []Entry, err error) {
	err = mind.Do(func(root *os.Root) error {
		entries, err := files.EntriesIn(root, "tools")
		for _, entry := range entries[:min(len(entries), maxTools)] {
			if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
				if tool, ok := read(root, name); ok {
					tools = append(tools, tool)
				}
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
	tool = Entry{Name: name, Modified: info.ModTime()}
	head, err := readHead(root, "tools/"+name)
	first, _, _ := strings.Cut(string(head), "\n")
	script, executable := strings.HasPrefix(first, "#!"), info.Mode()&0o111 != 0
	switch {
	case err != nil:
		tool.Problem = fmt.Sprintf("tools/%s cannot be read: %v", name, err)
	case script && !executable:
		tool.Problem = fmt.Sprintf("tools/%s is not executable; `chmod +x` it", name)
	case script && strings.HasSuffix(first, "\r"):
		tool.Problem = fmt.Sprintf("tools/%s:1: it has CRLF line endings, with which it cannot start; save it with LF", name)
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
	head, err := io.ReadAll(io.LimitReader(file, 1024))
	return head, errors.Join(err, file.Close())
}

func firstComment(head string) string {
	for line := range strings.Lines(head) {
		line = strings.TrimSpace(line)
		comment := strings.Trim(line, `#/-" `)
		isComment := slices.ContainsFunc([]string{"#", "//", "--", `"""`}, func(mark string) bool { return strings.HasPrefix(line, mark) })
		directive := strings.HasPrefix(line, "#!") || strings.HasPrefix(comment, "shellcheck ") || strings.Contains(comment, "coding:")
		if isComment && !directive && comment != "" && !strings.ContainsRune(head, 0) {
			return text.Line(comment, 160)
		}
	}
	return "(no description)"
}

// Index writes a part of the prompt within tokens. If the entries do not all
// fit, the newest are described, others only named, and the rest counted.
func Index(title, lister string, entries []Entry, tokens int) string {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Description == "" })
	if len(entries) == 0 {
		return ""
	}
	describe := func(e Entry) string {
		return "- " + quote.Line(e.Name, 64) + ": " + quote.Line(e.Description, 1024) + "\n"
	}
	whole := title + "\n"
	for i := 0; i < len(entries) && len(whole) <= 4*tokens; i++ {
		whole += describe(entries[i])
	}
	if text.Tokens(whole) <= tokens {
		return whole
	}

	slices.SortStableFunc(entries, func(a, b Entry) int { return b.Modified.Compare(a.Modified) })
	index, ending := title+"\n", fmt.Sprintf("(%d in all; `%s` lists them.)", len(entries), lister)
	room := tokens - text.Tokens(ending) - 2
	for len(entries) > 0 {
		short := Entry{Name: entries[0].Name, Description: text.Line(entries[0].Description, 160)}
		if text.Tokens(index+describe(short)) > room*2/3 {
			break
		}
		index, entries = index+describe(short), entries[1:]
	}
	for ; len(entries) > 0 && text.Tokens(index+quote.Line(entries[0].Name, 64)) < room; entries = entries[1:] {
		index += quote.Line(entries[0].Name, 64) + " "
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
			problems = append(problems, text.Line(e.Problem, 400))
		}
		if e.Description != "" && e.Description != was.Description {
			verb := "Changed"
			if was.Description == "" {
				verb = "New"
			}
			news = append(news, text.Line(fmt.Sprintf("%s %s %s: %s", verb, kind, e.Name, e.Description), 240))
		}
		delete(old, e.Name)
	}
	for _, e := range before {
		if old[e.Name].Description != "" {
			news = append(news, text.Line(fmt.Sprintf("Removed %s %s.", kind, e.Name), 240))
		}
	}
	return news, problems
}
