// Package projects brings forward what the agent chose to do.
//
// A project is a folder under mind/projects, which the agent can edit. What it has
// cost, and whether the owner has paused or dropped it, are in a fold, which it cannot.
package projects

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/sandbox"
)

// Ruled is the type of the event in which the owner pauses, drops or resumes a project.
const Ruled = "project"

// The owner's rulings.
const (
	Paused  = "paused"
	Dropped = "dropped"
	Resumed = "resumed"
)

const (
	maxProjects = 200
	maxFile     = 64 << 10
)

var mention = text.Pattern(`projects/([\pL\pN][\pL\pN_.-]{0,63})`)

// Project is one folder under mind/projects.
type Project struct {
	Name  string `json:"name"`
	Aim   string `json:"aim"`
	State string `json:"state"`
	Next  string `json:"next"`
	// For is whom it is to help, Done what ends it, and Delivered what they have had of it so far.
	For       string `json:"for,omitempty"`
	Done      string `json:"done,omitempty"`
	Delivered string `json:"delivered,omitempty"`
	Account
	// Problem is why its project.md could not be read.
	Problem string `json:"problem,omitempty"`
}

// Account is what the kernel knows of a project.
type Account struct {
	USD    float64   `json:"usd"`
	Began  time.Time `json:"began,omitzero"`
	Worked time.Time `json:"worked,omitzero"`
	Ruling string    `json:"ruling,omitempty"`
}

type ruling struct {
	Name   string `json:"name"`
	Ruling string `json:"ruling"`
}

// ledger charges unprompted work to the project whose folder a block last named, until the mind rests.
type ledger struct {
	Accounts map[string]Account
	// Working is the project of each branch.
	Working map[string]string
	// Unclaimed is the cost of the mind's newest call, if it had no project. A block that names one takes it on.
	Unclaimed float64
}

// Projects reads the mind's projects.
type Projects struct {
	k          *kernel.Kernel
	box        sandbox.Sandbox
	tasks      *tasks.Tasks
	supervisor *jobs.Supervisor
	ledger     *stream.Fold[ledger]
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, box sandbox.Sandbox, ts *tasks.Tasks, supervisor *jobs.Supervisor) *Projects {
	return &Projects{k, box, ts, supervisor, stream.NewFold(k.Stream, "projects", (*ledger).apply)}
}

// Part brings projects forward in the prompt.
func (p *Projects) Part() kernel.Part {
	return kernel.Part{Name: "projects", Now: []kernel.Section{p.section}}
}

func (l *ledger) apply(e event.Event) {
	if l.Accounts == nil {
		l.Accounts, l.Working = map[string]Account{}, map[string]string{}
	}
	name := l.Working[e.Branch]
	switch {
	case e.Type == Ruled:
		r := event.Unpack[ruling](e.Data)
		if r.Ruling == Resumed {
			r.Ruling = ""
		}
		l.edit(r.Name, func(a *Account) { a.Ruling = r.Ruling })
	case e.Type == jobs.Ended:
		delete(l.Working, e.Branch)
	case e.Cause != event.Self: // requested work is not charged to a project
	case e.Type == jobs.Started && l.Working[jobs.From(e).Parent] != "":
		l.Working[e.Branch] = l.Working[jobs.From(e).Parent]
	case e.Type == budget.Spent && name != "":
		l.edit(name, func(a *Account) { a.USD += event.Unpack[budget.Entry](e.Data).USD })
	case e.Type == budget.Spent && e.Branch == event.Mind:
		l.Unclaimed = event.Unpack[budget.Entry](e.Data).USD
	case e.Type == event.Command && strings.Contains(e.Text, "projects/"):
		if found := mention().FindStringSubmatch(e.Text); found != nil {
			l.edit(found[1], func(a *Account) {
				a.USD += l.Unclaimed
				a.Began = cmp.Or(a.Began, e.Time)
				a.Worked = e.Time
			})
			l.Working[e.Branch] = found[1]
			l.Unclaimed = 0
		}
	case e.Type == event.Thought && e.Branch == event.Mind && e.Batch[0] == 0:
		// A reply that is only a thought is followed by a rest.
		delete(l.Working, e.Branch)
	}
}

func (l *ledger) edit(name string, change func(*Account)) {
	account, known := l.Accounts[name]
	if !known && len(l.Accounts) >= 2*maxProjects {
		delete(l.Accounts, l.leastNeeded())
	}
	change(&account)
	l.Accounts[name] = account
}

// leastNeeded names the account to drop: one with no ruling if there is any, and of those the longest untouched.
func (l *ledger) leastNeeded() string {
	return slices.MinFunc(slices.Sorted(maps.Keys(l.Accounts)), func(nameA, nameB string) int {
		a, b := l.Accounts[nameA], l.Accounts[nameB]
		return cmp.Or(cmp.Compare(a.Ruling, b.Ruling), a.Worked.Compare(b.Worked))
	})
}

// List returns the projects, the most lately worked on first.
func (p *Projects) List() (list []Project, err error) {
	err = p.k.Mind.Do(func(root *os.Root) error {
		entries, err := files.EntriesIn(root, "projects")
		for _, entry := range entries[:min(len(entries), maxProjects)] {
			if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				list = append(list, read(root, entry.Name()))
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	p.ledger.Read(func(l *ledger) {
		for i := range list {
			list[i].Account = l.Accounts[list[i].Name]
		}
	})
	slices.SortFunc(list, func(a, b Project) int {
		return cmp.Or(b.Worked.Compare(a.Worked), strings.Compare(a.Name, b.Name))
	})
	return list, err
}

// read takes the first line of project.md for each field, such as "aim:", in front matter, a list or bold alike.
func read(root *os.Root, name string) Project {
	project := Project{Name: name}
	data, err := files.ReadIn(root, "projects/"+name+"/project.md", maxFile)
	if err != nil {
		project.Problem = "its project.md is missing, over 64 KiB or not a regular file"
	}
	fields := map[string]*string{
		"aim": &project.Aim, "state": &project.State, "next": &project.Next, "next step": &project.Next,
		"for": &project.For, "done": &project.Done, "done when": &project.Done, "delivered": &project.Delivered,
	}
	for line := range strings.Lines(text.Decode(data)) {
		key, value, _ := strings.Cut(line, ":")
		if field := fields[strings.ToLower(strings.Trim(key, "-*# \t"))]; field != nil && *field == "" {
			*field = text.Line(strings.Trim(value, "* \t\n"), 500)
		}
	}
	return project
}

// Active reports whether the project is one to work on.
func (p Project) Active() bool {
	return p.Ruling == "" && !slices.Contains([]string{"done", "finished", Paused, Dropped}, p.stateWord())
}

func (p Project) stateWord() string { return firstWord(p.State) }

func firstWord(value string) string {
	word, _, _ := strings.Cut(strings.ToLower(value), " ")
	return strings.Trim(word, ".,:;()")
}

// Rule pauses, drops or resumes a project for the owner, and stops the jobs of one that is not to go on.
func (p *Projects) Rule(name, verdict, reason string) error {
	list, err := p.List()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(list, func(project Project) bool { return project.Name == name }) {
		return fmt.Errorf("there is no project %q; `mull project list` shows them", name)
	}
	words := strings.TrimSpace(fmt.Sprintf("The owner has %s the project %s. %s", verdict, name, reason))
	errs := []error{p.k.Stream.Record(
		event.Event{Type: Ruled, Actor: event.Owner, Data: event.Pack(ruling{name, verdict})},
		event.Event{Type: event.Observation, Origin: "project", Text: words},
	)}
	if verdict != Resumed {
		for _, id := range p.jobsOf(name) {
			errs = append(errs, p.supervisor.Stop(id))
		}
	}
	return errors.Join(errs...)
}

func (p *Projects) jobsOf(name string) (ids []string) {
	p.ledger.Read(func(l *ledger) {
		for branch, working := range l.Working {
			if working == name && branch != event.Mind {
				ids = append(ids, branch)
			}
		}
	})
	return ids
}

// Suggest passes on an idea of the owner's. It is not an order, so the unprompted share pays for the work.
func (p *Projects) Suggest(idea string) error {
	return p.k.Stream.Record(event.Event{
		Type: event.Observation, Origin: "project", Cause: event.Self, Wake: true,
		Text: "The owner suggests a project, for when you have time: " + idea,
	})
}
