package memory

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/search"
)

const (
	// embedBatch is how many texts go in one call, and embedTokens how much of each. Small models read no more.
	embedBatch, embedTokens = 64, 400
	// What is new is embedded every embedEvery. After failures that doubles, up to longestEmbedWait.
	embedEvery, longestEmbedWait = time.Minute, 30 * time.Minute
	// meaningTimeout is how long a recall waits for its question's vector.
	meaningTimeout = 5 * time.Second
)

// errBacklog keeps a large import from spending the money that answers need.
var errBacklog = errors.New("a backlog is embedded only while half of the day's budget is left; " +
	"it goes on tomorrow, or now with `mull mem embed`")

// embedder is the state of a store's embedding.
type embedder struct {
	working  sync.Mutex // so that no text is paid for twice
	reloaded chan struct{}
	failure  atomic.Pointer[error] // of the last pass in the background
}

func (e *embedder) wake() {
	select {
	case e.reloaded <- struct{}{}:
	default:
	}
}

func (e *embedder) warnings() []string {
	failure := e.failure.Load()
	if failure == nil || *failure == nil {
		return nil
	}
	return []string{"some memories and talk are found only by their words for now: " + (*failure).Error()}
}

// keepEmbedding embeds what is new. It works from the index alone, so it also mends a rebuild or a change of model.
func (s *Store) keepEmbedding(ctx context.Context) {
	charge := budget.Charge{Thinker: model.Embed, Branch: event.Mind, Cause: event.Upkeep}
	for failures := 0; ctx.Err() == nil; {
		var err error
		wait := clock.Forever
		if s.k.Models().Has(model.Embed) {
			err = supervise.Catch(func() error {
				_, err := s.Embed(ctx, charge)
				return err
			})
			if err == nil {
				failures = 0
			} else {
				failures++
			}
			wait = clock.Backoff(embedEvery, longestEmbedWait, failures)
		}
		s.embedder.failure.Store(&err)
		clock.Wait(ctx, s.k.Clock, wait, s.embedder.reloaded)
	}
}

// Embed gives a vector to each memory and line of talk that has none, and returns how many it sent.
func (s *Store) Embed(ctx context.Context, charge budget.Charge) (sent int, err error) {
	for {
		n, err := s.embedNext(ctx, charge)
		if err != nil {
			return sent, err
		}
		if sent += n; n < embedBatch {
			return sent, nil
		}
	}
}

func (s *Store) embedNext(ctx context.Context, charge budget.Charge) (int, error) {
	s.embedder.working.Lock()
	defer s.embedder.working.Unlock()
	models := s.k.Models() // one router throughout, in case the settings change meanwhile
	if models.Embedder() == "" {
		return 0, errors.New(`no [[model]] has the role "embed"; add one to config.toml`)
	}
	name := fingerprint(models.Embedder()) // not the address itself, which may have a secret in it
	var waiting []search.Waiting
	err := s.read(ctx, func(r reader) (err error) {
		waiting, err = search.Unembedded(ctx, r.db, name, embedBatch)
		return err
	})
	if err != nil || len(waiting) == 0 {
		return 0, err
	}
	meter := s.k.Budget.For(charge)
	if len(waiting) == embedBatch && !charge.ByHand && model.Available(meter) < s.k.Budget.Today().Cap/2 {
		return 0, errBacklog
	}
	texts := make([]string, len(waiting))
	for i, item := range waiting {
		texts[i] = s.forEmbedding(strings.TrimPrefix(item.Speaker+": "+item.Text, ": "))
	}
	vectors, err := embedAround(ctx, models, texts, meter)
	if err != nil {
		return 0, err
	}
	put := func(tx *index.Tx) error { return search.PutVectors(tx, name, waiting, vectors) }
	return len(waiting), s.k.Index.Write(ctx, put)
}

func (s *Store) forEmbedding(words string) string { return text.Head(s.k.Scrub(words), embedTokens) }

// embedAround embeds texts, and gives no vector to one that the model refuses, so that it holds up no others.
func embedAround(ctx context.Context, models *model.Router, texts []string, meter model.Meter) ([][]float32, error) {
	vectors, err := models.Embed(ctx, texts, meter)
	failure, failed := errors.AsType[*model.Error](err)
	if !failed || (failure.Kind != model.Rejected && failure.Kind != model.Overflow) {
		return vectors, err
	}
	if len(texts) == 1 {
		// A model that refuses even this is set up wrongly, and the text is not to blame.
		_, err := models.Embed(ctx, []string{"hello"}, meter)
		return [][]float32{nil}, err
	}
	first, err := embedAround(ctx, models, texts[:len(texts)/2], meter)
	if err != nil {
		return nil, err
	}
	second, err := embedAround(ctx, models, texts[len(texts)/2:], meter)
	return append(first, second...), err
}

// meaningOf embeds a caller's question, if a model has the role.
func (s *Store) meaningOf(ctx context.Context, question string, by kernel.Caller) (search.Meaning, error) {
	models := s.k.Models()
	if models.Embedder() == "" || strings.TrimSpace(question) == "" {
		return search.Meaning{}, nil
	}
	charge, err := s.k.Charge(by, model.Embed)
	if err != nil {
		return search.Meaning{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, meaningTimeout)
	defer cancel()
	vectors, err := models.Embed(ctx, []string{s.forEmbedding(question)}, s.k.Budget.For(charge))
	if err != nil {
		return search.Meaning{}, err
	}
	return search.Meaning{Model: fingerprint(models.Embedder()), Vector: vectors[0]}, nil
}
