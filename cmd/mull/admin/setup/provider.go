package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

const (
	// otherServer is the menu's name for provider = "openai" with a base_url.
	otherServer = "other"
	otherKeyEnv = "MULL_MODEL_KEY"
)

func (w *interview) askProvider(ctx context.Context) (err error) {
	var names, found []string
	for _, p := range model.Presets() {
		names = append(names, p.Name)
		if p.KeyEnv != "" && w.secrets.Get(p.KeyEnv) != "" {
			found = append(found, p.Name)
		}
	}
	provider := strings.ToLower(strings.ReplaceAll(w.opts.Provider, ".", ""))
	switch {
	case provider != "":
	case w.opts.BaseURL != "":
		provider = "openai"
	case w.opts.Interactive:
		w.Say("\nWho serves the model? %q is any OpenAI-compatible server.", otherServer)
		fallback := ""
		if len(found) > 0 {
			w.Say("Found a key for: %s.", strings.Join(found, ", "))
			fallback = found[0]
		}
		if provider, err = w.Choose(ctx, "Provider", append(names, otherServer), fallback, false); err != nil {
			return err
		}
	case len(found) == 1:
		provider = found[0]
	}
	if provider != otherServer && !slices.Contains(names, provider) {
		return wrongFlag("--provider", "give one of "+strings.Join(names, ", "))
	}
	w.model = config.Model{Provider: provider, Roles: w.opts.Roles}
	preset := model.PresetOf(w.model)
	if provider == otherServer {
		w.model.Provider = "openai"
	}
	if provider == "demo" || (w.opts.BaseURL == "" && preset.KeyEnv != "" && preset.BaseURL != "") {
		return nil
	}
	return w.answer(ctx, "--base-url", w.opts.BaseURL, "The server's address", preset.BaseURL, func(s string) error {
		u, err := url.Parse(s)
		if err == nil && u.Host != "" { // the config's own rules have a remedy for Azure's classic address
			if err := valid("", "base_url = "+quoted(s)); err != nil {
				return err
			}
		}
		if s == "" && provider == "azure" {
			return errors.New("give your resource's address, such as https://RESOURCE.openai.azure.com/openai/v1")
		}
		if err != nil || !isPlainAddress(u) {
			return errors.New("give an address such as http://localhost:8000/v1, with no password or query in it")
		}
		if u.Path == "" && preset.Local {
			s += "/v1"
		}
		w.model.BaseURL = s
		return nil
	})
}

func isPlainAddress(u *url.URL) bool {
	return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") && u.User == nil && u.RawQuery == ""
}

// askKey finds the key in the environment or secrets.env, or asks for it.
func (w *interview) askKey(ctx context.Context) error {
	if w.opts.KeyEnv != "" {
		if err := valid("", "key_env = "+quoted(w.opts.KeyEnv)); err != nil {
			return wrongFlag("--key-env", err.Error())
		}
	}
	w.model.KeyEnv = w.opts.KeyEnv
	w.model.KeyEnv = model.Resolve(w.model).KeyEnv // without the flag, the provider's usual one
	w.key, w.keepKey = "", false
	name := w.model.KeyEnv
	if name == "" && (model.PresetOf(w.model).Local || !w.opts.Interactive) {
		return nil
	}
	w.Say("\nUse a key made for this agent alone, and give it a spending limit at the provider.")
	if name != "" {
		w.key = w.secrets.Get(name)
	}
	switch {
	case !w.opts.Interactive && w.key == "" && !w.opts.SkipTest:
		return wrongFlag(name, "not set; export the key, or name another variable with --key-env")
	case !w.opts.Interactive:
		return nil
	case w.key != "":
		use, err := w.Confirm(ctx, fmt.Sprintf("Found %s. Use it, and keep it in secrets.env?", name), true)
		w.keepKey = use
		if use || err != nil {
			return err
		}
	}
	return w.typeKey(ctx)
}

func (w *interview) typeKey(ctx context.Context) error {
	question := "API key"
	optional := model.Resolve(config.Model{Provider: w.model.Provider, BaseURL: w.model.BaseURL}).KeyEnv == ""
	if optional {
		question += ", or Enter for none"
	}
	for {
		key, err := w.Secret(ctx, question)
		if err != nil {
			return err
		}
		key = strings.TrimFunc(key, func(r rune) bool { return r == '"' || r == '\'' || unicode.Is(unicode.Cf, r) })
		if key == "" && optional {
			w.model.KeyEnv, w.key, w.keepKey = "", "", false
			return nil
		}
		if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
			w.Say("  Paste the key alone, with no spaces.")
			continue
		}
		w.key, w.keepKey = key, true
		w.model.KeyEnv = cmp.Or(w.model.KeyEnv, otherKeyEnv)
		for w.holdsOtherKey(w.model.KeyEnv) {
			w.model.KeyEnv = "MULL_" + w.model.KeyEnv
		}
		return nil
	}
}

// holdsOtherKey reports whether a variable cannot take the key that was typed. The
// environment wins over secrets.env, and there another model may need what it holds.
func (w *interview) holdsOtherKey(name string) bool {
	isOther := func(value string) bool { return value != "" && value != w.key }
	return w.opts.Getenv != nil && isOther(w.opts.Getenv(name)) || w.adding && isOther(w.secrets.Get(name))
}

func (w *interview) askModel(ctx context.Context) (err error) {
	if w.model.Provider == "demo" {
		w.model.Name = "demo"
		w.model.ContextTokens = 128000
		return nil
	}
	if err := w.list(ctx); err != nil {
		return err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(w.listed)), func(name string) bool { return !w.canWork(name) })
	var only string
	if len(names) == 1 {
		only = names[0]
	}
	if w.opts.Model == "" && w.opts.Interactive && len(names) > 0 {
		w.Say("")
		w.model.Name, err = w.Choose(ctx, "Model", names, only, true)
	} else {
		err = w.answer(ctx, "--model", w.opts.Model, "Model", only, func(s string) error {
			if strings.TrimSpace(s) == "" {
				return errors.New("give the provider's id for the model")
			}
			w.model.Name = s
			return nil
		})
	}
	if err != nil {
		return err
	}
	if err := w.chooseProtocol(); err != nil {
		return err
	}
	known := w.lookUp(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.askPrice(ctx, known); err != nil {
		return err
	}
	return w.askWindow(ctx, known)
}

// canWork reports whether a listed model can serve the roles that it is wanted for.
func (w *interview) canWork(name string) bool {
	known := w.listed[name]
	return !w.converses() || !known.mute && (known.window == 0 || known.window >= w.smallestWindow())
}

// chooseProtocol picks the API and the form of a block, where no flag does.
func (w *interview) chooseProtocol() error {
	m := &w.model
	m.API, m.Tools = w.opts.API, w.opts.Tools
	provider := model.PresetOf(*m).Name
	openAIs := provider == "openai" || provider == "azure" && model.IsOpenAIReasoner(m.Name) ||
		(provider == "azure" || provider == "") && model.NeedsResponses(m.Name)
	if m.API == "" && openAIs && w.converses() {
		m.API = config.ResponsesAPI
	}
	if m.Tools == "" && model.NeedsNativeTools(m.Name) && w.converses() {
		m.Tools = config.NativeTools
	}
	m.ContextTokens = safeWindow // until it is asked for
	if _, err := w.parsedModel(); err != nil {
		return wrongFlag("--api, --tools or --roles", err.Error())
	}
	return nil
}

// list fetches the provider's models. Some servers have no list, so a failure is only reported.
func (w *interview) list(ctx context.Context) error {
	for {
		var err error
		w.listed, err = listModels(ctx, w.model, w.key)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		w.Say("Could not list the provider's models: %s", reason(err))
		if failure, ok := errors.AsType[*model.Error](err); !ok || failure.Kind != model.Key || !w.opts.Interactive {
			w.Say("Some servers have no list. If the address is right, mull needs only the model's name.")
			return nil
		}
		// A key may be allowed to call models and not to list them.
		if again, err := w.Confirm(ctx, "Enter another key?", true); !again {
			return err
		}
		if err := w.typeKey(ctx); err != nil {
			return err
		}
	}
}

func reason(err error) string {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure.Message
	}
	return err.Error()
}
