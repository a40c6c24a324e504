// Package skills reads and installs skills in the Agent Skills format: a folder
// under mind/skills with a SKILL.md.
//
// A skill written for another agent loads as it is. A wrong one is reported by
// file and line, and stops no other.
package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/matter"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/tools"
)

const (
	mainFile  = "SKILL.md"
	maxText   = 256 << 10
	maxSkills = 1000
	// BaseDir stands for a skill's own folder in skills that were written for other agents.
	BaseDir = "{baseDir}"
	// The format's own limits, in characters.
	longestName        = 64
	longestDescription = 1024
)

// Skill is a SKILL.md.
type Skill struct {
	tools.Entry
	Body string `json:"body"`
	// Needs is what it says that it cannot do without.
	Needs Needs `json:"-"`
}

// Skills is the skills of one mind. It is safe for concurrent use.
type Skills struct {
	mind  files.Folder
	files *files.Loader[Skill]
}

// New returns the skills in a mind.
func New(mind files.Folder, earlier files.Earlier) *Skills {
	return &Skills{mind, &files.Loader[Skill]{Folder: mind, Limit: maxText, Parse: parse, Earlier: earlier}}
}

// parse reads a SKILL.md. The skill's Name is the one in the front matter, which may be empty.
func parse(file string, data []byte) (s Skill, err error) {
	m, err := matter.Parse(file, text.Decode(data))
	if err != nil {
		return Skill{}, err
	}
	if err := m.Get("name", &s.Name); err != nil {
		return Skill{}, err
	}
	if err := m.Get("description", &s.Description); err != nil {
		return Skill{}, err
	}
	s.Description = text.Line(s.Description, longestDescription)
	s.Body = strings.TrimSpace(m.Body)
	s.Needs = needsOf(m)
	if s.Description == "" {
		return Skill{}, m.Errorf("description", "it needs front matter with a description, which says when to use it")
	}
	if dir := path.Base(path.Dir(file)); s.Name != dir {
		s.Problem = m.Errorf("name", "name should be %q, like its folder; it is loaded under that name", dir).Error()
	}
	return s, nil
}

// Get returns a skill. If its file is wrong, that is its Problem, and the rest is its last good version.
func (s *Skills) Get(name string) (Skill, error) {
	if err := s.find(name); err != nil {
		return Skill{}, err
	}
	file := path.Join("skills", name, mainFile)
	if !s.mind.Has(file) {
		problem := fmt.Sprintf("skills/%s has no %s", name, mainFile)
		return Skill{Entry: tools.Entry{Name: name, Problem: problem}}, nil
	}
	skill, problem := s.files.Load(file)
	if problem != nil {
		skill.Problem = problem.Error()
	}
	skill.Name = name
	skill.Shipped = tools.IsShipped(file)
	return skill, nil
}

func (s *Skills) find(name string) error {
	if name == "" || strings.HasPrefix(name, ".") || strings.Contains(name, "/") || !s.mind.Has("skills/"+name) {
		return fmt.Errorf("there is no skill %q; `mull skill list` shows them", name)
	}
	return nil
}

// List returns every skill by name, including those that do not load.
func (s *Skills) List() (list []tools.Entry, err error) {
	entries, err := s.mind.Entries("skills")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries[:min(len(entries), maxSkills)] {
		if entry.Type().IsRegular() {
			continue
		}
		skill, err := s.Get(entry.Name())
		if err != nil {
			continue // it is hidden, or has just gone
		}
		if info, err := entry.Info(); err == nil {
			skill.Modified = info.ModTime()
		}
		list = append(list, skill.Entry)
	}
	return list, err
}

// Remove deletes a skill's folder.
func (s *Skills) Remove(name string) error {
	if err := s.find(name); err != nil {
		return err
	}
	return s.mind.Do(func(root *os.Root) error { return root.RemoveAll("skills/" + name) })
}

// Clear drops the last good versions, which may hold text that has since been forgotten.
func (s *Skills) Clear() { s.files.Clear() }
