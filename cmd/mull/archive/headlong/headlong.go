// Package headlong brings an identity of Headlong's into a new home.
//
// Nothing of the identity is run or sent, and no model is called. Afterwards no
// old message is open, no command or job is unfinished, and the whole history has
// left the prompt under summaries. Whatever cannot come in is counted, with the reason.
package headlong

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/thinkers"
)

const (
	origin = "headlong"
	// maxFile bounds every file that is read whole.
	maxFile = 1 << 20
	// keptOnDesk holds what mull has no use for, for the agent to read.
	keptOnDesk = "from-headlong"
)

// Identity is one of Headlong's agents.
type Identity struct {
	Name string
	dir  files.Folder
	// root is the id of its main trajectory.
	root string
}

// Find returns the identity that dir is, or holds. name picks one of several.
func Find(dir, name string) (Identity, error) {
	var manifest struct {
		Format     int
		Identities []struct{ Dir, Name string }
	}
	// The manifest is optional, so one that cannot be read is none.
	data, err := files.Folder(dir).Read("manifest.json", maxFile)
	if err == nil && json.Unmarshal(data, &manifest) == nil && manifest.Format > 1 {
		return Identity{}, fmt.Errorf("it has Headlong's format %d, and this build reads 1; upgrade mull",
			manifest.Format)
	}
	var found []Identity
	var names []string
	for _, candidate := range candidates(dir) {
		info := settings(files.Folder(candidate), "info.txt")
		id := Identity{cmp.Or(info["name"], filepath.Base(candidate)), files.Folder(candidate), info["root_trajectory"]}
		for _, listed := range manifest.Identities {
			if listed.Dir == filepath.Base(candidate) {
				id.Name = cmp.Or(listed.Name, id.Name)
			}
		}
		names = append(names, id.Name)
		if name == "" || name == id.Name {
			found = append(found, id)
		}
	}
	switch {
	case len(names) == 0:
		return Identity{}, errors.New("it is neither a mull archive nor a Headlong identity, which has an info.txt; " +
			"those are usually in ~/.headlong/app/.identities")
	case len(found) != 1:
		return Identity{}, fmt.Errorf("it holds the identities %s; pick one with --identity",
			text.Line(strings.Join(names, ", "), 300))
	}
	return found[0], nil
}

func candidates(dir string) (found []string) {
	if files.Folder(dir).Has("info.txt") {
		return []string{dir}
	}
	for _, within := range []string{".", ".identities", "app/.identities"} {
		entries, _ := files.Folder(dir).Entries(within) // most of these places do not exist
		for _, entry := range entries {
			if name := path.Join(within, entry.Name()); entry.IsDir() && files.Folder(dir).Has(name+"/info.txt") {
				found = append(found, filepath.Join(dir, name))
			}
		}
	}
	return found
}

// settings reads a file of key=value lines. One that is not there has none.
func settings(dir files.Folder, name string) map[string]string {
	data, _ := dir.Read(name, maxFile)
	return pairs(text.Decode(data), "=")
}

// pairs reads one key and its value from each line. That is enough, since Headlong escapes nothing.
func pairs(lines, separator string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(lines) {
		if key, value, ok := strings.Cut(line, separator); ok {
			values[strings.TrimPrefix(strings.TrimSpace(key), "export ")] = strings.TrimSpace(value)
		}
	}
	return values
}

// Options are the new home, which nothing else may be writing to.
type Options struct {
	Stream     *stream.Stream
	Memory     *memory.Store
	Mind, Desk files.Folder
	// Secrets are the home's own. The identity's are added to them.
	Secrets []string
	// Summarise leaves what Headlong had not summarised for recap, which costs money.
	Summarise bool
	Report    *archive.Report
	// Progress hears how many steps have been read.
	Progress func(steps int)
}

// importer is one import in progress.
type importer struct {
	Options
	Identity
	files *os.Root
	// owner is what Headlong calls the person who runs it.
	owner string
}

// Import brings an identity in. It returns about how many tokens of its history have no summary.
func Import(ctx context.Context, id Identity, opts Options) (unsummarised int, err error) {
	im := &importer{Options: opts, Identity: id}
	im.owner = strings.Trim(settings(id.dir, "chat/.chatrc")["default_send_from"], `"'`)
	im.Secrets = append(keysIn(settings(id.dir, ".env")), opts.Secrets...)
	slices.SortFunc(im.Secrets, func(a, b string) int { return len(b) - len(a) })
	err = id.dir.Do(func(root *os.Root) error {
		im.files = root
		for _, step := range []func(context.Context) error{im.persona, im.skills, im.desk, im.memories} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		past, err := im.trajectories(ctx)
		if err != nil {
			return err
		}
		summaries, err := past.summaries(ctx)
		if err != nil {
			return err
		}
		unsummarised, err = past.summarise(summaries)
		return err
	})
	return unsummarised, err
}

// list returns a folder's entries. A folder that is there and cannot be read goes in the report.
func (im *importer) list(what, dir string) []fs.DirEntry {
	entries, err := files.EntriesIn(im.files, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		im.Report.Leave(what, dir, "a folder that cannot be read")
	}
	return entries
}

const unreadable = "cannot be read, or is over 1 MiB"

func (im *importer) persona(context.Context) error {
	const name = "core_identity_prompt.md"
	data, err := files.ReadIn(im.files, name, maxFile)
	persona := strings.ReplaceAll(im.scrub(text.Decode(data)), "{{identity_name}}", im.Name)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		im.Report.Leave("persona", name, unreadable)
		return nil
	case strings.TrimSpace(persona) == "":
		im.Report.Note("The identity has no persona of its own, so it has mull's.")
		return nil
	}
	im.Report.Add("persona", 1)
	return im.Mind.Write(thinkers.Persona, strings.NewReader(persona), 0o644)
}

// copy copies a folder of the identity, if it is one and not a link.
func (im *importer) copy(ctx context.Context, what, from string, to files.Folder, name string) error {
	if info, err := im.files.Lstat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || !info.IsDir() {
		im.Report.Leave(what, from, "not a folder")
		return nil
	}
	return im.copier().Copy(ctx, what, files.Folder(filepath.Join(string(im.dir), from)), to, name)
}

func (im *importer) copier() archive.Copier {
	return archive.Copier{Secrets: im.Secrets, Report: im.Report}
}

func (im *importer) skills(ctx context.Context) error {
	for _, entry := range im.list("skills", "skills") {
		from := "skills/" + entry.Name()
		to := from
		if im.Mind.Has(to) {
			to += "-headlong" // the built-in one describes mull's own commands
		}
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case !entry.IsDir():
			im.Report.Leave("skills", from, "a link or a file, not a folder")
		case !im.dir.Has(from + "/SKILL.md"):
			im.Report.Leave("skills", from, "no SKILL.md")
		default:
			if err := im.copy(ctx, "skill files", from, im.Mind, to); err != nil {
				return err
			}
			im.Report.Add("skills", 1)
		}
	}
	return nil
}

func (im *importer) desk(ctx context.Context) error {
	if err := im.copy(ctx, "desk files", "workdir", im.Desk, "."); err != nil {
		return err
	}
	for _, entry := range im.list("thinkers", "thinkers") {
		im.Report.Leave("thinkers", entry.Name(), "they run only under Headlong"+onDesk)
	}
	if im.dir.Has("usage/llm.jsonl") {
		im.Report.Leave("usage records", "usage/llm.jsonl", "old spend does not count against mull's cap")
	}
	return im.copy(ctx, "files for reference", "thinkers", im.Desk, keptOnDesk+"/thinkers")
}
