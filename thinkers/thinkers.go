// Package thinkers loads and runs the agent's thought processes, which are files in its mind.
//
// A file that cannot be read or does not parse leaves its last good version in
// force. A thinker runs once at a time, within its limits, and never because of
// its own output, however many other thinkers that has passed through.
package thinkers

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/sandbox"
)

//go:embed builtin
var builtin embed.FS

// Shipped holds, under builtin/, the persona and the thinkers that mull ships.
func Shipped() fs.FS { return builtin }

// The files that the mind's instructions come from.
const (
	Persona    = "persona.md"
	MindPrompt = "thinkers/mind/prompt.md"
	JobPrompt  = "thinkers/mind/job.md"
)

const (
	promptFile  = "prompt.md"
	scriptFile  = "run"
	maxFile     = 64 << 10
	maxThinkers = 64
	maxName     = 64
)

// Origin is the origin of the events that a thinker adds. It is also the branch that its script calls from.
func Origin(name string) string { return "thinker:" + name }

// isBuiltin reports whether mull ships a file of this name. No edit to the mind changes that.
func isBuiltin(file string) bool {
	_, err := fs.Stat(builtin, "builtin/"+file)
	return err == nil
}

// Library reads the thinkers of one mind. It is safe for concurrent use.
type Library struct {
	k      *kernel.Kernel
	box    sandbox.Sandbox
	loader *files.Loader[Definition]
}

// NewLibrary returns a library that falls back on a file's earlier versions, and last on the one that mull ships.
func NewLibrary(k *kernel.Kernel, box sandbox.Sandbox, earlier files.Earlier) *Library {
	earlierOrShipped := func(file string, accept func([]byte) bool) bool {
		if earlier(file, accept) {
			return true
		}
		shipped, err := builtin.ReadFile("builtin/" + file)
		return err == nil && accept(shipped)
	}
	loader := &files.Loader[Definition]{Folder: k.Mind, Limit: maxFile, Parse: parse, Earlier: earlierOrShipped}
	return &Library{k: k, box: box, loader: loader}
}

// Instructions are the persona and the mind's rules, as they stand.
func (l *Library) Instructions() string { return l.prompt(Persona) + "\n\n" + l.prompt(MindPrompt) }

// JobInstructions are the rules for a job that works in dir.
func (l *Library) JobInstructions(dir string) string {
	return strings.ReplaceAll(l.prompt(JobPrompt), "{{workdir}}", dir)
}

// prompt is the last good text of a file. Whatever reloads the mind reports what is wrong with a newer one.
func (l *Library) prompt(file string) string {
	d, _ := l.File(file)
	return d.Prompt
}

// File returns the last good version of a file, and what is wrong with the present one.
func (l *Library) File(file string) (Definition, error) {
	d, problem := l.loader.Load(file)
	box := l.box.Info()
	variables := strings.NewReplacer("{{name}}", l.k.Config().Name, "{{mind}}", box.Mind, "{{desk}}", box.Desk)
	d.Prompt = variables.Replace(d.Prompt)
	return d, problem
}

// Get returns a thinker's last good definition, whose Name is empty if it has
// none, and what is wrong with its file now.
func (l *Library) Get(name string) (Definition, error) {
	if name == "" || len(name) > maxName || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return Definition{}, fmt.Errorf(
			"thinkers/%s: a thinker's name is up to %d lowercase letters, digits, - and _", name, maxName)
	}
	prompt := path.Join("thinkers", name, promptFile)
	script := path.Join("thinkers", name, scriptFile)
	switch {
	case l.k.Mind.Has(script) && !isBuiltin(prompt):
		return l.File(script)
	case l.k.Mind.Has(prompt) || isBuiltin(prompt):
		return l.File(prompt)
	}
	return Definition{}, fmt.Errorf("there is no %s or %s", prompt, script)
}

// Names lists the folders under thinkers/, as many as are loaded.
func (l *Library) Names() (names []string, err error) {
	entries, err := l.k.Mind.Entries("thinkers")
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if len(names) > maxThinkers {
		err = fmt.Errorf("thinkers/: only the first %d of %d thinkers are loaded; remove some", maxThinkers, len(names))
		names = names[:maxThinkers]
	}
	return names, err
}

// Clear drops the last good versions, which may hold text that has since been forgotten.
func (l *Library) Clear() { l.loader.Clear() }
