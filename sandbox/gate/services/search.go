package services

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

// searchService is the service that the tool `search` asks.
const searchService = "search"

// An engine is a kind of search service, and a query that tests it.
type engine struct {
	config.Service
	// advice says where to get the engine, and remedy what to check if it refuses the query.
	advice, remedy string
	query          call
}

func engineNamed(name string) (e engine, err error) {
	switch name {
	case config.SearXNG:
		e.advice = "SearXNG is a search server that you run yourself: https://docs.searxng.org/admin/installation.html"
		e.remedy = "check the address, and that json is among search.formats in SearXNG's settings.yml"
		e.query = call{method: http.MethodGet, path: "/search", query: "?format=json&q=weather"}
	case config.Brave:
		e.Service = config.Service{
			URL: "https://api.search.brave.com/res/v1", KeyEnv: "BRAVE_API_KEY", Header: "X-Subscription-Token",
		}
		e.advice = "Make a key at https://api-dashboard.search.brave.com."
		e.remedy = "check the key in BRAVE_API_KEY"
		e.query = call{method: http.MethodGet, path: "/web/search", query: "?count=1&q=weather"}
	case config.Tavily:
		e.Service = config.Service{URL: "https://api.tavily.com", KeyEnv: "TAVILY_API_KEY", Reads: []string{"/search"}}
		e.advice = "Make a key at https://app.tavily.com."
		e.remedy = "check the key in TAVILY_API_KEY"
		e.query = call{method: http.MethodPost, path: "/search", body: []byte(`{"query":"weather","max_results":1}`)}
	default:
		return e, fmt.Errorf("there is no engine %q; choose searxng, brave or tavily", name)
	}
	e.Name, e.Engine, e.About = searchService, name, "use the tool `search`"
	e.query.header = http.Header{"Accept": {"application/json"}}
	if e.query.body != nil {
		e.query.header.Set("Content-Type", "application/json")
	}
	return e, nil
}

func searchCommand(c *cli.Call) *cobra.Command {
	var address string
	cmd := wizard.Command(c, "search [searxng|brave|tavily]", "Let the agent search the web", cobra.MaximumNArgs(1),
		func(ctx context.Context, w wizard.Wizard, args []string) error {
			return guide{w}.search(ctx, strings.Join(args, ""), address)
		})
	cmd.Flags().StringVar(&address, "url", "", "the engine's address, which SearXNG needs")
	return cmd
}

// search sets up the service named search, once a real query has worked.
func (g guide) search(ctx context.Context, name, address string) error {
	e, err := g.chooseEngine(ctx, name, address)
	if err != nil {
		return err
	}
	trials := []trial{{Service: e.Service}}
	if err := g.check(trials); err != nil {
		return err
	}
	e.query.service = trials[0].Service
	var key string
	secrets := map[string]string{}
	if e.KeyEnv != "" {
		if key, err = g.key(ctx, e.KeyEnv); err != nil {
			return err
		}
		secrets[e.KeyEnv] = key
	}
	if err := e.test(ctx, key); err != nil {
		return fmt.Errorf("%w; nothing was saved", err)
	}
	var tables []any
	if !trials[0].saved {
		tables = append(tables, trials[0].Service)
	}
	if err := g.w.Save(secrets, "[[service]]", tables...); err != nil {
		return err
	}
	g.w.Say("A test search worked. The agent can now search the web with %s.", e.Engine)
	return nil
}

func (g guide) chooseEngine(ctx context.Context, name, address string) (e engine, err error) {
	if name == "" {
		known := func(answer string) error {
			_, err := engineNamed(strings.ToLower(answer))
			return err
		}
		if name, err = g.w.Ask(ctx, "Which engine: searxng, brave or tavily", config.SearXNG, known); err != nil {
			return e, err
		}
	}
	if e, err = engineNamed(strings.ToLower(name)); err != nil {
		return e, err
	}
	g.w.Say("%s", e.advice)
	if address != "" {
		e.URL = address
	} else if e.URL == "" {
		e.URL, err = g.w.Ask(ctx, "Its address, such as http://localhost:8080", "", nil)
	}
	return e, err
}

func (e engine) test(ctx context.Context, key string) error {
	ctx, stop := context.WithTimeout(ctx, getTimeout)
	defer stop()
	reply, err := withKey(key).do(ctx, e.query)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", e.URL, err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if err != nil {
		return fmt.Errorf("reading the answer of %s: %w", e.URL, err)
	}
	var found struct{ Results, Web json.RawMessage }
	readable := json.Unmarshal(body, &found) == nil && (found.Results != nil || found.Web != nil)
	if reply.StatusCode != http.StatusOK || !readable {
		return fmt.Errorf("a test search gave %s and no results (%s): %s",
			reply.Status, text.Line(string(body), 200), e.remedy)
	}
	return nil
}
