package setup

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

const layout = `# mull's settings. Keys belong in secrets.env, beside this file.
name = %s
timezone = %s # the budget's day starts at midnight here

# ` + "`mull model add`" + ` adds a fallback, or with --roles recap a cheaper model for summaries.

[[model]]
%s
[budget]
daily_usd = %s # a hard cap over every call
# unprompted = 0.5 # the share for the agent's own thinking and projects

%s
# [loop]
# backoff_base = "5s" # the first rest, which doubles up to backoff_cap
# backoff_cap = "4m30s"
# prompt_tokens = 24000

# [sandbox]
# kind = "auto" # Docker, then bubblewrap
# network = "public" # or "none", or "allow" with allow = ["github.com"]
`

// render is the answers as config.toml.
func (w *interview) render() string {
	care := "care_about = " + quoted(w.careAbout) + " # what the agent keeps an eye on without being asked\n"
	unprompted := "[unprompted]\n" + care
	if w.careAbout == "" {
		unprompted = "# [unprompted]\n# " + care
	}
	return fmt.Sprintf(layout, quoted(w.name), quoted(w.timezone), w.renderModel(), decimal(w.dailyUSD), unprompted)
}

// renderModel is the keys of the model's table.
func (w *interview) renderModel() string {
	m := w.model
	lines := []string{"provider = " + quoted(m.Provider)}
	if m.BaseURL != "" {
		lines = append(lines, "base_url = "+quoted(m.BaseURL))
	}
	lines = append(lines, "name = "+quoted(m.Name))
	if m.KeyEnv != "" {
		lines = append(lines, "key_env = "+quoted(m.KeyEnv)+" # read from the environment, then secrets.env")
	}
	if !slices.Equal(m.Roles, []string{"mind"}) {
		roles := make([]string, len(m.Roles))
		for i, role := range m.Roles {
			roles[i] = quoted(role)
		}
		lines = append(lines, "roles = ["+strings.Join(roles, ", ")+"]")
	}
	if m.API != "" {
		lines = append(lines, "api = "+quoted(m.API))
	}
	if m.Tools != "" {
		lines = append(lines, "tools = "+quoted(m.Tools))
	}
	lines = append(lines, fmt.Sprint("context_tokens = ", m.ContextTokens))
	switch {
	case m.Price != nil:
		fields := "input = " + decimal(m.Price.Input)
		if m.Price.Cached != nil {
			fields += ", cached = " + decimal(*m.Price.Cached)
		}
		if m.Price.CacheWrite != nil {
			fields += ", cache_write = " + decimal(*m.Price.CacheWrite)
		}
		fields += ", output = " + decimal(m.Price.Output)
		lines = append(lines, "price = { "+fields+" } # USD per million tokens")
	case !model.PresetOf(m).Local:
		lines = append(lines, "# Until the price is set, in USD per million tokens, mull counts a high one.",
			"# price = { input = 3.0, cached = 0.3, output = 15.0 }")
	}
	return strings.Join(lines, "\n") + "\n"
}

// parsedModel is the model as mull will read it back, with its defaults.
func (w *interview) parsedModel() (config.Model, error) {
	const aMind = "[[model]]\nprovider = \"demo\"\n" // which every config needs
	cfg, err := config.Parse("", []byte("[[model]]\n"+w.renderModel()+aMind))
	if err != nil {
		return config.Model{}, plainly(err)
	}
	return cfg.Models[0], nil
}

// quoted is s as a TOML string, whose escapes include all of JSON's.
func quoted(s string) string {
	encoded, _ := json.Marshal(s) // a string always encodes
	return strings.ReplaceAll(string(encoded), "\x7f", `\u007f`)
}

func decimal(f float64) string {
	s := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(s, ".") {
		s += ".0"
	}
	return s
}
