package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Change is a new value for a key, as the owner typed it.
type Change struct{ Key, Value string }

// Set changes one key of config.toml, if the result is valid, and leaves the rest of the file as it is.
// The value is TOML, except that text needs no quotes.
func Set(home, key, value string) error { return SetAll(home, Change{key, value}) }

// SetAll is Set for keys that are valid only together. It makes all of the changes or none.
func SetAll(home string, changes ...Change) error {
	file := filepath.Join(home, configFile)
	source, err := readConfig(file)
	if err != nil {
		return err
	}
	if source, err = withChanges(file, source, changes); err != nil {
		return err
	}
	return write(file, source)
}

// withChanges returns the first spelling of the changes with which a config is valid.
func withChanges(file, source string, changes []Change) (string, error) {
	if len(changes) == 0 {
		_, err := Parse(file, []byte(source))
		return source, err
	}
	doc, err := readDocument(file, source)
	if err != nil {
		return "", err
	}
	// A file that is wrong is still bound as far as its mistake, so that a change can mend that.
	var current Config
	mistake := parseInto(&current, file, []byte(source))
	path, _, err := current.find(changes[0].Key)
	if err != nil || path == "" {
		unnamed := &Error{Problem: "no key is named", Remedy: "write one such as budget.daily_usd"}
		return "", firstError(mistake, err, unnamed)
	}

	var refusals []error
	for _, written := range spellings(changes[0].Value) {
		edited, err := withChanges(file, doc.with(source, path, written), changes[1:])
		if err == nil {
			return edited, nil
		}
		refusals = append(refusals, err)
	}
	return "", refusals[0]
}

// spellings returns the ways to read what the owner typed: as TOML if it is that, and as text.
func spellings(value string) []string {
	quoted := Setting{Value: value}.TOML()
	if !strings.ContainsAny(value, `"\`) && quoted == "'"+value+"'" {
		quoted = `"` + value + `"` // as the rest of the file has it
	}
	if !isValue(value) {
		return []string{quoted}
	}
	if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "[") {
		return []string{value} // if it is refused, it was still not meant as text
	}
	return []string{value, quoted}
}

func isValue(written string) bool {
	var values map[string]any
	return toml.Unmarshal([]byte("v = "+written), &values) == nil && len(values) == 1
}

// with returns the document's source with a value at path.
func (d *document) with(source, path, value string) string {
	if _, written := d.ends[path]; written {
		start, end := d.valueAt(source, path)
		return source[:start] + value + source[end:]
	}
	// The key goes into the nearest table around it that the file has.
	for table := parent(path); table != ""; table = parent(table) {
		entry := strings.TrimPrefix(path, table+".") + " = " + value
		if _, inline := d.ends[table]; inline {
			start, end := d.valueAt(source, table)
			if strings.Trim(source[start:end], "{} \t\n") != "" {
				entry += ","
			}
			return source[:start+1] + " " + entry + source[start+1:]
		}
		if line := d.lines[table]; slices.Contains(d.headers, header{dotted(table), line}) {
			return insertAfter(source, line, entry)
		}
	}
	table, rest, nested := strings.Cut(path, ".")
	if !nested || d.lines[table] > 0 {
		return path + " = " + value + "\n" + source
	}
	return strings.TrimRight(source, "\n") + "\n\n[" + table + "]\n" + rest + " = " + value + "\n"
}

func parent(path string) string { return path[:max(strings.LastIndexByte(path, '.'), 0)] }

// valueAt returns where a key's value is written. It ends at the first break before which it is whole.
func (d *document) valueAt(source, path string) (start, end int) {
	start = len(source) - len(strings.TrimLeft(source[d.ends[path]:], " \t="))
	for end = start + 1; end < len(source); end++ {
		if strings.ContainsRune(" \t\n,}#", rune(source[end])) && isValue(source[start:end]) {
			break
		}
	}
	return start, end
}

func insertAfter(source string, line int, entry string) string {
	return strings.Join(slices.Insert(strings.Split(source, "\n"), line, entry), "\n")
}
