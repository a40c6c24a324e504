package setup

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

const (
	defaultOutput = 8000
	// safeWindow holds the default prompt and reply, and is within nearly every hosted model's window.
	safeWindow     = 32000
	ollamaWindow   = 4096
	smallestWindow = 1000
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
	return facts{cmp.Or(known.price, more.price), cmp.Or(known.window, more.window), cmp.Or(known.output, more.output)}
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
	err = w.answer(ctx, "--output-price", o.OutputPrice, "USD per million output tokens", "", into(&output, false))
	if err != nil {
		return err
	}
	if o.CachedPrice != "" || (o.InputPrice == "" && *input > 0) {
		err = w.answer(ctx, "--cached-price", o.CachedPrice, "USD per million cached tokens (Enter to skip)", "",
			into(&cached, true))
	}
	w.model.Price = &config.Price{Input: *input, Cached: cached, Output: *output}
	return err
}

func (w *interview) askWindow(ctx context.Context, known facts) error {
	given := w.opts.ContextTokens
	fallback := safeWindow
	switch {
	case given != "":
	case known.window >= smallestWindow:
		given = strconv.Itoa(known.window)
		w.Say("Its window is %d tokens.", known.window)
	case model.PresetOf(w.model).Name == "ollama":
		fallback = ollamaWindow
		w.Say("Ollama's window is often %d tokens, which is too small for mull. Start it with\n"+
			"OLLAMA_CONTEXT_LENGTH=%d or more, and give the same figure as the window.", ollamaWindow, safeWindow)
	default:
		w.Say("The window of %s is not known; most models take %d tokens.", w.model.Name, safeWindow)
	}
	return w.answer(ctx, "--context-tokens", given, "Window in tokens", strconv.Itoa(fallback), func(s string) error {
		digits := strings.NewReplacer(",", "", "_", "", "k", "000", "K", "000").Replace(s) // as in 128k
		window, err := strconv.Atoi(digits)
		if err != nil || window < smallestWindow || window > 1e9 {
			return errors.New("give a number of tokens, at least 1000, such as 128000")
		}
		w.model.ContextTokens = window
		w.model.MaxOutputTokens = min(defaultOutput, window/4)
		if known.output > 0 {
			w.model.MaxOutputTokens = min(w.model.MaxOutputTokens, known.output)
		}
		return nil
	})
}
