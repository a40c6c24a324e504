// Package models lets the owner see the configured models and pick the mind's, on the
// command line and in chat.
//
// A pick is an edit to config.toml, so the file stays the only truth. It is made only
// if the mind could think with that model.
package models

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// Models are a shared home's [[model]] tables.
type Models struct {
	k *kernel.Kernel
	// check says why the mind could not think under some settings, and reload applies config.toml.
	check   func(*config.Config, *model.Router) error
	reload  func(context.Context) error
	editing sync.Mutex
}

// New returns the models of k.
func New(
	k *kernel.Kernel, check func(*config.Config, *model.Router) error, reload func(context.Context) error,
) *Models {
	return &Models{k: k, check: check, reload: reload}
}

// Part adds /model to a home, which may be a private one, and has its models forget what is erased.
func (m *Models) Part(k *kernel.Kernel) kernel.Part {
	return kernel.Part{
		Name: "models",
		Chat: []inbox.Command{{
			Name: "model", Help: "see the AI models that I can use; `/model 2` switches to the second",
			OwnerOnly: true, Run: m.chat,
		}},
		Erased: func() { k.Models().ForgetReasoning() },
	}
}

// Listed is one configured model.
type Listed struct {
	Number   int      `json:"number"`
	Name     string   `json:"name"`
	Provider string   `json:"provider"`
	Roles    []string `json:"roles"`
	Window   int      `json:"context_tokens"`
	// Mind is set on the model that the mind asks first.
	Mind bool `json:"mind"`
}

// List returns the models in the order of config.toml.
func (m *Models) List() (all []Listed) {
	models := m.k.Config().Models
	first := slices.IndexFunc(models, config.Model.IsMind)
	for i, c := range models {
		all = append(all, Listed{i + 1, c.Name, c.Provider, c.Roles, c.ContextTokens, i == first})
	}
	return all
}

// Pick makes a model the mind's first, by its number, its name, or a part that only its name has.
// It returns what to tell the owner.
func (m *Models) Pick(ctx context.Context, which string) (string, error) {
	m.editing.Lock()
	defer m.editing.Unlock()
	if err := m.reload(ctx); err != nil { // the file may be newer than the last reading
		return "", err
	}
	models := m.k.Config().Models
	onDisk, err := config.Load(string(m.k.Home))
	if err != nil {
		return "", err
	}
	if !slices.EqualFunc(models, onDisk.Models, func(a, b config.Model) bool { return a.Name == b.Name }) {
		return "", errors.New("config.toml has an edit that is not in force; `mull status` says why")
	}
	index, err := find(models, which)
	if err != nil {
		return "", err
	}
	picked, was := models[index], slices.IndexFunc(models, config.Model.IsMind)
	if index == was {
		return fmt.Sprintf("%s is in use already.", picked.Name), nil
	}
	if err := m.usable(picked); err != nil {
		return "", err
	}
	accept := func(edited *config.Config) error { return m.check(edited, m.k.CopySettings(edited).Models()) }
	if err := config.PreferModel(string(m.k.Home), index, accept); err != nil {
		return "", err
	}
	words := fmt.Sprintf("%s now thinks with %s, and falls back on %s.", m.k.Config().Name, picked.Name, models[was].Name)
	return words, m.reload(ctx)
}

// usable says why a model cannot take the mind's turns.
func (m *Models) usable(c config.Model) error {
	if slices.Contains(c.Roles, model.Embed) || slices.Contains(c.Roles, model.Transcribe) {
		return fmt.Errorf("%s is for speech or embeddings, and cannot hold a conversation", c.Name)
	}
	if name := model.Resolve(c).KeyEnv; name != "" && m.k.Secret(name) == "" {
		return fmt.Errorf("%s has no key, since %s is not set; add it to secrets.env", c.Name, name)
	}
	return nil
}

func find(models []config.Model, which string) (int, error) {
	if n, err := strconv.Atoi(which); err == nil && n >= 1 && n <= len(models) {
		return n - 1, nil
	}
	var matches []int
	for i, c := range models {
		if strings.EqualFold(c.Name, which) {
			return i, nil
		}
		if strings.Contains(strings.ToLower(c.Name), strings.ToLower(which)) {
			matches = append(matches, i)
		}
	}
	switch len(matches) {
	case 0:
		return 0, cli.Usagef("no model on the list is called %q; `mull model add` adds one", text.Line(which, 100))
	case 1:
		return matches[0], nil
	}
	return 0, cli.Usagef("%d models match %q; give a whole name, or a number from the list", len(matches), which)
}

func (m *Models) chat(ctx context.Context, _ inbox.Incoming, which string) (string, error) {
	if which != "" {
		return m.Pick(ctx, which)
	}
	var lines []string
	for _, l := range m.List() {
		line := fmt.Sprintf("%d. `%s` at %s", l.Number, l.Name, l.Provider)
		if l.Mind {
			line += " (in use)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n") + "\n\nAdd a number or a name to this command to pick one.", nil
}

// Command returns `mull model`. add is its subcommand of that name.
func Command(c *cli.Call, m *Models, add *cobra.Command) *cobra.Command {
	list := func(context.Context, []string) error {
		return cli.List(c, m.List(), "", "#\tNAME\tPROVIDER\tROLES\tWINDOW\tMIND", func(l Listed) []string {
			mind := ""
			if l.Mind {
				mind = "in use"
			}
			return []string{
				strconv.Itoa(l.Number), l.Name, l.Provider, strings.Join(l.Roles, ","), strconv.Itoa(l.Window), mind,
			}
		})
	}
	use := func(ctx context.Context, args []string) error {
		words, err := m.Pick(ctx, args[0])
		if err != nil {
			return err
		}
		return c.Printf("%s", words)
	}
	cmd := c.WithJSON(c.Command("model", "List the models, add one, or pick the mind's", cobra.NoArgs, list))
	cmd.AddCommand(add, c.Command("use MODEL", "Have the mind think with a model, by its name or number", cobra.ExactArgs(1), use))
	return cmd
}
