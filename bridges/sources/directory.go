package sources

import (
	"context"
	"fmt"
	"net/http"
	"path"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/sandbox"
)

// Directory finds any source by its name, whichever home runs it.
type Directory struct {
	own     *Sources
	private func(person string) *Sources
}

// NewDirectory returns the directory of a home's own sources, and of those in private homes.
// private returns nil for a person whose home is not open. It may itself be nil.
func NewDirectory(own *Sources, private func(person string) *Sources) *Directory {
	return &Directory{own: own, private: private}
}

func (d *Directory) table(name string) (config.Source, error) {
	for _, c := range d.own.k.Config().Sources {
		if c.Name == name {
			return c, nil
		}
	}
	return config.Source{}, fmt.Errorf("there is no source named %q; `mull source list` names them", name)
}

// runnerOf returns the Sources that run a source.
func (d *Directory) runnerOf(c config.Source) (*Sources, error) {
	if c.Private == d.own.opts.Audience {
		return d.own, nil
	}
	if d.private != nil {
		if theirs := d.private(c.Private); theirs != nil {
			return theirs, nil
		}
	}
	return nil, fmt.Errorf("the source %s is private, and the stream of %s is not open; `mull status` says why",
		c.Name, c.Private)
}

// List returns how each source stands. Those of other homes are listed only for the owner.
func (d *Directory) List(by kernel.Caller) (all []Health) {
	if !by.Owner {
		return d.own.Health()
	}
	for _, c := range d.own.k.Config().Sources {
		all = append(all, d.describe(c))
	}
	return all
}

func (d *Directory) describe(c config.Source) Health {
	runner, err := d.runnerOf(c)
	if err != nil {
		return Health{
			Name: c.Name, Kind: c.Kind(), Person: c.Person, Private: c.Private, Pull: Unavailable, Problem: err.Error(),
		}
	}
	return runner.Describe(c)
}

// Pull pulls a source now, for the owner.
func (d *Directory) Pull(ctx context.Context, name string) (Outcome, error) {
	c, err := d.table(name)
	if err != nil {
		return Outcome{}, err
	}
	runner, err := d.runnerOf(c)
	if err != nil {
		return Outcome{}, err
	}
	return runner.Pull(ctx, c)
}

// Test shows the owner what a first pull of a source would find, and stores nothing.
func (d *Directory) Test(ctx context.Context, name string) (Trial, error) {
	c, err := d.table(name)
	if err != nil {
		return Trial{}, err
	}
	return Test(ctx, c, d.own.newSource(c), d.own.now(), d.own.k.Scrub), nil
}

// Webhooks serves POST /hooks/NAME. Each request proves itself with its source's secret.
func (d *Directory) Webhooks() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /hooks/{name}", func(w http.ResponseWriter, r *http.Request) {
		c, err := d.table(r.PathValue("name"))
		if err != nil || !c.Webhook {
			http.NotFound(w, r)
			return
		}
		runner, err := d.runnerOf(c)
		if err != nil {
			http.Error(w, "it cannot be stored now; send it again", http.StatusServiceUnavailable)
			return
		}
		runner.deliver(w, r, c)
	})
	return mux
}

// Mounts lists the folders that the owner gave the agent to read, for the home of an audience.
// It leaves out a folder that cannot be used, whose source says why.
func Mounts(shared home.Home, cfg *config.Config, audience string) (mounts []sandbox.Mount) {
	for _, c := range cfg.Sources {
		if !c.Mount || (c.Private != "" && c.Private != audience) {
			continue
		}
		if dir, err := shared.Apart(c.Folder); err == nil {
			mounts = append(mounts, sandbox.Mount{Host: dir, Path: path.Join("/sources", c.Name), ReadOnly: true})
		}
	}
	return mounts
}

// Audiences lists the person of each private source.
func Audiences(cfg *config.Config) (people []string) {
	for _, c := range cfg.Sources {
		if c.Private != "" {
			people = append(people, c.Private)
		}
	}
	return people
}
