package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Create writes config.toml, replacing any that is there, if tomlText is valid.
// It makes the home if need be, and closes it to other users.
func Create(home, tomlText string) error {
	path := filepath.Join(home, configFile)
	if _, err := Parse(path, []byte(tomlText)); err != nil {
		return err
	}
	if err := write(path, tomlText); err != nil {
		return err
	}
	return os.Chmod(home, 0o700)
}

// Check returns a table such as a Source as it would be read back from config.toml,
// with its defaults. An error names no file.
func Check[T any](value T) (complete T, err error) {
	written, err := toml.Marshal(value)
	if err != nil {
		return complete, err
	}
	err = parseInto(&complete, "", written)
	return complete, err
}

// SetValue is SetTable for a value such as a Source.
func SetValue(home, header string, value any) error {
	body, err := toml.Marshal(value)
	if err != nil {
		return err
	}
	return SetTable(home, header, string(body))
}

// SetTable puts a table in config.toml, if the result is valid. A header like
// "[web]" replaces that table if it is there, and one like "[[source]]" adds
// another. The rest of the file stays as it is, and so do a replaced table's
// lines of comment.
func SetTable(home, header, body string) error {
	path := filepath.Join(home, configFile)
	source, err := readConfig(path)
	if err != nil {
		return err
	}
	doc, err := readDocument(path, source)
	if err != nil {
		return err
	}
	body = strings.Trim(body, "\n")
	edited, replaced := "", false
	if !strings.HasPrefix(header, "[[") {
		edited, replaced = doc.replaceTable(source, strings.Trim(header, "[] "), body)
	}
	if !replaced {
		edited = strings.TrimRight(source, "\n") + "\n\n" + header + "\n" + body
	}
	edited = strings.TrimRight(edited, "\n") + "\n"
	if _, err := Parse(path, []byte(edited)); err != nil {
		return err
	}
	return write(path, edited)
}

// replaceTable swaps the keys of [name], and its subtables, for body.
func (d *document) replaceTable(source, name, body string) (string, bool) {
	if !slices.ContainsFunc(d.headers, func(h header) bool { return h.name == name }) {
		return "", false
	}
	var out []string
	headers := d.headers
	inside := false
	for i, line := range strings.Split(source, "\n") {
		if len(headers) > 0 && headers[0].line == i+1 {
			current := headers[0].name
			headers = headers[1:]
			inside = strings.HasPrefix(current+".", name+".")
			if current == name {
				out = append(out, line, body)
				continue
			}
		}
		if bare := strings.TrimSpace(line); !inside || bare == "" || bare[0] == '#' {
			out = append(out, line)
		}
	}
	return strings.Join(out, "\n"), true
}
