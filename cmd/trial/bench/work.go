package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/text"
)

// work times steps while a person's work has filled the prompt to near work_tokens.
func (b bench) work(ctx context.Context) (_ []row, err error) {
	const fullTokens = 48_000
	m, err := b.New(filepath.Join(b.Dir, "work"), longRests)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mind, err := new(timings).warm(ctx, m)
	if err != nil {
		return nil, err
	}
	if _, err := m.Send(ctx, event.Owner, "read these files"); err != nil {
		return nil, err
	}
	r, err := mind.next(ctx)
	for n := 1; err == nil && text.Tokens(r.Text) < fullTokens; n++ {
		r, err = mind.answer(ctx, modeltest.Echo(r).Text+"\n"+modeltest.Block(fmt.Sprintf("seq -f row-%d-%%g 800", n)))
	}
	var t timings
	for round := 1; err == nil && round <= min(b.rounds, 4); round++ {
		err = t.steps(ctx, m, mind, round)
	}
	if err != nil {
		return nil, err
	}
	return []row{{
		measure: "A step with a full working prompt", format: "%.1f× bare bash",
		value: t.step.ms() / t.bash.ms(), must: 4, goal: 2,
		note: fmt.Sprintf("%.1f ms, from %d tokens up", t.step.ms(), text.Tokens(r.Text)),
	}}, nil
}
