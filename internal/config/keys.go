package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Setting is one key of a config, with the value that is in force.
type Setting struct {
	// Key is dotted, as in "budget.daily_usd". Repeated tables count from 1, as in "model.1.name".
	Key   string `json:"key"`
	Value any    `json:"value"`
}

// TOML is the value as config.toml would have it.
func (s Setting) TOML() string {
	var line bytes.Buffer
	if err := toml.NewEncoder(&line).SetTablesInline(true).Encode(map[string]any{"v": s.Value}); err != nil {
		return fmt.Sprint(s.Value) // it was read from TOML, so this is not expected
	}
	return strings.TrimSpace(strings.TrimPrefix(line.String(), "v = "))
}

// Settings returns the setting that a key names, or all those of the table that it names, defaults included.
// With no key it returns them all.
func (c *Config) Settings(key string) ([]Setting, error) {
	path, value, err := c.find(key)
	if err != nil {
		return nil, err
	}
	if !value.IsValid() {
		return nil, &Error{Key: key, Problem: "not set", Remedy: "`mull config show` lists what is"}
	}
	return settingsOf(path, value), nil
}

func settingsOf(path string, v reflect.Value) (all []Setting) {
	switch {
	case v.Kind() == reflect.Pointer:
		if !v.IsNil() {
			all = settingsOf(path, v.Elem())
		}
	case isTable(v.Type()):
		byKey := fields(v)
		for _, key := range slices.Sorted(maps.Keys(byKey)) {
			all = append(all, settingsOf(join(path, key), byKey[key])...)
		}
	case isRepeated(v):
		for i := range v.Len() {
			all = append(all, settingsOf(item(path, i), v.Index(i))...)
		}
	default:
		value := v.Interface()
		if duration, ok := value.(Duration); ok {
			value = duration.String()
		}
		all = []Setting{{numbered(path), value}}
	}
	return all
}

func isRepeated(v reflect.Value) bool { return v.Kind() == reflect.Slice && isTable(v.Type().Elem()) }

// numbered is a path as a Setting's key.
func numbered(path string) string {
	parts := strings.Split(path, ".")
	for i, part := range parts {
		name, index, _ := strings.Cut(part, "#")
		if n, err := strconv.Atoi(index); err == nil {
			parts[i] = fmt.Sprintf("%s.%d", name, n+1)
		}
	}
	return strings.Join(parts, ".")
}

// find returns a dotted key's path in the document, and its value, which is not valid if it is absent.
func (c *Config) find(key string) (path string, v reflect.Value, err error) {
	v = reflect.ValueOf(c).Elem()
	absent := false
	for parts := strings.FieldsFunc(key, func(r rune) bool { return r == '.' }); len(parts) > 0; {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				absent, v = true, reflect.New(v.Type().Elem())
			}
			v = v.Elem()
		}
		switch {
		case isRepeated(v):
			var i int
			if i, parts = pick(v, parts); i < 0 {
				return "", v, &Error{
					Key: key, Problem: fmt.Sprintf("it does not pick one of the %d [[%s]] tables", v.Len(), dotted(path)),
					Remedy: fmt.Sprintf("give its name or number, as in %s.1.name; add a new one in config.toml", path),
				}
			}
			path, v = item(path, i), v.Index(i)
		case v.Kind() == reflect.Map && len(parts) == 1:
			return join(path, parts[0]), v.MapIndex(reflect.ValueOf(parts[0])), nil
		case isTable(v.Type()):
			byKey := fields(v)
			field, known := byKey[parts[0]]
			if !known {
				remedy := suggest(parts[0], slices.Sorted(maps.Keys(byKey)))
				if homes := tablesWith(parts[0]); path == "" && len(homes) > 0 {
					remedy = "it is " + strings.Join(homes, " or ") + ", so write TABLE." + parts[0]
				}
				return "", v, &Error{Key: key, Problem: "unknown key", Remedy: remedy}
			}
			path, v, parts = join(path, parts[0]), field, parts[1:]
		default:
			return "", v, &Error{Key: key, Problem: "unknown key", Remedy: "use " + numbered(path)}
		}
	}
	if absent || v.Kind() == reflect.Pointer && v.IsNil() {
		v = reflect.Value{}
	}
	return path, v, nil
}

// pick chooses among repeated tables by number or name, which an only one does not need.
// It returns the index, or -1, and the rest of the key.
func pick(tables reflect.Value, parts []string) (int, []string) {
	for i := range tables.Len() {
		name := cmp.Or(fields(tables.Index(i))["name"], reflect.ValueOf(""))
		if parts[0] == strconv.Itoa(i+1) || parts[0] == name.String() {
			return i, parts[1:]
		}
	}
	if tables.Len() == 1 && fields(tables.Index(0))[parts[0]].IsValid() {
		return 0, parts
	}
	return -1, nil
}
