// Package matter reads the YAML front matter of thinkers, skills and memories.
//
// It forgives what people commonly write, such as an unquoted colon, and every
// error names its file and line.
package matter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Matter is a file's front matter, and the Body that follows it.
type Matter struct {
	Body   string
	file   string
	fields []*yaml.Node // keys and values in turn
}

// Parse splits decoded text. A file without front matter is all Body.
func Parse(file, text string) (Matter, error) {
	if !strings.Contains(strings.TrimRight(text, "\n"), "\n") { // its lines may end in a bare CR
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	m := Matter{Body: text, file: file}
	lines := strings.Split(text, "\n")
	open := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if open < 0 || !isRule(lines[open]) {
		return m, nil
	}
	end := open + 1 + slices.IndexFunc(lines[open+1:], isRule)
	if end == open {
		return m, m.at(open+1, "the front matter that starts here needs a closing line of ---")
	}
	m.Body = strings.Join(lines[end+1:], "\n")
	lines[open] = "" // blanked, not removed, so that YAML's line numbers are the file's
	var doc yaml.Node
	err := yaml.Unmarshal([]byte(strings.Join(lines[:end], "\n")), &doc)
	if err != nil {
		err = yaml.Unmarshal([]byte(quoted(lines[:end])), &doc)
	}
	if err != nil {
		words, line := strings.TrimPrefix(err.Error(), "yaml: "), open+1
		if place, rest, ok := strings.Cut(words, ": "); ok {
			if n, err := strconv.Atoi(strings.TrimPrefix(place, "line ")); err == nil {
				words, line = rest, n
			}
		}
		return m, m.at(line, "the front matter is not YAML: "+words)
	}
	if len(doc.Content) == 0 {
		return m, nil
	}
	if top := doc.Content[0]; top.Kind != yaml.MappingNode {
		return m, m.at(top.Line, "write the front matter as lines of `key: value`")
	}
	m.fields = doc.Content[0].Content
	return m, nil
}

func isRule(line string) bool { return strings.TrimRight(line, " \t") == "---" }

// quoted puts quotes round each one-line value that is not YAML as it stands.
func quoted(lines []string) string {
	for i, line := range lines {
		key, value, ok := strings.Cut(line, ": ")
		continued := i+1 < len(lines) && strings.HasPrefix(lines[i+1], " ")
		if ok && !continued && !strings.ContainsAny(key, " \t") && yaml.Unmarshal([]byte(line), new(yaml.Node)) != nil {
			lines[i] = key + ": '" + strings.ReplaceAll(strings.TrimSpace(value), "'", "''") + "'"
		}
	}
	return strings.Join(lines, "\n")
}

// Keys lists the keys in order.
func (m Matter) Keys() (keys []string) {
	for i := 0; i < len(m.fields); i += 2 {
		keys = append(keys, m.fields[i].Value)
	}
	return keys
}

// Get decodes a key's value into the variable that to points at, which stays as
// it is if the key is absent. A *[]string also takes words with commas between.
func (m Matter) Get(key string, to any) error {
	i := slices.Index(m.Keys(), key)
	if i < 0 {
		return nil
	}
	value := m.fields[2*i+1]
	if list, ok := to.(*[]string); ok && value.Kind == yaml.ScalarNode {
		*list = strings.Fields(strings.ReplaceAll(value.Value, ",", " "))
		return nil
	}
	if value.Decode(to) == nil {
		return nil
	}
	kind := "a list, such as [a, b]"
	switch to.(type) {
	case *string:
		kind = "text; put it in quotes"
	case *bool:
		kind = "true or false"
	case *int:
		kind = "a whole number"
	case *float64:
		kind = "a number"
	}
	return m.Errorf(key, "%s must be %s", key, kind)
}

// Errorf is an error at a key's line, or at line 1 if the key is absent.
func (m Matter) Errorf(key, format string, args ...any) error {
	line := 1
	if i := slices.Index(m.Keys(), key); i >= 0 {
		line = m.fields[2*i].Line
	}
	return m.at(line, fmt.Sprintf(format, args...))
}

func (m Matter) at(line int, words string) error { return fmt.Errorf("%s:%d: %s", m.file, line, words) }
