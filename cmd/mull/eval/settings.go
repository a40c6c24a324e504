package eval

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

const scriptedModel = `[[model]]
provider = "openai"
base_url = "http://policy.invalid/v1"
name = "policy"
price = { input = 3.0, cached = 0.3, output = 15.0 }
`

// referencePrice is what every model is charged in the simulated budget, so that a cheap one gets no extra turns.
func referencePrice() config.Price { return config.Price{Input: 3, Cached: new(0.3), Output: 15} }

// settings are what each fresh home is given.
type settings struct {
	// text is its config.toml, which has the reference price. own is that config with the models' own prices.
	text   string
	own    *config.Config
	secret func(name string) string
}

// tables is a config.toml, or one table of it. It has no type of its own, since a key that is not set must stay so.
type tables = map[string]any

// loadSettings reads the user's config and keys, and changes neither. A policy or another harness needs no home.
func loadSettings(c *cli.Call, f flags) (s settings, err error) {
	all := tables{}
	s.secret = func(string) string { return "" }
	if f.Policy != "" || f.Agent != "" {
		err = toml.Unmarshal([]byte(scriptedModel), &all)
		if runtime.GOOS == "linux" {
			all["sandbox"] = tables{"image": "host"} // which needs no download
		}
	} else {
		all, s.secret, err = ownTables(c)
	}
	if err != nil {
		return s, err
	}
	merge(all, tables{"sandbox": tables{"kind": "docker"}})
	if f.Policy != "" && f.Policy != oracle {
		// These policies test the scorer, so mull must let their mistakes through.
		merge(all, tables{"unprompted": tables{"per_day": 1000, "quiet_hours": ""}})
	}
	if f.Config != "" {
		overrides, err := readTables(f.Config)
		if err != nil {
			return s, err
		}
		for _, key := range slices.Sorted(maps.Keys(overrides)) {
			if !slices.Contains(keptKeys(), key) {
				return s, fmt.Errorf("%s: %s cannot be set for a run; use one of %v", f.Config, key, keptKeys())
			}
		}
		merge(all, overrides)
	}
	if f.Image != "" {
		merge(all, tables{"sandbox": tables{"image": f.Image}})
	}
	merge(all, tables{"timezone": "UTC", "sandbox": tables{"network": "none", "allow": []string{}}})
	return s.with(all)
}

// keptKeys are those of a config that say how an agent thinks. The others connect it to the world.
func keptKeys() []string { return []string{"name", "model", "budget", "loop", "sandbox", "unprompted"} }

func ownTables(c *cli.Call) (all tables, secret func(string) string, err error) {
	dir, err := c.ExistingHome()
	if err != nil {
		return nil, nil, err
	}
	if _, err := config.Load(string(dir)); err != nil {
		return nil, nil, err
	}
	secrets, err := config.LoadSecrets(string(dir), c.Getenv)
	if err != nil {
		return nil, nil, err
	}
	all, err = readTables(dir.Path("config.toml"))
	maps.DeleteFunc(all, func(key string, _ any) bool { return !slices.Contains(keptKeys(), key) })
	if unprompted, ok := all["unprompted"].(tables); ok {
		delete(unprompted, "care_about") // it is about the user's world, not this one
	}
	return all, secrets.Get, err
}

func readTables(path string) (all tables, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := toml.Unmarshal([]byte(text.Decode(data)), &all); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

// merge sets each key of from in into. A table is merged key by key, and anything else is replaced.
func merge(into, from tables) {
	for key, value := range from {
		old, wasTable := into[key].(tables)
		if table, isTable := value.(tables); isTable && wasTable {
			merge(old, table)
		} else {
			into[key] = value
		}
	}
}

func (s settings) with(all tables) (settings, error) {
	own, err := toml.Marshal(all)
	if err != nil {
		return s, err
	}
	if s.own, err = config.Parse("the config with its overrides", own); err != nil {
		return s, err
	}
	models, _ := all["model"].([]any)
	for _, m := range models {
		if table, ok := m.(tables); ok {
			table["price"] = referencePrice()
		}
	}
	simulated, err := toml.Marshal(all)
	s.text = string(simulated)
	return s, err
}

// withOwnPrice returns a model of the fresh home as the user has it.
func (s settings) withOwnPrice(m config.Model) config.Model {
	for _, own := range s.own.Models {
		if own = model.Resolve(own); own.Name == m.Name && own.BaseURL == m.BaseURL {
			m.Price = own.Price
		}
	}
	return m
}
