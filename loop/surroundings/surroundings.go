// Package surroundings tells the mind where it is: what is on its desk, what its sandbox
// can do, what it is connected to, and what has changed since it last looked.
//
// What seldom changes follows the instructions, where it stays cached. The rest ends the prompt.
package surroundings

import (
	"context"
	"sync/atomic"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/sandbox"
)

// Options say what one home can see.
type Options struct {
	Box sandbox.Sandbox
	// Mounts are the owner's folders that the sandbox shows.
	Mounts []sandbox.Mount
	// Sources returns the home's sources, as the config stands.
	Sources func() []config.Source
}

type surroundings struct {
	k *kernel.Kernel
	Options
	announced *stream.Fold[announced]
	// programs are those that the sandbox had when it was last asked, or nil before that.
	programs atomic.Pointer[[]string]
	wakes    idleWakes
}

// Part adds the fold of what has been announced to the stream, and returns the part.
func Part(k *kernel.Kernel, o Options) kernel.Part {
	s := &surroundings{k: k, Options: o, announced: stream.NewFold(k.Stream, "connections", (*announced).apply)}
	// Every step also runs when the settings change, which is when announce has work.
	return kernel.Part{
		Name:        "surroundings",
		Run:         []func(context.Context){s.watchPrograms, k.After(s.announce, Connected)},
		Starting:    func(ctx context.Context) { k.Report(s.announce(ctx)) },
		Index:       []kernel.Section{s.sandboxSection, s.deskSection},
		Now:         []kernel.Section{s.programsSection, s.changesSection},
		Bookkeeping: []string{Connected},
	}
}
