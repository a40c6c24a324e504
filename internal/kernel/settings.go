package kernel

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/model"
)

// Settings are the owner's config.toml and secrets.env, as they were last accepted.
// They are safe for concurrent use.
type Settings struct {
	source  SettingsSource
	logins  *login.Store
	current atomic.Pointer[snapshot]
	// parent is set if these settings are a copy of another home's.
	parent *Settings
}

// SettingsSource says where settings come from, and how their models are reached.
type SettingsSource struct {
	Home   home.Home
	Getenv func(string) string
	Dial   model.Dial
	Clock  clock.Clock
}

// snapshot is one reading of the files. It is replaced whole, and never changed.
type snapshot struct {
	config  *config.Config
	secrets config.Secrets
	models  *model.Router
	hidden  config.Scrubber
	digest  string // of the files
}

// SettingsFiles names the files of a home that hold its settings.
func SettingsFiles() []string { return []string{"config.toml", "secrets.env"} }

// LoadSettings reads a home's settings.
func LoadSettings(source SettingsSource) (*Settings, error) {
	s := &Settings{source: source, logins: login.Open(source.Home)}
	first, err := s.read(nil)
	if err != nil {
		return nil, err
	}
	s.current.Store(first)
	return s, nil
}

// CopySettings returns settings for another home, with cfg as their config and the same secrets.
// The copy has a router of its own, since a model's errors may quote a prompt.
func (s *Settings) CopySettings(cfg *config.Config) *Settings {
	child := &Settings{source: s.source, logins: s.logins, parent: s}
	child.Follow(cfg)
	return child
}

// Follow gives a copy a new config, and the secrets that its original has now.
func (s *Settings) Follow(cfg *config.Config) {
	next := *s.parent.current.Load()
	next.config = cfg
	next.models = s.router(&next)
	s.current.Store(&next)
}

// Reload reads the files again if they have changed, and reports whether it put them
// in force. Files that are wrong, or that accept refuses, leave the old settings in
// force. Calls must not overlap.
func (s *Settings) Reload(accept func(*config.Config, *model.Router) error) (changed bool, err error) {
	old := s.current.Load()
	if s.digest() == old.digest {
		return false, nil
	}
	next, err := s.read(old.hidden)
	if err == nil {
		err = accept(next.config, next.models)
	}
	if err != nil {
		kept := *old
		kept.hidden = next.hidden // a new key is a secret even while the config is wrong
		s.current.Store(&kept)
		return false, err
	}
	s.current.Store(next)
	return true, nil
}

// read adds to the secrets that were hidden before, since a key that was replaced may
// still be valid. Even with an error, its result hides those that it could read.
func (s *Settings) read(hidden config.Scrubber) (next *snapshot, err error) {
	next = &snapshot{digest: s.digest(), hidden: hidden}
	if next.secrets, err = config.LoadSecrets(string(s.source.Home), s.source.Getenv); err != nil {
		return next, err
	}
	next.hidden = next.hidden.With(next.secrets.Values()...)
	for _, name := range SettingsFiles() {
		if err := s.source.Home.OutOfReach(name); err != nil {
			return next, err
		}
	}
	if next.config, err = config.Load(string(s.source.Home)); err != nil {
		return next, err
	}
	for _, name := range SecretNames(next.config) {
		next.hidden = next.hidden.With(next.secrets.Get(name)) // it may come from the environment
	}
	next.models = s.router(next)
	return next, nil
}

func (s *Settings) router(of *snapshot) *model.Router {
	return model.NewRouter(of.config.Models, of.secrets.Get, s.source.Dial, s.source.Clock)
}

func (s *Settings) digest() string {
	hash := sha256.New()
	for _, name := range SettingsFiles() {
		data, _ := os.ReadFile(s.source.Home.Path(name)) // loading the file says why it cannot be read
		hash.Write(append(data, 0))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// SecretNames lists the variables that a config takes keys from, those of presets included.
func SecretNames(cfg *config.Config) []string {
	names := cfg.SecretNames()
	for _, m := range cfg.Models {
		names = append(names, model.Resolve(m).KeyEnv)
	}
	return names
}

// Config is the config in force. Each reload makes a new one.
func (s *Settings) Config() *config.Config { return s.current.Load().config }

// Zone is the agent's time zone.
func (s *Settings) Zone() *time.Location { return s.Config().Location }

// Models is the router for the config in force. Each reload makes a new one.
func (s *Settings) Models() *model.Router { return s.current.Load().models }

// Secret returns a key by the name of its variable, or "".
func (s *Settings) Secret(name string) string { return s.current.Load().secrets.Get(name) }

// Logins are the owner's OAuth logins.
func (s *Settings) Logins() *login.Store { return s.logins }

// Getenv reads the environment that mull was started in.
func (s *Settings) Getenv(name string) string { return s.source.Getenv(name) }

// Hidden returns every secret that has been seen since mull started.
func (s *Settings) Hidden() config.Scrubber {
	if s.parent != nil {
		return s.parent.Hidden()
	}
	keys, tokens := s.current.Load().hidden, s.logins.Hidden()
	if len(tokens) == 0 {
		return keys
	}
	return slices.Concat(keys, tokens).With() // which puts them in order
}

// Scrub removes every known secret from text.
func (s *Settings) Scrub(text string) string { return s.Hidden().Scrub(text) }
