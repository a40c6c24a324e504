package pages

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/forget"
)

// remembered is a memory, or an event that recall found.
type remembered struct {
	memory.Memory
	Words, Address string
	// Origin says where it came from, and About whom or what it is limited to.
	Origin, About string
	// Evidence is the address of its source, if that has one.
	Evidence string
}

func (v *request) remembered(limit int, memories ...memory.Memory) (list []remembered, err error) {
	for _, m := range memories {
		var printed strings.Builder
		err = errors.Join(err, m.Text.Print(&printed))
		m.From = v.Who(m.From)
		r := remembered{Memory: m, Address: v.memoryAddress(m.ID), Origin: m.SourceInWords(), About: v.about(m.Scope)}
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

func (s screen) memoryAddress(id string) string { return "/mind/memories/" + s.Path(id) }

// about words a memory's scope, unless that is everyone.
func (s screen) about(scope string) string {
	switch within, name, _ := strings.Cut(scope, ":"); within {
	case "person":
		return "about " + s.Who(name)
	case "project":
		return "about the project " + name
	}
	return ""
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
	// Newest is the page of all memories that is shown when there is no question.
	Newest listing[memory.Memory]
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
		p.Newest, err = newest(v, func(n int) ([]memory.Memory, error) { return v.home.Memory.List(v.ctx, p.Kind, n) })
		p.Answer.Results = p.Newest.Items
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
		return nil, notFoundError{memory.ErrUnknown}
	}
	p := memoryPage{Trail: paged(v, "page", shown.Trail, maxListed), ID: id}
	if err == nil && shown.Kind != "" {
		p.Memory, err = v.remembered(pageBytes, shown.Memory)
	}
	return p, err
}

// Replaced reports whether another memory stands in its place.
func (r remembered) Replaced() bool {
	return r.Excluded == memory.Superseded || r.Excluded == memory.Falsified
}

type memoryForm struct {
	// Corrects is the address of the memory that is being corrected, or "" for a new one.
	Corrects             string
	Kinds, Scopes, Links []option
}

func (v *request) memoryForm() (any, error) {
	f := memoryForm{
		Kinds: []option{
			{memory.Fact, "A fact"}, {memory.Directive, "An instruction to follow"},
			{memory.Workflow, "A how-to"}, {memory.Reference, "Where to find something"},
		},
		Scopes: []option{{memory.Everyone, "Everyone"}},
		Links: []option{
			{memory.Supersedes, "It was true, but is out of date"}, {memory.Falsifies, "It was never true"},
		},
	}
	for _, m := range v.members() {
		f.Scopes = append(f.Scopes, option{"person:" + m.Value, "Only " + m.Name})
	}
	old := memory.Draft{Kind: memory.Fact, Scope: memory.Everyone}
	if id := v.r.PathValue("id"); id != "" {
		var err error
		if old, err = v.home.Memory.Read(id); err != nil {
			return nil, notFoundError{memory.ErrUnknown}
		}
		f.Corrects = v.memoryAddress(id)
	}
	if old.Scope != "" && !slices.ContainsFunc(f.Scopes, func(o option) bool { return o.Value == old.Scope }) {
		f.Scopes = append(f.Scopes, option{old.Scope, capitalised(v.about(old.Scope))})
	}
	v.fill(url.Values{
		"text": {v.home.Scrub(old.Text)}, "kind": {old.Kind}, "scope": {old.Scope}, "link": {memory.Supersedes},
	})
	return f, nil
}

func (v *request) typedMemory() memory.Draft {
	return memory.Draft{Text: v.field("text"), Kind: v.field("kind"), Scope: v.field("scope")}
}

func (v *request) remember() error {
	_, err := v.home.Recaller.Tell(v.ctx, v.typedMemory())
	return err
}

func (v *request) correctMemory() error {
	old, err := v.home.Memory.Read(v.r.PathValue("id"))
	if err != nil {
		return memory.ErrUnknown
	}
	draft := v.typedMemory()
	if old.Expires.After(v.now) {
		draft.Expires = old.Expires
	}
	id, err := v.home.Recaller.Correct(v.ctx, v.r.PathValue("id"), v.field("link"), draft)
	v.next = v.memoryAddress(id)
	return err
}

func (v *request) forget() error {
	if v.field("reason") == "" {
		return errors.New("say why; the reason is all that stays")
	}
	v.takeTime()
	plan, err := v.home.Eraser.Forget(v.ctx, forget.Request{ID: v.r.PathValue("id"), Reason: v.field("reason")})
	if err != nil || len(plan.Missed) == 0 {
		return err
	}
	v.next = ""
	return v.show(page{
		template: "erased", title: "Erased, but not everywhere", tab: memoriesTab,
		read: func(*request) (any, error) { return first(plan.Missed, maxListed), nil },
	})
}
