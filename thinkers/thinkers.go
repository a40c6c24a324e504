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
)

// Origin is a thinker's name in the origin of what it adds, and its branch as a caller.
func Origin(name string) string { return "thinker:" + name }

// isBuiltin reports whether mull ships a file, which no edit can change.
func isBuiltin(file string) bool {
	_, err := fs.Stat(builtin, "builtin/"+file)
	return err == nil
}

// Vars fill the {{name}}, {{mind}} and {{desk}} in a prompt.
type Vars struct{ Name, Mind, Desk string }

// Library reads the thinkers of one mind. It is safe for concurrent use.
type Library struct {
	mind  files.Folder
	vars  func() Vars
	files *files.Loader[Definition]
}

// NewLibrary returns a library that falls back on a file's earlier versions, and last on the one that mull ships.
func NewLibrary(mind files.Folder, vars func() Vars, earlier files.Earlier) *Library {
	orShipped := func(file string, accept func([]byte) bool) bool {
		if earlier(file, accept) {
			return true
		}
		shipped, err := builtin.ReadFile("builtin/" + file)
		return err == nil && accept(shipped)
	}
	return &Library{mind, vars, &files.Loader[Definition]{Folder: mind, Limit: maxFile, Parse: parse, Earlier: orShipped}}
}

// File returns the last good version of a file, and what is wrong with the present one.
func (l *Library) File(file string) (Definition, error) {
	d, problem := l.files.Load(file)
	v := l.vars()
	d.Prompt = strings.NewReplacer("{{name}}", v.Name, "{{mind}}", v.Mind, "{{desk}}", v.Desk).Replace(d.Prompt)
	return d, problem
}

// Get returns a thinker's last good definition, whose Name is empty if it has
// none, and what is wrong with its file now.
func (l *Library) Get(name string) (Definition, error) {
	if name == "" || len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return Definition{}, fmt.Errorf("thinkers/%s: a thinker's name is up to 64 lowercase letters, digits, - and _", name)
	}
	prompt, script := path.Join("thinkers", name, promptFile), path.Join("thinkers", name, scriptFile)
	switch {
	case l.mind.Has(script) && !isBuiltin(prompt):
		return l.File(script)
	case l.mind.Has(prompt) || isBuiltin(prompt):
		return l.File(prompt)
	}
	return Definition{}, fmt.Errorf("there is no %s or %s", prompt, script)
}

// Names lists the folders under thinkers/, as many as are loaded.
func (l *Library) Names() (names []string, err error) {
	entries, err := l.mind.Entries("thinkers")
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if len(names) > maxThinkers {
		return names[:maxThinkers], fmt.Errorf("thinkers/: only the first %d of %d thinkers are loaded; remove some", maxThinkers, len(names))
	}
	return names, err
}
