package setup

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/model"
)

const layout = `# mull's settings. Keys belong in secrets.env, beside this file.
name = %s
timezone = %s # the budget's day starts at midnight here

# Add another [[model]] as a fallback, or one with roles = ["recap"] for cheaper summaries.
[[model]]
%s
[budget]
daily_usd = %s # a hard cap over every call
# unprompted = 0.5 # the share for the agent's own thinking and projects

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
	m := w.model
	lines := []string{"provider = " + quote(m.Provider)}
	if m.BaseURL != "" {
		lines = append(lines, "base_url = "+quote(m.BaseURL))
	}
	lines = append(lines, "name = "+quote(m.Name))
	if m.KeyEnv != "" {
		lines = append(lines, "key_env = "+quote(m.KeyEnv)+" # read from the environment, then secrets.env")
	}
	lines = append(lines, fmt.Sprint("context_tokens = ", m.ContextTokens),
		fmt.Sprint("max_output_tokens = ", m.MaxOutputTokens))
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
	return fmt.Sprintf(layout, quote(w.name), quote(w.timezone), strings.Join(lines, "\n")+"\n", decimal(w.dailyUSD))
}

// quote is s as a TOML string, whose escapes include all of JSON's.
func quote(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

func decimal(f float64) string {
	s := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(s, ".") {
		s += ".0"
	}
	return s
}
