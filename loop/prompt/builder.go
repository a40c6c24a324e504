package prompt

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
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
	Tokens   int
	Zone     *time.Location
	DeskPath string
	Vision   bool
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
	indexes  string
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
func (b *Builder) Build(ctx context.Context, set Settings, instructions string, open []inbox.Open) (Prompt, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if need := text.Tokens(instructions) + MinRoom; need > set.Tokens {
		return Prompt{}, &TooSmall{set.Tokens, need}
	}
	for {
		if err := b.catchUp(set); err != nil {
			return Prompt{}, err
		}
		if err := b.settle(ctx, set.Tokens-text.Tokens(instructions)); err != nil {
			return Prompt{}, err
		}
		p := Prompt{System: instructions + b.indexes, Life: b.life, Events: b.window.pieces, Seen: b.read}
		if err := b.now(ctx, &p, open); err != nil {
			return Prompt{}, err
		}
		room := set.Tokens - text.Tokens(p.System) - text.Tokens(p.Life) - text.Tokens(p.Now)
		if b.window.tokens <= room || len(b.window.pieces) == 0 {
			b.shown = p.Seen
			return p, b.closeEarly(room)
		}
		if b.place.Closed == b.place.Left {
			last := b.window.cut(max(room/2, 0))
			if err := b.opts.Past.Close(last); err != nil {
				return Prompt{}, err
			}
		}
		if err := b.opts.Past.Leave(); err != nil {
			return Prompt{}, err
		}
		if err := b.repeatUnseen(); err != nil {
			return Prompt{}, err
		}
	}
}

// repeatUnseen adds a short observation of the events that called for a turn, if they are
// leaving the prompt before any turn has seen them.
func (b *Builder) repeatUnseen() error {
	const most = 5
	left := b.opts.Past.Place().Left
	var unseen []Piece
	for _, p := range b.window.pieces {
		if p.Assistant {
			unseen = nil
		} else if p.wakes != "" && p.Seq <= left {
			unseen = append(unseen, p)
		}
	}
	var lines []string
	var cause event.Cause
	for _, p := range unseen[max(len(unseen)-most, 0):] {
		e, err := b.k.Stream.Get(p.Seq)
		if err != nil {
			return err
		}
		if e.Origin != repeated {
			lines = append(lines,
				fmt.Sprintf("Event %d, %s: %s", e.Seq, cmp.Or(e.Origin, e.Type), text.Line(e.Text, 200)))
			cause = p.wakes
		}
	}
	if len(lines) == 0 || b.opts.Preview {
		return nil
	}
	return b.k.Stream.Record(event.Event{
		Type: event.Observation, Branch: b.opts.Branch, Cause: cause, Origin: repeated, Wake: true,
		Text: fmt.Sprintf(
			"So much happened that events from %d on left your prompt unseen; `mull log --range` has them. "+
				"The last that needed attention:\n%s", unseen[0].Seq, strings.Join(lines, "\n")),
	})
}

// closeEarly ends a chapter when it fills most of the room, so that recap has
// time to write the summary before the chapter must leave.
func (b *Builder) closeEarly(room int) error {
	if b.place.Closed > b.place.Left || b.window.tokens < room*8/10 || len(b.window.pieces) == 0 {
		return nil
	}
	return b.opts.Past.Close(b.window.cut(0))
}

// settle renders the indexes and the life so far. They do not change until a chapter leaves, so they stay cached.
func (b *Builder) settle(ctx context.Context, room int) (err error) {
	if b.settled {
		return nil
	}
	b.indexes = ""
	all := b.k.Parts.Index()
	share := room / 5 // which the indexes divide evenly
	each := kernel.Situation{Branch: b.opts.Branch, Tokens: share / max(len(all), 1)}
	for _, index := range sections(ctx, all, each) {
		b.indexes += "\n\n" + index
	}
	b.life, err = b.opts.Past.Prompt(LifeShare(b.settings.Tokens), b.settings.Zone)
	b.settled = err == nil
	return err
}

// Reset forgets everything that was read, for when the stream's text has been rewritten.
func (b *Builder) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.settings = Settings{}
}
