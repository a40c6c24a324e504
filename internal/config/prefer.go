package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// PreferModel edits config.toml so that a model, by its index, is the first with the role "mind".
// The mind's other models become its fallbacks. Nothing is written unless accept takes the result.
func PreferModel(home string, index int, accept func(*Config) error) error {
	path := filepath.Join(home, configFile)
	source, err := readConfig(path)
	if err != nil {
		return err
	}
	before, err := Parse(path, []byte(source))
	if err != nil {
		return err
	}
	doc, err := readDocument(path, source)
	if err != nil {
		return err
	}
	lines := strings.Split(strings.TrimRight(source, "\n")+"\n", "\n")
	tables := doc.modelTables(lines)
	if index >= len(tables) {
		return fmt.Errorf("%s has no [[model]] table for that model; edit it by hand", path)
	}
	if !before.Models[index].IsMind() {
		at := doc.lines[join(item("model", index), "roles")] - 1
		lines[at] = strings.Replace(lines[at], "[", `["mind", `, 1)
	}
	if first := slices.IndexFunc(before.Models, Model.IsMind); first < index {
		from, to := tables[index], tables[first].start
		rest := lines[from.end:]
		if strings.TrimSpace(lines[from.start-1]) == "" && rest[0] == "" { // its blank line moves with it
			rest = rest[1:]
		}
		lines = slices.Concat(lines[:to], lines[from.start:from.end], []string{""}, lines[to:from.start], rest)
	}
	edited := strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n"
	after, err := Parse(path, []byte(edited))
	if err != nil {
		return err
	}
	if err := accept(after); err != nil {
		return err
	}
	return write(path, edited)
}

// IsMind reports whether the model has the role "mind".
func (m Model) IsMind() bool { return slices.Contains(m.Roles, "mind") }

// lineRange is the lines from start up to end, counted from 0.
type lineRange struct{ start, end int }

// modelTables finds each [[model]], with its subtables and the comment just above it.
func (d *document) modelTables(lines []string) (tables []lineRange) {
	isComment := func(i int) bool { return strings.HasPrefix(strings.TrimSpace(lines[i]), "#") }
	for i, h := range d.headers {
		if h.name != "model" {
			continue
		}
		r := lineRange{h.line - 1, len(lines)}
		isOutside := func(later header) bool { return !strings.HasPrefix(later.name, "model.") }
		if next := slices.IndexFunc(d.headers[i+1:], isOutside); next >= 0 {
			r.end = d.headers[i+1+next].line - 1
		}
		for r.start > 0 && isComment(r.start-1) {
			r.start--
		}
		for isComment(r.end-1) || strings.TrimSpace(lines[r.end-1]) == "" {
			r.end--
		}
		tables = append(tables, r)
	}
	return tables
}
