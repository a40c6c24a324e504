package upkeep

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
)

const (
	// The disk is measured this often, and more often while a command runs.
	idlePoll, busyPoll = 2 * time.Second, 100 * time.Millisecond
	// settleFor is how long the stream has to recover from a failed write before the owner is told directly.
	settleFor = 3 * time.Second
	// alarmEvery is how often the owner is told while nothing can be stored.
	alarmEvery = time.Hour
)

// Volume is the size of the disk that holds a home, and how much of it is free, in bytes.
type Volume struct{ Size, Free int64 }

// The thresholds are shares of a small disk, and fixed for a large one.

// low is the free space under which the mind and the owner are warned.
func (v Volume) low() int64 { return min(v.Size/5, 1<<30) }

// floor is the free space under which a command that takes more is stopped.
func (v Volume) floor() int64 { return min(v.Size/16, 256<<20) }

// slack is what a command may take under the floor, so that one which frees space can run.
func (v Volume) slack() int64 { return v.floor() / 8 }

// reserve is the size of the file that holds space back for the stream.
func (v Volume) reserve() int64 { return min(v.Size/6, 16<<20) }

// critical is the free space under which some of that file is given up.
func (v Volume) critical() int64 { return v.reserve() / 4 }

// SpaceOptions are the surroundings of a Space.
type SpaceOptions struct {
	// Measure is nil if the disk is not watched, as in simulated time.
	Measure func() (Volume, error)
	// Send delivers a text to a conversation, and stores nothing.
	Send func(ctx context.Context, conversation, text string) error
}

// Space keeps a full disk from silencing a home and its private conversations. It warns as space
// runs low, stops the commands that take the last of it, and gives up a reserve so that the mind
// can take the turns in which to make room.
type Space struct {
	k    *kernel.Kernel
	opts SpaceOptions
	// busy wakes the watch when a command starts.
	busy chan struct{}

	// checking is held while the reserve changes.
	checking sync.Mutex

	mu       sync.Mutex
	latest   Volume
	commands map[*command]bool
	boxes    map[*guardedBox]bool
}

// NewSpace starts nothing.
func NewSpace(k *kernel.Kernel, opts SpaceOptions) *Space {
	return &Space{
		k: k, opts: opts, busy: make(chan struct{}, 1), commands: map[*command]bool{}, boxes: map[*guardedBox]bool{},
	}
}

// Part watches the disk of the shared home.
func (s *Space) Part() kernel.Part {
	part := s.PromptPart()
	part.Run = []func(context.Context){s.watch, s.raiseAlarms}
	part.Warnings = s.warnings
	return part
}

// PromptPart only tells the mind. It is for a private home, which is on the same disk.
func (s *Space) PromptPart() kernel.Part {
	return kernel.Part{Name: "disk space", Now: []kernel.Section{s.section}}
}

// shortage describes the disk if it is nearly full.
func (s *Space) shortage() string {
	s.mu.Lock()
	v := s.latest
	s.mu.Unlock()
	if v.Free >= v.low() {
		return ""
	}
	return fmt.Sprintf("The disk is nearly full: %s of %s is free.", archive.Size(v.Free), archive.Size(v.Size))
}

const remedy = " Delete large files that you made and no longer need (`du -ah . ~ | sort -h | tail`). " +
	"A command that takes the last of the space is stopped."

func (s *Space) section(context.Context, kernel.Situation) string {
	if shortage := s.shortage(); shortage != "" {
		return shortage + remedy
	}
	return ""
}

func (s *Space) warnings() []string {
	_, err := s.measure()
	s.k.Report(err)
	if shortage := s.shortage(); shortage != "" {
		return []string{shortage}
	}
	return nil
}

// measure returns the zero Volume, which is never short of space, if the disk is not watched.
func (s *Space) measure() (Volume, error) {
	if s.opts.Measure == nil {
		return Volume{}, nil
	}
	v, err := s.opts.Measure()
	if err != nil {
		return Volume{}, fmt.Errorf("measuring the disk: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = v
	return v, nil
}

func (s *Space) watch(ctx context.Context) {
	if s.opts.Measure == nil {
		return
	}
	var warned string
	for ctx.Err() == nil {
		v := s.protect()
		if key := warningKey(v, s.k.Clock.Now()); key != "" && key != warned {
			err := s.warn(ctx, key, v)
			if s.k.Report(err); err == nil {
				warned = key
			}
		}
		s.k.Report(s.refill(v))
		wait := idlePoll
		if s.anyCommand() {
			wait = busyPoll
		}
		clock.Wait(ctx, s.k.Clock, wait, s.busy)
	}
}

// protect stops what is filling the disk, and makes room for the stream if there is none.
func (s *Space) protect() Volume {
	v, err := s.measure()
	s.k.Report(err)
	if v.Free >= v.floor() {
		return v
	}
	s.stopCommands(v)
	if v.Free >= v.critical() || reserveOf(s.k.Home).size() == 0 {
		return v
	}
	if v.Free < v.critical()/16 {
		// A process in the background may have filled it, and would take the reserve too.
		s.stopBoxes()
	}
	s.checking.Lock()
	defer s.checking.Unlock()
	s.k.Report(MakeRoom(s.k.Home, s.opts.Measure))
	return v
}

func (s *Space) refill(v Volume) error {
	s.checking.Lock()
	defer s.checking.Unlock()
	return reserveOf(s.k.Home).fill(v)
}

// warningKey names the warning that is due, which is given once a day for each of two levels.
func warningKey(v Volume, now time.Time) string {
	switch {
	case v.Free < v.floor():
		return "disk-full:" + now.Format(time.DateOnly)
	case v.Free < v.low():
		return "disk-low:" + now.Format(time.DateOnly)
	}
	return ""
}

// warn tells the owner, and wakes the mind.
func (s *Space) warn(ctx context.Context, key string, v Volume) error {
	words := fmt.Sprintf("My disk is nearly full: %s of %s is free. "+
		"I stop any command that takes the last of it. Please make room, or ask me to clear out my files.",
		archive.Size(v.Free), archive.Size(v.Size))
	notice := s.k.Inbox.Notice(event.Owner, words)
	notice.Key = key
	news := event.Event{Type: event.Observation, Origin: "disk", Wake: true, Text: "The disk is nearly full." + remedy}
	_, _, err := s.k.Index.Once(ctx, notice, news)
	return err
}

// raiseAlarms tells the owner when the stream cannot be written, by a way that needs no writing.
func (s *Space) raiseAlarms(ctx context.Context) {
	var told time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.k.Stream.Faulted():
		}
		s.protect()
		if !clock.Wait(ctx, s.k.Clock, settleFor, nil) {
			return
		}
		now := s.k.Clock.Now()
		if s.k.Stream.Fault() == nil || now.Sub(told).Abs() < alarmEvery {
			continue
		}
		const words = "I cannot store anything: my disk is full or failing. Messages to me wait, and I answer them " +
			"once there is space. `mull status` on my machine says more."
		err := s.opts.Send(ctx, s.k.Inbox.Notice(event.Owner, words).Conversation, words)
		if s.k.Report(err); err == nil {
			told = now
		}
	}
}
