package setup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

// testTimeout allows a local server to load its model.
const testTimeout = 3 * time.Minute

// What a person can do after a failed test call.
const (
	tryAgain       = "try again"
	changeKey      = "change the key"
	changeModel    = "change the model"
	changeProvider = "change the provider or address"
	saveAnyway     = "save anyway"
	giveUp         = "quit without saving"
)

// test makes the test call, and lets the person mend whatever made it fail.
func (w *interview) test(ctx context.Context) error {
	for !w.opts.SkipTest {
		failed := w.call(ctx)
		if failed == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if !w.opts.Interactive {
			return fmt.Errorf("the test call failed, so nothing was saved (--skip-test saves without one): %w", failed)
		}
		w.Say("That failed: %s", reason(failed))
		likely := tryAgain
		if failure, ok := errors.AsType[*model.Error](failed); ok && failure.Kind == model.Key {
			likely = changeKey
		} else if ok && failure.Kind == model.Rejected {
			likely = changeModel
		}
		options := []string{tryAgain, changeKey, changeModel, changeProvider, saveAnyway, giveUp}
		next, err := w.Choose(ctx, "What now", options, likely, false)
		switch next {
		case changeKey:
			err = w.typeKey(ctx)
		case changeModel:
			w.opts.Model = ""
			err = w.askModel(ctx)
		case changeProvider:
			w.opts.Provider, w.opts.BaseURL, w.opts.KeyEnv, w.opts.Model = "", "", "", ""
			err = run(ctx, w.askProvider, w.askKey, w.askModel)
		case saveAnyway:
			return nil
		case giveUp:
			return fmt.Errorf("nothing was saved: %w", failed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *interview) call(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	w.Say("\nMaking one test call to %s…", w.model.Name)
	var spent tally
	key := func(string) string { return w.key }
	router := model.NewRouter([]config.Model{w.model}, key, w.opts.Dial, clock.System{})
	_, err := router.Complete(ctx, "mind", model.Request{
		Thinker:  "init",
		Messages: []model.Message{{Role: model.User, Parts: []model.Part{{Text: "Reply with the word OK."}}}},
	}, &spent)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("there was no answer in %v", testTimeout)
	}
	if err == nil {
		w.Say("It answered, for about $%.4f.", spent.usd)
	}
	return err
}

// tally is a model.Meter that only counts.
type tally struct{ usd float64 }

func (t *tally) Reserve(context.Context, string, float64) (func(model.Bill), error) {
	return func(b model.Bill) { t.usd += b.USD }, nil
}
