// Package setup is mull init: a few questions, a test of the model, and a home that runs.
// It is mull model add too.
//
// Nothing is written until every answer is in. A config is replaced only on
// request, and a key is never printed or put in config.toml.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/thinkers"
)

// Options is the surroundings and the flags of mull init.
type Options struct {
	Home string
	In   io.Reader
	Out  io.Writer
	// Interactive allows questions. Without it, whatever no flag gives takes its default, or is an error.
	Interactive bool
	Getenv      func(string) string
	Dial        model.Dial

	// The flags, as typed. Each answers its question, and is empty when not given.
	Name          string   // --name
	Timezone      string   // --timezone
	CareAbout     string   // --care-about
	Provider      string   // --provider
	BaseURL       string   // --base-url
	Model         string   // --model
	KeyEnv        string   // --key-env
	DailyUSD      string   // --daily-usd
	InputPrice    string   // --input-price, in USD per million tokens
	CachedPrice   string   // --cached-price
	OutputPrice   string   // --output-price
	ContextTokens string   // --context-tokens
	API           string   // --api
	Tools         string   // --tools
	Roles         []string // --roles, of mull model add
	Force         bool     // --force replaces config.toml
	SkipTest      bool     // --skip-test leaves out the test

	// modelsDevURL replaces the public price table in tests.
	modelsDevURL string
}

// wrongFlag is the error for a flag that is wrong or missing, which exits 2.
func wrongFlag(flag, problem string) error { return cli.Usagef("%s: %s", flag, problem) }

// interview holds the answers so far. A flag is cleared when its answer is to be asked again.
type interview struct {
	wizard.Prompt
	opts    Options
	secrets config.Secrets

	// adding is set if the home exists, and so its keys must be kept.
	adding bool
	// instructions are those that the mind will be sent.
	instructions string

	name, timezone string
	careAbout      string
	dailyUSD       float64
	model          config.Model
	key            string
	keepKey        bool // the key goes into secrets.env
	listed         map[string]facts
}

// Init asks what opts leaves open, tests the model, and writes the home.
func Init(ctx context.Context, opts Options) error {
	path := filepath.Join(opts.Home, "config.toml")
	switch _, err := os.Lstat(path); {
	case err == nil && !opts.Force:
		return fmt.Errorf("%s already exists; edit it, or replace it with mull init --force", path)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	w, err := newInterview(opts)
	if err != nil {
		return err
	}
	if opts.Interactive {
		w.Say("Setting up an agent in %s. Enter takes the answer in brackets.\n", opts.Home)
	}
	// config.toml is written last, since it is what makes the home count as set up.
	err = run(ctx,
		w.askIdentity, w.readInstructions, w.askProvider, w.askKey, w.askModel, w.askBudget, w.test,
		w.askCare, w.saveKey)
	if err != nil {
		return err
	}
	return w.save()
}

func newInterview(opts Options) (*interview, error) {
	secrets, err := config.LoadSecrets(opts.Home, opts.Getenv)
	if len(opts.Roles) == 0 {
		opts.Roles = []string{"mind"}
	}
	return &interview{Prompt: wizard.Prompt{In: opts.In, Out: opts.Out}, opts: opts, secrets: secrets}, err
}

// AddModel asks for a model as Init does, tests it, and adds it to the end of config.toml.
// It returns the model's number there, counted from 1.
func AddModel(ctx context.Context, opts Options) (number int, err error) {
	cfg, err := config.Load(opts.Home)
	if err != nil {
		return 0, err
	}
	w, err := newInterview(opts)
	if err != nil {
		return 0, err
	}
	w.adding, w.name = true, cfg.Name
	if err := run(ctx, w.readInstructions, w.askProvider, w.askKey, w.askModel, w.test, w.saveKey); err != nil {
		return 0, err
	}
	if err := config.SetTable(opts.Home, "[[model]]", w.renderModel()); err != nil {
		return 0, err
	}
	w.Say("\nAdded %s to %s.", w.model.Name, filepath.Join(opts.Home, "config.toml"))
	return len(cfg.Models) + 1, nil
}

func (w *interview) readInstructions(context.Context) (err error) {
	w.instructions, err = thinkers.ShippedInstructions(w.name)
	return err
}

// converses reports whether the model will be sent prompts, and not speech or text to embed.
func (w *interview) converses() bool {
	return !slices.Contains(w.opts.Roles, model.Embed) && !slices.Contains(w.opts.Roles, model.Transcribe)
}

type step func(context.Context) error

func run(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// answer gives accept the flag's value if there is one, or else the person's answer, or else fallback.
func (w *interview) answer(
	ctx context.Context, flag, given, question, fallback string, accept func(string) error,
) error {
	if given == "" && w.opts.Interactive {
		_, err := w.Ask(ctx, question, fallback, accept)
		return err
	}
	if err := accept(cmp.Or(given, fallback)); err != nil {
		return wrongFlag(flag, err.Error())
	}
	return nil
}

// valid checks lines of a config by config's own rules: top-level ones, then a model's.
func valid(top, inModel string) error {
	_, err := config.Parse("", []byte(top+"\n[[model]]\nprovider = \"ollama\"\nname = \"any\"\n"+inModel))
	return plainly(err)
}

// plainly leaves the place out of a config's error, since there is no file yet.
func plainly(err error) error {
	if wrong, ok := errors.AsType[*config.Error](err); ok {
		return fmt.Errorf("%s; %s", wrong.Problem, wrong.Remedy)
	}
	return err
}

func (w *interview) askIdentity(ctx context.Context) error {
	err := w.answer(ctx, "--name", w.opts.Name, "The agent's name", "mull", func(s string) error {
		w.name = s
		return valid("name = "+quoted(s), "")
	})
	if err != nil {
		return err
	}
	return w.answer(ctx, "--timezone", w.opts.Timezone, "Time zone", config.LocalZone(), func(s string) error {
		w.timezone = s
		return valid("timezone = "+quoted(s), "")
	})
}

func (w *interview) askBudget(ctx context.Context) error {
	const question = "Daily budget in USD, a hard cap"
	return w.answer(ctx, "--daily-usd", w.opts.DailyUSD, question, "10", func(s string) (err error) {
		w.dailyUSD, err = dollars(s)
		return err
	})
}

func (w *interview) askCare(ctx context.Context) error {
	if w.opts.Interactive && w.opts.CareAbout == "" {
		w.Say("\nLeft alone, %s looks for ways to help. Tell it where to look, such as "+
			"\"our repository's builds and stale branches\", or press Enter to leave that open.", w.name)
	}
	return w.answer(ctx, "--care-about", w.opts.CareAbout, "What should it care about", "", func(s string) error {
		w.careAbout = s
		return valid("[unprompted]\ncare_about = "+quoted(s), "")
	})
}

func dollars(s string) (float64, error) {
	usd, err := strconv.ParseFloat(strings.TrimSpace(strings.Trim(s, "$")), 64)
	if err != nil || !(usd >= 0 && usd < 1e9) {
		return 0, errors.New("give an amount of 0 or more, such as 2.50")
	}
	return usd, nil
}

func (w *interview) saveKey(context.Context) error {
	if !w.keepKey {
		return nil
	}
	return config.SetSecret(w.opts.Home, w.model.KeyEnv, w.key)
}

func (w *interview) save() error {
	if err := config.Create(w.opts.Home, w.render()); err != nil {
		return err
	}
	w.Say("\nWrote %s.", filepath.Join(w.opts.Home, "config.toml"))
	switch {
	case w.keepKey:
		w.Say("The key is in secrets.env beside it, which only you can read.")
	case w.model.KeyEnv != "":
		w.Say("mull reads the key from %s, in the environment or in secrets.env.", w.model.KeyEnv)
	}
	w.Say("Next, run `mull doctor` to check that everything works together.")
	w.Say("Then start %s with `mull run`, and talk to it with `mull chat`.", w.name)
	return nil
}
