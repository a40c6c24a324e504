package thinkers

import (
	"crypto/sha256"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/matter"
	"github.com/mull-agent/mull/internal/text"
)

// Definition is a thinker as its file describes it.
type Definition struct {
	Name, Description string
	// A thinker has a Prompt or a Script.
	Prompt, Script string
	// Builtin marks a thinker that the kernel's own code drives.
	Builtin bool

	// On, Match and Every say what wakes it.
	On    []string
	Match *regexp.Regexp
	Every time.Duration
	// Wake is whether its observations end the mind's rest.
	Wake bool
	// Task, if not 0, is the task whose work it does. It runs only while that task is open.
	Task int64

	// Role picks its model, and is its name unless the file says otherwise.
	Role    string
	Timeout time.Duration
	PerHour int
	// DailyUSD is 0 if only the budget bounds its spend.
	DailyUSD float64

	// Source is the file as it was read.
	Source []byte

	version string
	matter  matter.Matter
}

// wakingTypes are the types of event that can wake a thinker.
func wakingTypes() []string {
	return []string{
		event.Message, event.Say, event.Pass, event.Notice, event.Thought,
		event.Command, event.Output, event.Observation, event.Error,
	}
}

// News is the origin of what the kernel says about the mind's files.
const News = "files"

func (d Definition) wakesOn(e event.Event) bool {
	if e.Type == event.Observation && e.Origin == News {
		return false // the news of a thinker's file quotes its pattern, and so would always match
	}
	if e.Branch != event.Mind || e.Origin == Origin(d.Name) || !slices.Contains(d.On, e.Type) {
		return false
	}
	return d.Match == nil || d.Match.MatchString(e.Text)
}

// Trigger says in words what wakes the thinker.
func (d Definition) Trigger() string {
	if d.Builtin {
		return "built in"
	}
	var parts []string
	if len(d.On) == len(wakingTypes()) {
		parts = append(parts, "on any event")
	} else if len(d.On) > 0 {
		parts = append(parts, "on "+strings.Join(d.On, ", "))
	}
	if d.Match != nil {
		parts[0] += " matching " + d.Match.String()
	}
	if d.Every > 0 {
		parts = append(parts, "every "+strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Every.String()))
	}
	return strings.Join(parts, "; ")
}

// The limits of a thinker whose file sets none, and the highest per_hour that one may set.
const (
	defaultTimeout       = 2 * time.Minute
	defaultPromptPerHour = 60
	defaultScriptPerHour = 600
	maxPerHour           = 3600
)

// parse reads one file of the mind. Any but a thinker's prompt.md or run is plain instructions.
func parse(file string, data []byte) (Definition, error) {
	const versionLength = 12
	name := path.Base(path.Dir(file))
	d := Definition{Name: name, Role: name, Timeout: defaultTimeout, PerHour: defaultPromptPerHour, Source: data}
	d.version = fmt.Sprintf("%x", sha256.Sum256(data))[:versionLength]
	content := text.Decode(data)
	if strings.ContainsRune(content, 0) {
		return d, fmt.Errorf("%s:1: it is not text", file)
	}
	var err error
	switch path.Base(file) {
	case scriptFile:
		err = d.readScript(file, content)
	case promptFile:
		d.matter, err = matter.Parse(file, content)
		d.Prompt = strings.TrimSpace(d.matter.Body)
		d.Builtin = isBuiltin(file)
	default:
		d.Prompt = strings.TrimSpace(content)
		d.Builtin = true
	}
	switch {
	case err != nil:
	case d.Prompt+d.Script == "":
		err = fmt.Errorf("%s:1: it has no text", file)
	case d.Builtin:
		err = d.readBuiltin()
	default:
		err = d.readMatter()
	}
	return d, err
}

// readScript finds a script's front matter, and checks its syntax if it is bash.
func (d *Definition) readScript(file, script string) (err error) {
	d.Script = script
	d.PerHour = defaultScriptPerHour
	if d.matter, err = matter.Parse(file, uncomment(script)); err != nil {
		return err
	}
	if interpreter(script) == "" {
		_, err = syntax.NewParser().Parse(strings.NewReader(script), file)
	}
	return err
}

// runnerKeys say when a thinker runs, and within what limits.
func runnerKeys() []string {
	return []string{"on", "match", "every", "wake", "task", "timeout", "per_hour", "daily_usd"}
}

// readBuiltin refuses the keys that would have no effect. Any unknown one may be a Setting.
func (d *Definition) readBuiltin() error {
	m := d.matter
	for _, key := range m.Keys() {
		if slices.Contains(runnerKeys(), key) {
			return m.Errorf(key, "%s does not apply to a built-in thinker, which the kernel runs; remove it", key)
		}
	}
	if err := d.readCommonKeys(); err != nil {
		return err
	}
	if d.Name == event.Mind && d.Role != event.Mind {
		return m.Errorf("role",
			"the mind always has the role mind, whose models the owner picks in config.toml; remove role")
	}
	return nil
}

// readCommonKeys reads the keys that every thinker can have.
func (d *Definition) readCommonKeys() error {
	if err := d.matter.Get("description", &d.Description); err != nil {
		return err
	}
	return d.matter.Get("role", &d.Role)
}

func (d *Definition) readMatter() error {
	m := d.matter
	known := append([]string{"name", "description", "role"}, runnerKeys()...)
	for _, key := range m.Keys() {
		if !slices.Contains(known, key) {
			return m.Errorf(key, "unknown key %q; use any of %s", key, strings.Join(known[1:], ", "))
		}
	}
	if err := d.readCommonKeys(); err != nil {
		return err
	}
	var pattern string
	fields := map[string]any{
		"on": &d.On, "match": &pattern, "every": &d.Every, "wake": &d.Wake, "task": &d.Task,
		"timeout": &d.Timeout, "per_hour": &d.PerHour, "daily_usd": &d.DailyUSD,
	}
	for _, key := range runnerKeys() {
		if err := readKey(m, key, fields[key]); err != nil {
			return err
		}
	}
	if pattern != "" {
		var err error
		if d.Match, err = regexp.Compile(pattern); err != nil {
			return m.Errorf("match", "match: %v", err)
		}
		if len(d.On) == 0 {
			d.On = wakingTypes()
		}
	}
	return d.check()
}

func readKey(m matter.Matter, key string, to any) error {
	if length, ok := to.(*time.Duration); ok {
		return readDuration(m, key, length)
	}
	return m.Get(key, to)
}

func readDuration(m matter.Matter, key string, to *time.Duration) error {
	var word string
	if err := m.Get(key, &word); err != nil || word == "" {
		return err
	}
	length, err := config.ParseDuration(word)
	if err != nil {
		return m.Errorf(key, "%s: %v", key, err)
	}
	if length < time.Second {
		return m.Errorf(key, "%s must be at least 1s", key)
	}
	*to = length
	return nil
}

func (d Definition) check() error {
	for _, kind := range d.On {
		if !slices.Contains(wakingTypes(), kind) {
			return d.matter.Errorf("on", "%q is not a type of event; use any of %s",
				kind, strings.Join(wakingTypes(), ", "))
		}
	}
	switch {
	case len(d.On) == 0 && d.Every == 0:
		return d.matter.Errorf("on",
			"nothing wakes it; give it front matter with on, match or every (`mull skill show write-a-thinker`)")
	case d.PerHour < 1 || d.PerHour > maxPerHour:
		return d.matter.Errorf("per_hour", "per_hour must be from 1 to %d", maxPerHour)
	case d.DailyUSD < 0 || math.IsNaN(d.DailyUSD):
		return d.matter.Errorf("daily_usd", "daily_usd must not be negative")
	}
	return nil
}

// uncomment returns the front matter in a script's opening comments, with each line kept at its number.
func uncomment(script string) string {
	var lines []string
	inside := false
	for line := range strings.Lines(script) {
		comment, ok := strings.CutPrefix(line, "#")
		if !ok && strings.TrimSpace(line) != "" {
			break
		}
		inside = inside || strings.TrimSpace(comment) == "---"
		if !inside {
			comment = "\n"
		}
		lines = append(lines, strings.TrimPrefix(comment, " "))
	}
	return strings.Join(lines, "")
}

// interpreter is the command in a script's #! line, or "" if bash runs it.
func interpreter(script string) string {
	first, _, _ := strings.Cut(script, "\n")
	command, ok := strings.CutPrefix(first, "#!")
	words := strings.Fields(command)
	if !ok || len(words) == 0 || slices.Contains([]string{"bash", "sh"}, path.Base(words[len(words)-1])) {
		return ""
	}
	return strings.TrimSpace(command)
}
