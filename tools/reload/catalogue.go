package reload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
)

// maxNews bounds the lines of one announcement, and the warnings in status.
const maxNews = 6

// catalogue is the tools, skills and thinkers that the mind was last told of, by kind.
type catalogue struct {
	mu     sync.Mutex
	listed map[string][]tools.Entry
	// announced is set after the first announcement. Only announce uses it.
	announced bool
}

// indexed notes what the prompt's index told the mind, in case a turn comes before the first look at the files.
func (c *catalogue) indexed(kind string, entries []tools.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.listed[kind]; !known {
		c.listed[kind] = slices.DeleteFunc(slices.Clone(entries), func(e tools.Entry) bool { return e.Problem != "" })
	}
}

// update returns what has changed in a kind. At the first look there is no news, only problems.
func (c *catalogue) update(kind string, entries []tools.Entry) (news, problems []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, known := c.listed[kind]
	c.listed[kind] = entries
	news, problems = tools.News(kind, before, entries)
	if !known {
		return nil, problems
	}
	return news, problems
}

func (c *catalogue) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.listed)
}

func (c *catalogue) warnings() (warnings []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind, entries := range c.listed {
		_, problems := tools.News(kind, nil, entries)
		warnings = append(warnings, problems...)
	}
	slices.Sort(warnings)
	return firstFew(warnings)
}

func firstFew(lines []string) []string {
	if len(lines) <= maxNews {
		return lines
	}
	return append(lines[:maxNews:maxNews], fmt.Sprintf("(and %d more)", len(lines)-maxNews))
}

func (r *Reloader) listTools() ([]tools.Entry, error) { return tools.List(r.k.Mind) }

// toolIndex writes the prompt's list of tools.
func (r *Reloader) toolIndex(_ context.Context, s kernel.Situation) string {
	entries, err := r.listTools()
	r.k.Report(err)
	r.catalogue.indexed("tool", entries)
	return tools.Index("Your tools, on the PATH:", "mull tools", entries, s.Tokens)
}

// skillIndex writes the prompt's list of skills.
func (r *Reloader) skillIndex(_ context.Context, s kernel.Situation) string {
	entries, err := r.skills.List()
	r.k.Report(err)
	r.catalogue.indexed("skill", entries)
	const title = "Your skills; read one with `mull skill show NAME` before such work:"
	return tools.Index(title, "mull skill list", entries, s.Tokens)
}

// thinkerEntries lists the thinkers, and the other files that the mind's instructions come from.
func (r *Reloader) thinkerEntries() (entries []tools.Entry, err error) {
	const stays = " (its last good version stays in force)"
	library := r.thinkers.Library
	names, err := library.Names()
	for _, name := range names {
		def, problem := library.Get(name)
		e := tools.Entry{Name: name}
		if problem != nil {
			e.Problem = problem.Error()
		}
		if def.Name != "" {
			e.Description = strings.TrimSpace(def.Description + " (" + def.Trigger() + ")")
			if problem != nil {
				e.Problem += stays
			}
		}
		entries = append(entries, e)
	}
	for _, file := range []string{thinkers.Persona, thinkers.JobPrompt} {
		if _, problem := library.File(file); problem != nil && !errors.Is(problem, fs.ErrNotExist) {
			entries = append(entries, tools.Entry{Name: file, Problem: problem.Error() + stays})
		}
	}
	return entries, err
}

// announce tells the mind what is new or wrong, since the prompt's index is not written again
// until a chapter leaves.
func (r *Reloader) announce(ctx context.Context, touches func(dir string) bool) (err error) {
	var news, problems []string
	look := func(kind string, list func() ([]tools.Entry, error)) {
		entries, listErr := list()
		if listErr != nil {
			entries = append(entries, tools.Entry{Name: "/", Problem: listErr.Error()})
		}
		fresh, wrong := r.catalogue.update(kind, entries)
		news = append(news, fresh...)
		problems = append(problems, wrong...)
	}
	if touches("tools") {
		look("tool", r.listTools)
	}
	if touches("skills") {
		look("skill", r.skills.List)
	}
	if touches("thinkers") || touches(thinkers.Persona) {
		look("thinker", r.thinkerEntries)
	}
	starting := !r.catalogue.announced
	r.catalogue.announced = true
	if len(news) > 0 {
		words := strings.Join(firstFew(news), "\n")
		err = r.k.Stream.Record(event.Event{Type: event.Observation, Origin: thinkers.News, Text: words})
	}
	if len(problems) == 0 {
		return err
	}
	words := fmt.Sprintf("In %s, %s:\n%s",
		r.box.Info().Mind, text.Count(len(problems), "problem"), strings.Join(firstFew(problems), "\n"))
	e := event.Event{Type: event.Error, To: event.Mind, Origin: thinkers.News, Text: words}
	if starting {
		const keyLength = 32
		e.Key = fmt.Sprintf("files:%x", sha256.Sum256([]byte(words)))[:keyLength] // so that restarts do not repeat it
	}
	_, _, recordErr := r.k.Index.Once(ctx, e)
	return errors.Join(err, recordErr)
}
