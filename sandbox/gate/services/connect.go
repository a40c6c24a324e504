package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

// Guide sets services up with the owner. It saves nothing until each has passed its test.
type Guide struct {
	setup.Prompt
	Home   string
	Getenv func(string) string
}

// Service asks for whatever s lacks, tests it by reading path, and saves it.
func (g Guide) Service(ctx context.Context, s config.Service, path string) (err error) {
	if s.Name == "" {
		if s.Name, err = g.Ask(ctx, "A short name, for http://NAME.mull/", "", nil); err != nil {
			return err
		}
	}
	if s.URL == "" {
		if s.URL, err = g.Ask(ctx, "The API's address, such as https://api.example.com/v1", "", nil); err != nil {
			return err
		}
		if path == "" {
			if path, err = g.Ask(ctx, "A path to read as a test", "/", nil); err != nil {
				return err
			}
		}
	}
	// Checked first, or a wrong name would show as a wrong variable.
	if _, err := config.Check(config.Service{Name: s.Name, URL: s.URL}); err != nil {
		return err
	}
	s.KeyEnv = cmp.Or(s.KeyEnv, strings.TrimLeft(strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))+"_TOKEN", "0123456789"))
	return g.connect(ctx, trial{Service: s, path: path})
}

// GitHub sets up the API and the git host with one token. repository, if given, is tested too.
func (g Guide) GitHub(ctx context.Context, apiURL, gitURL, repository string) error {
	const variable = "GITHUB_TOKEN"
	g.Say("Make a token at https://github.com/settings/personal-access-tokens, for only the repositories that the agent needs.")
	git := trial{Service: config.Service{Name: "git", URL: gitURL, KeyEnv: variable, User: "x-access-token", About: "git clone http://git.mull/OWNER/REPO.git"}}
	if repository != "" {
		git.path = "/" + strings.TrimSuffix(strings.Trim(repository, "/"), ".git") + ".git/info/refs?service=" + fetchProgram
	}
	api := config.Service{Name: "github", URL: apiURL, KeyEnv: variable, Reads: []string{"/graphql", "/markdown"}}
	return g.connect(ctx, trial{Service: api, path: "/user"}, git)
}

// trial is a service and the path that tests it. With no path, any answer but a refusal of the key will do.
type trial struct {
	config.Service
	path string
	// saved is set if config.toml has the service already.
	saved bool
}

// connect tests services that share one key, and saves them.
func (g Guide) connect(ctx context.Context, trials ...trial) error {
	if err := g.check(trials); err != nil {
		return err
	}
	variable := trials[0].KeyEnv
	key, err := g.key(ctx, variable)
	if err != nil {
		return err
	}
	for _, t := range trials {
		if err := g.test(ctx, t, key); err != nil {
			return fmt.Errorf("%w; nothing was saved", err)
		}
	}
	// Even a key from the environment is saved, since the daemon may have another.
	if err := config.SetSecret(g.Home, variable, key); err != nil {
		return err
	}
	for _, t := range trials {
		if t.saved {
			continue
		}
		if err := config.SetValue(g.Home, "[[service]]", t.Service); err != nil {
			return err
		}
		g.Say("The agent now reaches %s at http://%s.mull/. Its writes will wait for your approval.", t.URL, t.Name)
	}
	return nil
}

// check refuses a service that the config would not take. One that it has already is tested as it stands there.
func (g Guide) check(trials []trial) error {
	cfg, err := config.Load(g.Home)
	if err != nil {
		return err
	}
	for i := range trials {
		t := &trials[i]
		if t.Service, err = config.Check(t.Service); err != nil {
			return err
		}
		at := slices.IndexFunc(cfg.Services, func(old config.Service) bool { return old.Name == t.Name })
		if at < 0 {
			continue
		}
		if old := cfg.Services[at]; old.URL != t.URL || old.KeyEnv != t.KeyEnv {
			return fmt.Errorf("config.toml has another service named %s; choose a new name, or edit that one", t.Name)
		}
		t.Service, t.saved = cfg.Services[at], true
	}
	return nil
}

// key finds the key in a variable, or asks for it.
func (g Guide) key(ctx context.Context, variable string) (string, error) {
	secrets, err := config.LoadSecrets(g.Home, g.Getenv)
	if err != nil {
		return "", err
	}
	if key := secrets.Get(variable); key != "" {
		g.Say("Using the key in %s.", variable)
		return key, nil
	}
	key, err := g.Secret(ctx, "The key, which is kept in secrets.env as "+variable)
	if err == nil && key == "" {
		err = errors.New("no key was given, so nothing was saved; for a service that needs none, add a [[service]] to config.toml by hand")
	}
	return key, err
}

func (g Guide) test(ctx context.Context, t trial, key string) error {
	target := "/" + strings.TrimPrefix(t.path, "/")
	status, content, err := Try(ctx, t.Service, key, target)
	answer := fmt.Sprintf("GET %s%s gave %d %s", t.URL, target, status, http.StatusText(status))
	switch {
	case err != nil:
		return fmt.Errorf("cannot reach %s: %w", t.URL, err)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%s (%s): check the key in %s, and how the API wants it sent (--header, --user)", answer, text.Line(content, 200), t.KeyEnv)
	case status < 300:
		g.Say("%s.", answer)
	case target != "/" || status >= 500:
		return fmt.Errorf("%s (%s): check the address and the path", answer, text.Line(content, 200))
	default:
		g.Say("%s, so the server is there, but the key is untested.", answer)
	}
	return nil
}
