package kernel

import (
	"context"
	"fmt"
	"net/http"
	"path"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox"
)

func (k *Kernel) wireSources() {
	k.Sources = sources.New(sources.Options{
		Env:    sources.Env{Home: k.root().Home, Config: k.Config, Secret: k.Secret},
		Stream: k.Stream, Index: k.Index, Make: k.SourceKinds.Make, Audience: k.Audience, Notice: k.Inbox.Notice, Scrub: k.Scrub,
		Unwatched: k.Unwatched,
	})
	k.wireBriefs()
}

// mountsIn lists the folders that the owner gave the agent to read. It leaves
// out one that cannot be used, whose source says why.
func (k *Kernel) mountsIn(cfg *config.Config) (mounts []sandbox.Mount) {
	for _, c := range cfg.Sources {
		if !c.Mount || (c.Private != "" && c.Private != k.Audience) {
			continue
		}
		if dir, err := k.root().Home.Apart(c.Folder); err == nil {
			mounts = append(mounts, sandbox.Mount{Host: dir, Path: path.Join("/sources", c.Name), ReadOnly: true})
		}
	}
	return mounts
}

func (k *Kernel) sourceNamed(name string) (config.Source, error) {
	for _, c := range k.Config().Sources {
		if c.Name == name {
			return c, nil
		}
	}
	return config.Source{}, fmt.Errorf("there is no source named %q; `mull source list` names them", name)
}

// sensesOf returns the Sources that run a source, which may be those of a private stream.
func (k *Kernel) sensesOf(c config.Source) (*sources.Sources, error) {
	if c.Private == k.Audience {
		return k.Sources, nil
	}
	if theirs := k.PrivateOf(c.Private); theirs != nil {
		return theirs.Sources, nil
	}
	return nil, fmt.Errorf("the source %s is private, and the stream of %s is not open; `mull status` says why", c.Name, c.Private)
}

// Sources returns how each source stands. The private ones are listed only for the owner.
func (k *Kernel) SourceHealth(by Caller) (all []sources.Health) {
	if !by.Owner {
		return k.Sources.Health()
	}
	for _, c := range k.Config().Sources {
		if senses, err := k.sensesOf(c); err != nil {
			all = append(all, sources.Health{Name: c.Name, Kind: c.Kind(), Person: c.Person, Private: c.Private, Pull: sources.Unavailable, Problem: err.Error()})
		} else {
			all = append(all, senses.Describe(c))
		}
	}
	return all
}

// PullSource pulls a source now, for the owner.
func (k *Kernel) PullSource(ctx context.Context, name string) (sources.Outcome, error) {
	c, err := k.sourceNamed(name)
	if err != nil {
		return sources.Outcome{}, err
	}
	senses, err := k.sensesOf(c)
	if err != nil {
		return sources.Outcome{}, err
	}
	return senses.Pull(ctx, c)
}

// TestSource shows the owner what a first pull of a source would find, and stores nothing.
func (k *Kernel) TestSource(ctx context.Context, name string) (sources.Trial, error) {
	c, err := k.sourceNamed(name)
	if err != nil {
		return sources.Trial{}, err
	}
	return sources.Test(ctx, c, k.SourceKinds.Make(c, k.Sources.Env), k.Clock.Now(), k.Scrub), nil
}

// Webhooks serves POST /hooks/NAME. Each request proves itself with its source's secret.
func (k *Kernel) Webhooks() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /hooks/{name}", func(w http.ResponseWriter, r *http.Request) {
		c, err := k.sourceNamed(r.PathValue("name"))
		if err != nil || !c.Webhook {
			http.NotFound(w, r)
			return
		}
		senses, err := k.sensesOf(c)
		if err != nil {
			http.Error(w, "it cannot be stored now; send it again", http.StatusServiceUnavailable)
			return
		}
		senses.Deliver(w, r, c)
	})
	return mux
}
