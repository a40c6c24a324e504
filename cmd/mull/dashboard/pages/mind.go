package pages

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
)

// remembered is a memory, or an event that recall found.
type remembered struct {
	memory.Memory
	Words, Address string
	// Evidence is the address of its source, if that has one.
	Evidence string
}

func (v *request) remembered(limit int, memories ...memory.Memory) (list []remembered, err error) {
	for _, m := range memories {
		var printed strings.Builder
		err = errors.Join(err, m.Text.Print(&printed))
		r := remembered{Memory: m, Address: "/mind/memories/" + v.Path(m.ID)}
		r.Words, _ = clip(strings.TrimSpace(strings.ReplaceAll(printed.String(), "\n    ", "\n")), limit)
		if seq := memory.EventOf(m.ID); seq != 0 {
			r.Address = eventAddress(seq)
		}
		// An import keeps its sources as given, so their events are another stream's.
		if seq := memory.EventOf(m.Source); seq != 0 && m.Check != memory.Imported {
			r.Evidence = eventAddress(seq)
		} else if isWebAddress(m.Source) {
			r.Evidence = m.Source
		}
		list = append(list, r)
	}
	return list, err
}

func isWebAddress(source string) bool {
	const longest = 500
	return len(source) < longest && (strings.HasPrefix(source, "https://") || strings.HasPrefix(source, "http://"))
}

type memoriesPage struct {
	Question, Kind         string
	Kinds                  []string
	Answer                 memory.Answer
	Found, Instead, Nearby []remembered
	// Full is set if there may be older memories than those listed.
	Full bool
}

func (v *request) world() memory.World { return v.home.Recaller.Worlds.For(kernel.TheOwner(), "", nil) }

func (v *request) memories() (_ any, err error) {
	p := memoriesPage{
		Question: text.Head(strings.TrimSpace(v.r.FormValue("q")), 250), Kind: v.r.FormValue("kind"),
		Kinds: []string{memory.Fact, memory.Directive, memory.Workflow, memory.Reference},
	}
	if p.Question != "" {
		question := memory.Question{Text: p.Question, Limit: 10}
		p.Answer, err = v.home.Recaller.Recall(v.ctx, question, kernel.TheOwner(), v.world())
	} else {
		p.Answer.Results, err = v.home.Memory.List(v.ctx, p.Kind, maxListed)
		p.Full = len(p.Answer.Results) == maxListed
	}
	var foundErr, insteadErr, nearbyErr error
	p.Nearby, nearbyErr = v.remembered(1000, p.Answer.Nearby...)
	p.Found, foundErr = v.remembered(1000, p.Answer.Results...)
	p.Instead, insteadErr = v.remembered(1000, first(p.Answer.ReplacedBy, maxListed).Items...)
	return p, errors.Join(err, foundErr, insteadErr, nearbyErr)
}

type memoryPage struct {
	// Memory is empty once it is forgotten.
	Memory []remembered
	Trail  listing[memory.Step]
	ID     string
}

func (v *request) memory() (any, error) {
	id := v.r.PathValue("id")
	shown, err := v.home.Memory.Show(v.ctx, id, v.world())
	if errors.Is(err, memory.ErrUnknown) {
		return nil, notFoundError{err}
	}
	p := memoryPage{Trail: first(shown.Trail, maxListed), ID: id}
	if err == nil && shown.Kind != "" {
		p.Memory, err = v.remembered(pageBytes, shown.Memory)
	}
	return p, err
}

type abilitiesPage struct {
	Tools, Skills listing[tools.Entry]
	Thinkers      listing[thinkers.Status]
}

func (v *request) abilities() (any, error) {
	programs, toolsErr := tools.List(v.home.Mind)
	skills, skillsErr := v.home.Skills.List()
	v.home.Reloader.Refresh(v.ctx)
	thinking, err := v.home.Thinkers.List()
	p := abilitiesPage{first(programs, maxListed), first(skills, maxListed), first(thinking, maxListed)}
	return p, errors.Join(toolsErr, skillsErr, err)
}

type filePage struct {
	Path, Text string
	Cut        bool
	// Entries are a folder's.
	Entries listing[fs.DirEntry]
}

// file shows a file or a folder of the mind, as text.
func (v *request) file() (any, error) {
	p := filePage{Path: strings.TrimSuffix(v.r.PathValue("path"), "/")}
	v.Title = p.Path
	if strings.HasPrefix(p.Path, "projects/") {
		v.Section, v.Tabs = sectionOf("/mind/projects")
	}
	data, err := v.home.Mind.Read(p.Path, 1<<20)
	if err != nil {
		entries, notFolder := v.home.Mind.Entries(p.Path)
		if notFolder != nil || len(entries) == 0 {
			return nil, notFoundError{err}
		}
		p.Entries = first(entries, 4*maxListed)
	}
	p.Text, p.Cut = clip(text.Harmless(v.home.Scrub(text.Decode(data))), pageBytes)
	return p, nil
}

func (v *request) projects() (any, error) {
	all, err := v.home.Projects.List()
	return first(all, maxListed), err
}
