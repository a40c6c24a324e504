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

func (v *visit) remembered(limit int, memories ...memory.Memory) (list []remembered, err error) {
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
		} else if len(m.Source) < 500 && (strings.HasPrefix(m.Source, "https://") || strings.HasPrefix(m.Source, "http://")) {
			r.Evidence = m.Source
		}
		list = append(list, r)
	}
	return list, err
}

type memoriesPage struct {
	Question, Kind string
	Kinds          []string
	Answer         memory.Answer
	Found, Instead []remembered
	// Full is set if there may be older memories than those listed.
	Full bool
}

func (v *visit) world() memory.World { return v.k.Evidence(kernel.TheOwner(), "", nil) }

func (v *visit) memories() (_ any, err error) {
	p := memoriesPage{
		Question: text.Head(strings.TrimSpace(v.r.FormValue("q")), 250), Kind: v.r.FormValue("kind"),
		Kinds: []string{memory.Fact, memory.Directive, memory.Workflow, memory.Reference},
	}
	if p.Question != "" {
		p.Answer, err = v.k.Recall(v.ctx, memory.Question{Text: p.Question, Limit: 10}, kernel.TheOwner(), v.world())
	} else {
		p.Answer.Results, err = v.k.Memory.List(v.ctx, p.Kind, maxListed)
		p.Full = len(p.Answer.Results) == maxListed
	}
	var foundErr, insteadErr error
	p.Found, foundErr = v.remembered(1000, p.Answer.Results...)
	p.Instead, insteadErr = v.remembered(1000, first(p.Answer.ReplacedBy, maxListed).Items...)
	return p, errors.Join(err, foundErr, insteadErr)
}

type memoryPage struct {
	// Memory is empty once it is forgotten.
	Memory []remembered
	Trail  some[memory.Step]
	ID     string
}

func (v *visit) memory() (any, error) {
	id := v.r.PathValue("id")
	shown, err := v.k.Memory.Show(v.ctx, id, v.world())
	if errors.Is(err, memory.ErrUnknown) {
		return nil, missing{err}
	}
	p := memoryPage{Trail: first(shown.Trail, maxListed), ID: id}
	if err == nil && shown.Kind != "" {
		p.Memory, err = v.remembered(pageBytes, shown.Memory)
	}
	return p, err
}

type abilitiesPage struct {
	Tools, Skills some[tools.Entry]
	Thinkers      some[thinkers.Status]
}

func (v *visit) abilities() (any, error) {
	programs, toolsErr := tools.List(v.k.Mind)
	skills, skillsErr := v.k.Skills.List()
	thinking, err := v.k.ListThinkers(v.ctx)
	return abilitiesPage{first(programs, maxListed), first(skills, maxListed), first(thinking, maxListed)}, errors.Join(toolsErr, skillsErr, err)
}

type filePage struct {
	Path, Text string
	Cut        bool
	// Entries are a folder's.
	Entries some[fs.DirEntry]
}

// file shows a file or a folder of the mind, as text.
func (v *visit) file() (any, error) {
	p := filePage{Path: strings.TrimSuffix(v.r.PathValue("path"), "/")}
	v.Title = p.Path
	if strings.HasPrefix(p.Path, "projects/") {
		v.Section, v.Tabs = sectionOf("/mind/projects")
	}
	data, err := v.k.Mind.Read(p.Path, 1<<20)
	if err != nil {
		entries, notFolder := v.k.Mind.Entries(p.Path)
		if notFolder != nil || len(entries) == 0 {
			return nil, missing{err}
		}
		p.Entries = first(entries, 4*maxListed)
	}
	p.Text, p.Cut = clip(text.Harmless(v.k.Scrub(text.Decode(data))), pageBytes)
	return p, nil
}

func (v *visit) projects() (any, error) {
	all, err := v.k.Projects.List()
	return first(all, maxListed), err
}
