package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
)

const (
	// safeWindow holds the default prompt and reply, and is within nearly every hosted model's window.
	safeWindow   = 32000
	ollamaWindow = 4096
	leastWindow  = 1000
)

// lookUp gathers the model's price and window: from the provider's list, then from models.dev.
func (w *interview) lookUp(ctx context.Context) facts {
	known := w.listed[w.model.Name]
	preset := model.PresetOf(w.model)
	enough := (known.price != nil || w.opts.InputPrice != "") && (known.window > 0 || w.opts.ContextTokens != "")
	if enough || preset.Name == "" || preset.Local {
		return known
	}
	address := cmp.Or(w.opts.modelsDevURL, modelsDevURL)
	more, err := fromModelsDev(ctx, address, preset.Name, w.model.Name)
	if err != nil {
		w.Say("Could not read the price table at %s: %s", address, reason(err))
	}
	return facts{price: cmp.Or(known.price, more.price), window: cmp.Or(known.window, more.window)}
}

func (w *interview) askPrice(ctx context.Context, known facts) error {
	o := w.opts
	w.model.Price = nil
	if o.InputPrice == "" && o.CachedPrice == "" && o.OutputPrice == "" {
		if model.PresetOf(w.model).Local {
			return nil
		}
		if known.price != nil {
			w.model.Price = known.price
			w.Say("%s costs $%g in and $%g out per million tokens.", w.model.Name, known.price.Input,
				known.price.Output)
			return nil
		}
		w.Say("The price of %s is not known. Until it is set, mull counts a high one and warns you.", w.model.Name)
	}
	var input, cached, output *float64
	into := func(usd **float64, optional bool) func(string) error {
		return func(s string) error {
			if s == "" && optional {
				return nil
			}
			value, err := dollars(s)
			if err == nil {
				*usd = &value
			}
			return err
		}
	}
	err := w.answer(ctx, "--input-price", o.InputPrice, "USD per million input tokens (0 if free, Enter to skip)", "",
		into(&input, o.CachedPrice == "" && o.OutputPrice == ""))
	if err != nil || input == nil {
		return err
	}
	if o.CachedPrice != "" || (o.InputPrice == "" && *input > 0) {
		if cached, err = w.askCachedPrice(ctx, *input); err != nil {
			return err
		}
	}
	err = w.answer(ctx, "--output-price", o.OutputPrice, "USD per million output tokens", "", into(&output, false))
	if err != nil {
		return err
	}
	w.model.Price = &config.Price{Input: *input, Cached: cached, Output: *output}
	return nil
}

// askCachedPrice returns nil if there is none. One above the input price is usually the output price, out of turn.
func (w *interview) askCachedPrice(ctx context.Context, input float64) (cached *float64, err error) {
	const question = "USD per million cached input tokens (Enter to skip)"
	doubted := -1.0
	err = w.answer(ctx, "--cached-price", w.opts.CachedPrice, question, "", func(s string) error {
		if s == "" {
			return nil
		}
		usd, err := dollars(s)
		if err != nil {
			return err
		}
		if usd > input && usd != doubted {
			doubted = usd
			problem := fmt.Sprintf("$%g is above the input price of $%g, but cached input is usually far cheaper", usd, input)
			if w.opts.CachedPrice == "" {
				return errors.New(problem + "; type it again if it is right")
			}
			return errors.New(problem + "; if it is right, write it in config.toml")
		}
		cached = &usd
		return nil
	})
	return cached, err
}

// smallestWindow is the least window that mull run accepts for the model.
func (w *interview) smallestWindow() int {
	if !slices.Contains(w.opts.Roles, "mind") {
		return leastWindow
	}
	const step, paths = 500, 100 // a sandbox's paths are in the instructions, and may be long
	need := text.Tokens(w.instructions) + paths + prompt.MinRoom
	window := leastWindow
	for inputRoom(window) < need {
		window += step
	}
	return window
}

func inputRoom(window int) int {
	return model.Limits{Context: window, MaxOutput: config.ReplyRoom(window)}.Input()
}

func (w *interview) askWindow(ctx context.Context, known facts) error {
	given, smallest := w.opts.ContextTokens, w.smallestWindow()
	switch {
	case given != "":
	case known.window >= smallest:
		given = strconv.Itoa(known.window)
		w.Say("Its context window is %d tokens.", known.window)
	case known.window > 0:
		problem := fmt.Sprintf("%s has a context window of %d tokens, and mull needs %d or more",
			w.model.Name, known.window, smallest)
		if !w.opts.Interactive {
			return wrongFlag("--model", problem+"; load it with a larger one, or choose another")
		}
		w.Say("%s. Load it with a larger one, and give that figure.", problem)
	case model.PresetOf(w.model).Name == "ollama":
		w.Say("Ollama's context window is often %d tokens, which is too small for mull. Start it with\n"+
			"OLLAMA_CONTEXT_LENGTH=%d or more, and give the same figure here.", ollamaWindow, safeWindow)
	default:
		w.Say("The context window of %s is not known. That is how much text it can read at once, and its\n"+
			"documentation gives the figure. If in doubt, %d tokens suits most models.", w.model.Name, safeWindow)
	}
	const question = "Context window, in tokens"
	return w.answer(ctx, "--context-tokens", given, question, strconv.Itoa(safeWindow), func(s string) error {
		digits := strings.NewReplacer(",", "", "_", "", "k", "000", "K", "000").Replace(s) // as in 128k
		window, err := strconv.Atoi(digits)
		if err != nil || window < smallest || window > 1e9 {
			return fmt.Errorf("give a number of tokens, such as 128000; mull needs at least %d", smallest)
		}
		w.model.ContextTokens = window
		return nil
	})
}
