package services

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/login/signin"
	"github.com/mull-agent/mull/internal/text"
)

// ConnectCommands returns the children of `mull connect` that set up services.
func ConnectCommands(c *cli.Call) []*cobra.Command {
	return []*cobra.Command{serviceCommand(c), gitHubCommand(c), searchCommand(c)}
}

// serviceOptions are the flags of `mull connect service`.
type serviceOptions struct {
	config.Service
	// path is read as a test.
	path  string
	noKey bool
	oauth signin.Options
}

func serviceCommand(c *cli.Call) *cobra.Command {
	var s serviceOptions
	cmd := wizard.Command(c, "service", "Give the agent an API, without its key", cobra.NoArgs,
		func(ctx context.Context, w wizard.Wizard, _ []string) error { return guide{w}.service(ctx, s) })
	flags := cmd.Flags()
	flags.StringVar(&s.Name, "name", "", "the NAME in http://NAME.mull/")
	flags.StringVar(&s.URL, "url", "", "the API's address")
	flags.StringVar(&s.KeyEnv, "key-env", "", "the variable that holds the key (default NAME_TOKEN)")
	flags.BoolVar(&s.noKey, "no-key", false, "the service needs no key")
	flags.StringVar(&s.Header, "header", "", "send the key as this header, not as a bearer token")
	flags.StringVar(&s.User, "user", "", "send the key as this user's password")
	flags.StringArrayVar(&s.Reads, "reads", nil, "a path to which a POST only reads; may be repeated")
	flags.StringArrayVar(&s.Approvers, "approver", nil, "someone else who may approve its writes; may be repeated")
	flags.StringVar(&s.About, "about", "", "what it is for, for the agent to read")
	flags.StringVar(&s.path, "test", "", "a path to read as a test")
	s.oauth.AddFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("key-env", "no-key", "client-id")
	return cmd
}

func gitHubCommand(c *cli.Call) *cobra.Command {
	var apiURL, gitURL, repository string
	cmd := wizard.Command(c, "github", "Give the agent GitHub's API and git host, without your token", cobra.NoArgs,
		func(ctx context.Context, w wizard.Wizard, _ []string) error {
			return guide{w}.gitHub(ctx, apiURL, gitURL, repository)
		})
	cmd.Flags().StringVar(&apiURL, "api-url", "https://api.github.com", "the API's address")
	cmd.Flags().StringVar(&gitURL, "git-url", "https://github.com", "the git host's address")
	cmd.Flags().StringVar(&repository, "repo", "", "an OWNER/REPO on which to test git")
	cmd.MarkFlagsRequiredTogether("api-url", "git-url") // or a company's token would go to github.com
	return cmd
}

// guide sets services up with the owner. It saves nothing until each has passed its test.
type guide struct{ w wizard.Wizard }

// service asks for whatever the flags lack, tests the service, and saves it.
func (g guide) service(ctx context.Context, o serviceOptions) (err error) {
	s, path := o.Service, o.path
	if s.Name == "" {
		if s.Name, err = g.w.Ask(ctx, "A short name, for http://NAME.mull/", "", nil); err != nil {
			return err
		}
	}
	if s.URL == "" {
		s.URL, err = g.w.Ask(ctx, "The API's address, such as https://api.example.com/v1", "", nil)
		if err != nil {
			return err
		}
		if path == "" {
			if path, err = g.w.Ask(ctx, "A path to read as a test", "/", nil); err != nil {
				return err
			}
		}
	}
	// Checked first, or a wrong name would show as a wrong variable.
	if _, err := config.Check(config.Service{Name: s.Name, URL: s.URL}); err != nil {
		return err
	}
	for _, known := range knownReads(s.URL) {
		if !slices.Contains(s.Reads, known) {
			s.Reads = append(s.Reads, known)
			g.w.Say("A POST to %s only reads there, so it will not wait for you.", known)
		}
	}
	if o.oauth.Given() {
		s.OAuth = true
		return g.logIn(ctx, trial{Service: s, path: path}, o.oauth)
	}
	mayLackKey := s.KeyEnv+s.Header+s.User == ""
	if s.KeyEnv == "" && !o.noKey {
		variable := strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_")) + "_TOKEN"
		s.KeyEnv = strings.TrimLeft(variable, "0123456789") // a variable's name cannot start with a digit
	}
	return g.connect(ctx, trial{Service: s, path: path, mayLackKey: mayLackKey})
}

// logIn is connect for a service that takes OAuth.
func (g guide) logIn(ctx context.Context, t trial, o signin.Options) error {
	trials := []trial{t}
	if err := g.check(trials); err != nil {
		return err
	}
	l, err := signin.Run(ctx, g.w, o)
	if err != nil {
		return err
	}
	if err := g.test(ctx, trials[0], l.Access); err != nil {
		return fmt.Errorf("%w; nothing was saved", err)
	}
	if err := login.Open(home.Home(g.w.Home)).Save(ctx, login.OfService(t.Name), l); err != nil {
		return err
	}
	return g.save("", "", trials)
}

// gitHub sets up the API and the git host with one token. repository, if given, is tested too.
func (g guide) gitHub(ctx context.Context, apiURL, gitURL, repository string) error {
	const variable = "GITHUB_TOKEN"
	g.w.Say("Make a token at https://github.com/settings/personal-access-tokens, " +
		"for only the repositories that the agent needs.")
	git := trial{Service: config.Service{
		Name: gitHubGit, URL: gitURL, KeyEnv: variable, User: "x-access-token",
		About: "git and gh work as usual, with no key",
	}}
	if repository != "" {
		name := strings.TrimSuffix(strings.Trim(repository, "/"), ".git")
		git.path = "/" + name + ".git/info/refs?service=" + fetchProgram
	}
	api := config.Service{Name: gitHubAPI, URL: apiURL, KeyEnv: variable, Reads: []string{"/graphql", "/markdown"}}
	return g.connect(ctx, trial{Service: api, path: "/user"}, git)
}

// trial is a service and the path that tests it. With no path, any answer but a refusal of the key will do.
type trial struct {
	config.Service
	path string
	// saved is set if config.toml has the service already.
	saved bool
	// mayLackKey is set if nothing that the owner gave says that there is a key.
	mayLackKey bool
}

// connect tests services that share one key, and saves them.
func (g guide) connect(ctx context.Context, trials ...trial) error {
	if err := g.check(trials); err != nil {
		return err
	}
	variable := trials[0].KeyEnv
	key, err := g.key(ctx, variable)
	if errors.Is(err, errNoKey) && trials[0].mayLackKey && !trials[0].saved {
		g.w.Say("Trying it with no key.")
		variable, trials[0].KeyEnv, err = "", "", nil
	}
	if err != nil {
		return err
	}
	for _, t := range trials {
		if err := g.test(ctx, t, key); err != nil {
			return fmt.Errorf("%w; nothing was saved", err)
		}
	}
	return g.save(variable, key, trials)
}

func (g guide) save(variable, key string, trials []trial) error {
	added := slices.DeleteFunc(trials, func(t trial) bool { return t.saved })
	var tables []any
	for _, t := range added {
		tables = append(tables, t.Service)
	}
	// Even a key from the environment is saved, since the daemon may run in another environment.
	secrets := map[string]string{}
	if variable != "" {
		secrets[variable] = key
	}
	if err := g.w.Save(secrets, "[[service]]", tables...); err != nil {
		return err
	}
	for _, t := range added {
		g.w.Say("The agent now reaches %s at http://%s.mull/. Its writes will wait for your approval.", t.URL, t.Name)
	}
	return nil
}

// check refuses a service that the config would not take. One that it has already is tested as it stands there.
func (g guide) check(trials []trial) (err error) {
	cfg := g.w.Config
	for i := range trials {
		t := &trials[i]
		if t.Service, err = config.Check(t.Service); err != nil {
			return err
		}
		at := slices.IndexFunc(cfg.Services, func(old config.Service) bool { return old.Name == t.Name })
		if at < 0 {
			continue
		}
		if old := cfg.Services[at]; old.URL != t.URL || old.KeyEnv != t.KeyEnv || old.OAuth != t.OAuth {
			return fmt.Errorf("config.toml has another service named %s; choose a new name, or edit that one", t.Name)
		}
		t.Service = cfg.Services[at]
		t.saved = true
	}
	return nil
}

var errNoKey = errors.New("no key was given, so nothing was saved")

// key finds the key in a variable, or asks for it. No variable means no key.
func (g guide) key(ctx context.Context, variable string) (string, error) {
	if variable == "" {
		return "", nil
	}
	key, err := g.w.Saved(variable)
	if err != nil {
		return "", err
	}
	if key != "" {
		g.w.Say("Using the key in %s.", variable)
		return key, nil
	}
	key, err = g.w.Secret(ctx, "The key, which is kept in secrets.env as "+variable)
	if err == nil && key == "" {
		err = fmt.Errorf("%w; paste it, or set %s", errNoKey, variable)
	}
	return key, err
}

func (g guide) test(ctx context.Context, t trial, key string) error {
	target := "/" + strings.TrimPrefix(t.path, "/")
	status, content, err := Try(ctx, t.Service, key, target)
	answer := fmt.Sprintf("GET %s%s gave %d %s", t.URL, target, status, http.StatusText(status))
	switch {
	case err != nil:
		return fmt.Errorf("cannot reach %s: %w", t.URL, err)
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && t.KeyEnv == "":
		return fmt.Errorf("%s (%s): it needs a key, or a login with more scopes", answer, text.Line(content, 200))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%s (%s): check the key in %s, and how the API wants it sent (--header, --user)",
			answer, text.Line(content, 200), t.KeyEnv)
	case status < http.StatusMultipleChoices:
		g.w.Say("%s.", answer)
	case target != "/" || status >= http.StatusInternalServerError:
		return fmt.Errorf("%s (%s): check the address and the path", answer, text.Line(content, 200))
	default:
		g.w.Say("%s, so the server is there, but the key is untested.", answer)
	}
	return nil
}
