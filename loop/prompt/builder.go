package prompt

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/life"
)

const (
	// MinRoom is the least that a prompt needs besides its instructions, in tokens.
	MinRoom = 2500
	// repeated is the Origin of what repeatUnseen writes.
	repeated = "prompt"
)

// LifeShare is the part of a prompt of this size that the life so far gets.
func LifeShare(tokens int) int { return tokens * 15 / 100 }

// Past stands for the events that have left a branch's prompt.
type Past interface {
	Place() life.Place
	Close(last int64) error
	Leave() error
	Prompt(tokens int, zone *time.Location) (string, error)
}

// Settings shape how events are shown. A change starts the prefix afresh.
type Settings struct {
	// Tokens is the prompt's usual size, and WorkTokens the most that it grows to.
	Tokens, WorkTokens int
	Zone               *time.Location
	DeskPath           string
	Vision             bool
}

// Purpose is what one prompt is for.
type Purpose struct {
	Instructions string
	// Open holds the messages to answer.
	Open []inbox.Open
	// Requests are the events that must stay in view, the most important first.
	Requests []int64
	// Limit is the most tokens that it may hold. Target is no more, and is what later prompts will be held to.
	Limit, Target int
	// Idle is set for a wake that nothing called for.
	Idle bool
	// Hint, if set, is a line of the kernel's for <now>.
	Hint string
}

// Options say whose prompts a Builder makes.
type Options struct {
	Branch string
	Past   Past
	// Parent, if set, is a builder whose exact prefix this one starts from, so that they share a cache.
	Parent *Builder
	// Fork, if not 0, is the last of the mind's events that this branch sees too.
	Fork int64
	// Preface comes before a job's goal.
	Preface string
	// Preview is set if no turn follows, and so nothing may be stored. Past must not store anything either.
	Preview bool
}

// NewBuilder returns a builder whose prompts hold the sections of the kernel's parts.
func NewBuilder(k *kernel.Kernel, o Options) *Builder {
	b := &Builder{k: k, opts: o}
	if parent := o.Parent; parent != nil {
		parent.mu.Lock()
		defer parent.mu.Unlock()
		b.restart(parent.settings)
		b.indexes = parent.indexes
		b.withheld = maps.Clone(parent.withheld)
		b.life = parent.life
		b.settled = parent.settled
	}
	return b
}

// Builder makes the prompts of one branch. It is safe for concurrent use.
type Builder struct {
	k    *kernel.Kernel
	opts Options

	mu       sync.Mutex
	settings Settings
	place    life.Place
	read     int64 // the last event that the window has
	window   window
	shown    int64   // the last event that the latest prompt took into account
	missed   []int64 // what needs attention, and came while the last reply was being written
	aside    map[int64]bool
	withheld map[lineKey]bool
	indexes  []string
	life     string
	settled  bool // set while indexes and life are current
}

// TooSmall means that the instructions leave no room in the prompt.
type TooSmall struct{ Have, Need int }

func (e *TooSmall) Error() string {
	return fmt.Sprintf("the prompt may hold %d tokens, but needs %d for its instructions and a little history",
		e.Have, e.Need)
}

// Build returns the prompt for a turn now. It closes a chapter, or lets one leave, as room requires.
func (b *Builder) Build(ctx context.Context, set Settings, purpose Purpose) (Prompt, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	instructions := text.Tokens(purpose.Instructions)
	if need := instructions + MinRoom; need > set.Tokens {
		return Prompt{}, &TooSmall{set.Tokens, need}
	}
	for {
		if err := b.catchUp(set); err != nil {
			return Prompt{}, err
		}
		if err := b.settle(ctx, set.Tokens-instructions); err != nil {
			return Prompt{}, err
		}
		p := Prompt{Instructions: purpose.Instructions, Life: b.life, Events: b.window.pieces, Seen: b.read}
		p.Indexes = b.withhold(slices.Concat(b.rules(ctx, set.Tokens-instructions), b.indexes))
		if err := b.now(ctx, &p, purpose); err != nil {
			return Prompt{}, err
		}
		fixed := text.Tokens(p.System()) + text.Tokens(p.Life) + text.Tokens(p.Now)
		room := purpose.Limit - fixed
		if b.window.tokens <= room || len(b.window.pieces) == 0 {
			b.shown = p.Seen
			return p, b.closeEarly(purpose.Target-fixed, purpose.Target > set.Tokens)
		}
		if err := b.makeRoom(room); err != nil {
			return Prompt{}, err
		}
	}
}

// settle renders the indexes and the life so far. They do not change until a chapter leaves, so they stay cached.
func (b *Builder) settle(ctx context.Context, room int) (err error) {
	if b.settled {
		return nil
	}
	b.indexes = shareRoom(ctx, b.k.Parts.Index(), kernel.Situation{Branch: b.opts.Branch, Tokens: room / 5})
	b.life, err = b.opts.Past.Prompt(LifeShare(b.settings.Tokens), b.settings.Zone)
	b.settled = err == nil
	return err
}

// rules renders the sections that have room of their own.
func (b *Builder) rules(ctx context.Context, room int) []string {
	each := kernel.Situation{Branch: b.opts.Branch, Tokens: min(b.settings.Tokens/6, room/3)}
	return sections(ctx, b.k.Parts.Rules(), each)
}

// Reset forgets everything that was read, for when the stream's text has been rewritten.
func (b *Builder) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.settings = Settings{}
}
