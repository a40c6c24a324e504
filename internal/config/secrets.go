package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Secrets finds keys by the name of their variable. The zero value has none.
type Secrets struct {
	getenv  func(string) string
	entries []secret
}

type secret struct{ name, value string }

// LoadSecrets reads a home's secrets.env, which need not exist. getenv may be nil.
func LoadSecrets(home string, getenv func(string) string) (Secrets, error) {
	s := Secrets{getenv: getenv}
	path := filepath.Join(home, secretsFile)
	source, err := read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Secrets{}, err
	}
	for i, line := range strings.Split(source, "\n") {
		entry, wrong := parseSecret(line)
		if wrong != nil {
			wrong.File, wrong.Line = path, i+1
			return Secrets{}, wrong
		}
		if entry.name != "" {
			s.entries = append(s.entries, entry)
		}
	}
	return s, nil
}

// Get returns name's value from the environment, or else from its last line in
// secrets.env, or else "".
func (s Secrets) Get(name string) string {
	if s.getenv != nil {
		if value := trim(s.getenv(name)); value != "" {
			return value
		}
	}
	for _, entry := range slices.Backward(s.entries) {
		if entry.name == name {
			return entry.value
		}
	}
	return ""
}

// Values returns every value in secrets.env, overridden ones too, but no empty one.
func (s Secrets) Values() []string {
	var values []string
	for _, entry := range s.entries {
		if entry.value != "" && !slices.Contains(values, entry.value) {
			values = append(values, entry.value)
		}
	}
	return values
}

// Format keeps the values out of anything that is printed by mistake.
func (Secrets) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[secrets]")) }

// SetSecret sets name in secrets.env, and keeps the file's other lines.
func SetSecret(home, name, value string) error {
	if !isVariable(name) {
		return errors.New("the name of a secret must be that of a variable, such as OPENAI_API_KEY")
	}
	value = trim(value)
	if strings.ContainsFunc(value, unicode.IsControl) || !utf8.ValidString(value) {
		return fmt.Errorf("the value for %s is not one line of text; paste only the key", name)
	}
	if strings.ContainsAny(value, "'“‘") {
		value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`").Replace(value) + `"`
	} else {
		value = "'" + value + "'"
	}
	path := filepath.Join(home, secretsFile)
	source, err := read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var out strings.Builder
	pending := name + "=" + value + "\n"
	for line := range strings.Lines(source) {
		if entry, _ := parseSecret(line); entry.name == name {
			out.WriteString(pending)
			pending = ""
		} else {
			out.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	return write(path, out.String()+pending)
}

// trim also drops the invisible characters that come along with a pasted key.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// parseSecret reads one line. A blank line or a comment has no name.
func parseSecret(line string) (secret, *Error) {
	line = trim(line)
	if line == "" || line[0] == '#' {
		return secret{}, nil
	}
	left, value, found := strings.Cut(line, "=")
	words := strings.Fields(left)
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if !found || len(words) != 1 || !isVariable(words[0]) {
		return secret{}, &Error{
			Problem: "not a NAME=value line", Remedy: "write one like OPENAI_API_KEY=…, or start it with #",
		}
	}
	value, ok := unquote(value)
	if !ok {
		return secret{name: words[0]}, &Error{
			Key: words[0], Problem: "the quotes do not match",
			Remedy: "put the whole value in one pair of quotes, on one line",
		}
	}
	return secret{words[0], value}, nil
}

// unquote reads a value as a shell would, but expands nothing.
func unquote(raw string) (string, bool) {
	value := trim(raw)
	open, size := utf8.DecodeRuneInString(value)
	closer, quoted := map[rune]rune{'"': '"', '\'': '\'', '“': '”', '‘': '’'}[open]
	if !quoted {
		for _, comment := range []string{" #", "\t#"} {
			raw, _, _ = strings.Cut(raw, comment)
		}
		return trim(raw), true
	}
	var out []rune
	runes := []rune(value[size:])
	for i := 0; i < len(runes); i++ {
		if runes[i] == closer {
			rest := trim(string(runes[i+1:]))
			return trim(string(out)), rest == "" || rest[0] == '#'
		}
		if open == '"' && runes[i] == '\\' && i+1 < len(runes) && strings.ContainsRune("\\\"$`", runes[i+1]) {
			i++
		}
		out = append(out, runes[i])
	}
	return "", false
}

// isVariable reports whether s is a variable's name. Many keys are valid names
// too, so a long run of characters that does not look like a word is taken for a key.
func isVariable(s string) bool {
	if s == "" || isNumber(s[:1]) || !madeOf(strings.ToLower(s), alphanumerics+"_") {
		return false
	}
	return !slices.ContainsFunc(strings.Split(s, "_"), func(run string) bool {
		mixed := run != strings.ToUpper(run) && run != strings.ToLower(run)
		return len(run) >= 28 || len(run) >= 20 && (mixed || strings.ContainsAny(run, digits))
	})
}

// SecretNames lists the variables that the config names, in order and each
// once: the value of every key that ends in _env.
func (c *Config) SecretNames() []string {
	names := secretNames(reflect.ValueOf(c), false)
	slices.Sort(names)
	return slices.Compact(names)
}

func secretNames(v reflect.Value, isEnv bool) (names []string) {
	switch v.Kind() {
	case reflect.String:
		if isEnv && v.String() != "" {
			return []string{v.String()}
		}
	case reflect.Pointer:
		return secretNames(v.Elem(), isEnv)
	case reflect.Slice:
		for _, element := range v.Seq2() {
			names = append(names, secretNames(element, isEnv)...)
		}
	case reflect.Struct:
		for key, field := range fields(v) {
			names = append(names, secretNames(field, strings.HasSuffix(key, "_env"))...)
		}
	}
	return names
}
