package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

// testTimeout allows a local server to load its model.
const testTimeout = 5 * time.Minute

// What a person can do after a failed test call.
const (
	tryAgain       = "try again"
	changeKey      = "change the key"
	changeModel    = "change the model"
	changeProvider = "change the provider or address"
	saveAnyway     = "save anyway"
	giveUp         = "quit without saving"
)

// test tries the model, and lets the person mend whatever made it fail.
func (w *interview) test(ctx context.Context) error {
	for !w.opts.SkipTest && w.converses() {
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
		} else if ok && (failure.Kind == model.Rejected || failure.Kind == model.Declined) {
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
	w.Say("\nTesting %s in two calls, with the agent's own instructions…", w.model.Name)
	var spent tally
	outcome, err := w.rehearse(ctx, &spent)
	if outcome.triedNative && w.model.Tools == "" {
		w.Say("It tried a tool call of its own, so bash will be declared as a tool. Testing that…")
		w.model.Tools = config.NativeTools
		outcome, err = w.rehearse(ctx, &spent)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("there was no answer in %v", testTimeout)
	}
	if err != nil {
		return err
	}
	w.Say("It answered, for about $%.4f.", spent.usd)
	if w.model.Provider == "demo" {
		return nil
	}
	if outcome.lapse == "" {
		w.Say("It follows the reply form: it ran a block, and then answered.")
	} else {
		w.Say("It did not follow the reply form: %s. mull corrects a model as it goes,\n"+
			"but expect slow or missing answers. Try a stronger model, or --tools native.", outcome.lapse)
	}
	words, _ := model.CacheUse(spent.last)
	w.Say("%s%s.", strings.ToUpper(words[:1]), words[1:])
	return nil
}

// tally is a model.Meter that only counts.
type tally struct {
	usd  float64
	last model.Bill
}

func (t *tally) Reserve(context.Context, string, float64) (func(model.Bill), error) {
	return func(b model.Bill) { t.usd, t.last = t.usd+b.USD, b }, nil
}
