package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/life"
)

const questions = 10

// recall measures a home full of things to recall. Its steps are set against
// those of a home that has nothing to recall but its last few turns.
func (b bench) recall(ctx context.Context) (_ []row, err error) {
	files := b.items / 20
	empty, _, err := b.remembering(ctx, 0, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, empty.Close()) }()
	full, facts, err := b.remembering(ctx, b.items-files, files)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, full.Close()) }()

	var none, many timings
	var asked samples
	for round := range b.rounds {
		if err := errors.Join(none.round(ctx, empty, round), many.round(ctx, full, round)); err != nil {
			return nil, err
		}
	}
	beside, err := ask(ctx, full, facts, b.rounds*questions, &asked)
	if err != nil {
		return nil, err
	}
	size := fmt.Sprintf("%d items, %d of them files", b.items, files)
	return []row{
		{measure: "`mull mem recall` over " + size, format: "%.1f× bare bash", value: asked.ms() / beside.bash.ms(),
			must: 20, goal: 10,
			note: fmt.Sprintf("%.1f ms, the command's own start included; bare bash %.2f ms", asked.ms(),
				beside.bash.ms())},
		{measure: "A step with " + size + ", against none", format: "%.2f×", value: many.step.ms() / none.step.ms(),
			must: 1.2, goal: 1,
			note: fmt.Sprintf("%.1f ms against %.1f ms", many.step.ms(), none.step.ms())},
	}, nil
}

// ask times n questions to the daemon, each the first words of a fact.
func ask(ctx context.Context, m *trial.Mull, facts []string, n int, asked *samples) (beside timings, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := beside.warm(ctx, m); err != nil {
		return beside, err
	}
	beside = timings{}
	grounded := 0
	for i := range n {
		words := strings.Fields(facts[i%len(facts)])[:5]
		began := time.Now()
		out, err := m.Run(ctx, "mem", "recall", "--json", "-k", "10", strings.Join(words, " "))
		*asked = append(*asked, time.Since(began))
		if err = errors.Join(err, beside.floors(ctx, m.Home)); err != nil {
			return beside, err
		}
		if bytes.Contains(out, []byte(`"outcome":"`+memory.Grounded)) {
			grounded++
		}
	}
	if grounded < n/2 {
		return beside, fmt.Errorf("only %d of %d questions found anything", grounded, n)
	}
	return beside, m.Stop(syscall.SIGTERM)
}

// remembering returns a home with this many observations and memory files, and what the files say.
func (b bench) remembering(ctx context.Context, observations, files int) (m *trial.Mull, facts []string, err error) {
	home, err := os.MkdirTemp(b.Dir, "home-")
	if err != nil {
		return nil, nil, err
	}
	opened, err := stream.Open(stream.Options{
		FS: unsynced{stream.Dir(filepath.Join(home, "stream"))}, Clock: clock.System{},
	})
	if err != nil {
		return nil, nil, err
	}
	dice := rand.New(rand.NewPCG(2, 0))
	s := &seeder{Stream: opened, life: life.New(opened), dice: dice, words: rand.NewZipf(dice, 1.1, 10, 30_000)}
	s.born = time.Now().Add(-time.Duration(2*observations+100) * eventGap)
	for n := 1; n <= observations && s.err == nil; n++ {
		s.add(event.Event{Type: event.Observation, Origin: "notes", Text: s.prose(20)})
		if n%1000 == 0 || n == observations {
			s.chapter()
		}
	}
	var lines []byte
	for range files {
		facts = append(facts, s.prose(15))
		line, err := json.Marshal(map[string]string{"text": facts[len(facts)-1], "source": "notes"})
		lines, s.err = append(append(lines, line...), '\n'), errors.Join(s.err, err)
	}
	name := filepath.Join(home, "facts.jsonl")
	if err := errors.Join(s.err, s.Close(), os.WriteFile(name, lines, 0o600)); err != nil {
		return nil, nil, err
	}
	if m, err = b.New(home, longRests); err != nil {
		return nil, nil, err
	}
	if _, err := m.Run(ctx, "mem", "import", name); err != nil {
		return nil, nil, errors.Join(err, m.Close())
	}
	return m, facts, nil
}
