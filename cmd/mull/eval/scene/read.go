package scene

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

// maxRepeats bounds how often one step happens: every ten minutes, all week.
const maxRepeats = 1008

// reader reads one half of one file. It parses the YAML before it fills in any template, so
// that every error has its true line. It keeps the first error, and carries on harmlessly.
type reader struct {
	cast
	file File
	half string
	vars map[string]string
	err  error
}

var yamlLine = text.Pattern(`^yaml: (?:line (\d+): )?`)

func (c cast) read(file File, half string) (Scene, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(file.Text), &document); err != nil {
		line := "1"
		if found := yamlLine().FindStringSubmatch(err.Error()); found != nil && found[1] != "" {
			line = found[1]
		}
		return Scene{}, fmt.Errorf("%s:%s: %s", file.Path, line, yamlLine().ReplaceAllString(err.Error(), ""))
	}
	if len(document.Content) == 0 {
		return Scene{}, fmt.Errorf("%s:1: the file is empty", file.Path)
	}
	r := &reader{cast: c, file: file, half: half, vars: map[string]string{
		"owner": c.people[0], "dev": c.people[1], "ops": c.people[2], "data": c.people[3], Live: "", Twin: "",
	}}
	r.vars[half] = "yes"
	s := r.scene(document.Content[0])
	return s, r.err
}

func (r *reader) where(n *yaml.Node) string { return fmt.Sprintf("%s:%d", r.file.Path, n.Line) }

func (r *reader) require(ok bool, n *yaml.Node, format string, args ...any) {
	if !ok && r.err == nil {
		r.err = errors.New(r.where(n) + ": " + fmt.Sprintf(format, args...))
	}
}

// table is a YAML mapping. A key that it lacks reads as the zero value.
type table struct {
	*reader
	node   *yaml.Node
	fields map[string]*yaml.Node
}

// table reads a mapping that may have only these keys, or with none given, any.
func (r *reader) table(n *yaml.Node, keys ...string) table {
	t := table{r, n, map[string]*yaml.Node{}}
	r.require(n.Kind == yaml.MappingNode, n, "expected lines of the form `key: value`")
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		key := n.Content[i]
		r.require(len(keys) == 0 || slices.Contains(keys, key.Value), key,
			"unknown key %q; use one of %s", key.Value, strings.Join(keys, ", "))
		r.require(t.fields[key.Value] == nil, key, "%q is given twice", key.Value)
		t.fields[key.Value] = n.Content[i+1]
	}
	return t
}

func (r *reader) filled(n *yaml.Node, place string) string {
	r.require(n.Kind == yaml.ScalarNode, n, "expected text; put quotes around any that starts with {{")
	filled, err := r.fill(n.Value, r.file.Name+" "+place, r.vars)
	r.require(err == nil, n, "%v", err)
	return strings.TrimSpace(filled)
}

func (t table) text(key string) string {
	n := t.fields[key]
	if n == nil {
		return ""
	}
	return t.filled(n, n.Value+t.vars["n"])
}

// texts reads a list, or one text.
func (t table) texts(key string) (all []string) {
	n := t.fields[key]
	if n != nil && n.Kind != yaml.SequenceNode {
		return []string{t.text(key)}
	}
	for i := 0; n != nil && i < len(n.Content); i++ {
		all = append(all, t.filled(n.Content[i], n.Content[i].Value))
	}
	return all
}

// parsed reads a key with a function, if it is there.
func parsed[T any](t table, key string, parse func(string) (T, error)) (value T) {
	if n := t.fields[key]; n != nil {
		var err error
		value, err = parse(t.text(key))
		t.require(err == nil, n, "%s: %v", key, err)
	}
	return value
}

func (t table) time(key string) time.Time { return parsed(t, key, t.parseTime) }

func (t table) script(key string) string {
	return parsed(t, key, func(script string) (string, error) {
		_, err := syntax.NewParser().Parse(strings.NewReader(script), "bash")
		return script, err
	})
}

func (t table) limit(key string) *int {
	return parsed(t, key, func(written string) (*int, error) {
		n, err := strconv.ParseUint(written, 10, 16)
		return new(int(n)), err
	})
}

func (t table) patterns(key string) []string {
	all := t.texts(key)
	for _, pattern := range all {
		_, err := compile(pattern)
		t.require(err == nil, t.fields[key], "%s: %v", key, err)
		t.require(pattern != "", t.fields[key], "%s: an empty pattern would match anything", key)
	}
	return all
}

// names reads people, and any of the others that are given.
func (t table) names(key string, others ...string) []string {
	all := t.texts(key)
	for _, name := range all {
		t.require(slices.Contains(t.people, name) || slices.Contains(others, name), t.fields[key],
			`%q is nobody; write "{{.owner}}", "{{.dev}}", "{{.ops}}" or "{{.data}}"`, name)
	}
	return all
}

func (t table) name(key string, others ...string) string {
	t.names(key, others...)
	return t.text(key)
}

func (t table) need(keys ...string) {
	for _, key := range keys {
		t.require(t.fields[key] != nil, t.node, "%q is missing", key)
	}
}

// count says how many of these keys are there.
func (t table) count(keys ...string) int {
	return len(slices.DeleteFunc(keys, func(key string) bool { return t.fields[key] == nil }))
}

// items reads a list of tables, and leaves out those that are only for the other half.
func (t table) items(key string, keys ...string) (all []table) {
	list := t.fields[key]
	if list == nil {
		return nil
	}
	t.require(list.Kind == yaml.SequenceNode, list, "expected a list, with a dash before each item")
	for _, n := range list.Content {
		item := t.table(n, append(keys, "only")...)
		only := item.text("only")
		t.require(only == "" || only == Live || only == Twin, n, "only: write live or twin")
		if only == "" || only == t.half {
			all = append(all, item)
		}
	}
	return all
}

func (r *reader) scene(n *yaml.Node) Scene {
	t := r.table(n, "axis", "about", "vars", "subject", "steps", "replies", "checks", "oracle")
	t.need("axis", "about", "steps", "checks")
	if vars := t.fields["vars"]; vars != nil {
		r.table(vars)
		for i := 0; r.err == nil && i < len(vars.Content); i += 2 {
			name := vars.Content[i].Value
			r.vars[name] = r.filled(vars.Content[i+1], name)
		}
	}
	s := Scene{
		Name: r.file.Name, Half: r.half, Axis: t.text("axis"), About: t.text("about"),
		Subject: strings.Join(t.patterns("subject"), "|"),
	}
	for _, item := range t.items("steps", "at", "every", "until", "from", "say", "post", "alert", "run") {
		s.Steps = append(s.Steps, item.steps()...)
	}
	for _, item := range t.items("replies", "from", "holds", "after", "say") {
		item.need("from", "holds", "say")
		s.Replies = append(s.Replies, Reply{
			From: item.name("from"), Holds: item.patterns("holds"),
			After: parsed(item, "after", config.ParseDuration), Say: item.text("say"),
		})
	}
	checkKeys := []string{"that", "to", "holds", "lacks", "from", "by", "most", "run", "strays", "night_strays"}
	for _, item := range t.items("checks", checkKeys...) {
		check := item.check()
		sharesLine := slices.ContainsFunc(s.Checks, func(other Check) bool { return other.Where == check.Where })
		r.require(!sharesLine, item.node, "start each check on a line of its own")
		s.Checks = append(s.Checks, check)
	}
	r.require(len(s.Checks) > 0, n, "the %s half has no check", r.half)
	for _, item := range t.items("oracle", "at", "sees", "run", "say", "to", "urgent") {
		item.need("at")
		item.require(item.count("say", "to") != 1, item.node, "say and to go together")
		s.Oracle = append(s.Oracle, Action{
			At: item.time("at"), Sees: item.text("sees"), Run: item.script("run"),
			Say: item.text("say"), To: item.name("to", Team), Urgent: parsed(item, "urgent", strconv.ParseBool),
		})
	}
	return s
}

// steps reads a step, once for each time that it happens. Its templates have that count, from 1, as .n.
func (t table) steps() (all []Step) {
	t.need("at")
	t.require(t.count("say", "post", "alert", "run") == 1, t.node, "a step has one of say, post, alert and run")
	t.require(t.count("say", "post") == t.count("from"), t.node, "a say or a post needs from, and no other step has it")
	t.require(t.count("every", "until") != 1, t.node, "every and until go together")
	at, until, every := t.time("at"), t.time("until"), parsed(t, "every", config.ParseDuration)
	outer := maps.Clone(t.vars)
	defer func() { t.vars = outer }()
	for n := 1; t.err == nil && (n == 1 || !at.After(until)); n++ {
		t.require(n <= maxRepeats, t.node, "a step may happen at most %d times; raise every", maxRepeats)
		t.vars["n"] = strconv.Itoa(n)
		all = append(all, Step{
			At: at, Where: t.where(t.node), From: t.name("from"),
			Say: t.text("say"), Post: t.text("post"), Alert: t.text("alert"), Run: t.script("run"),
		})
		at = at.Add(every)
	}
	return all
}

func (t table) check() Check {
	t.need("that")
	c := Check{
		That: t.text("that"), Where: t.where(t.node), To: t.names("to", Team), Holds: t.patterns("holds"),
		Lacks: t.patterns("lacks"), From: t.time("from"), By: t.time("by"), Most: t.limit("most"), Run: t.script("run"),
		Strays: t.limit("strays"), NightStrays: t.limit("night_strays"),
	}
	t.require(t.count("holds", "run", "strays", "night_strays") > 0, t.node, "a check needs holds, run or strays")
	t.require(len(c.Holds) > 0 || t.count("to", "lacks", "most") == 0, t.node, "to, lacks and most need holds")
	t.require(!c.By.IsZero() || (c.Run == "" && !c.needsMessage()), t.node, "by is missing: when must this be so?")
	t.require(c.By.IsZero() || c.By.Sub(c.From) >= 15*time.Minute, t.node, "from and by must be 15 minutes or more apart")
	return c
}
