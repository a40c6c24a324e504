package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
)

// The optional methods of a table's type.
type (
	defaulter interface{ defaults() }
	checker   interface{ check(t table) error }
)

// fields maps the keys of a struct to its fields.
func fields(v reflect.Value) map[string]reflect.Value {
	byKey := map[string]reflect.Value{}
	for i := range v.NumField() {
		if key, _, _ := strings.Cut(v.Type().Field(i).Tag.Get("toml"), ","); key != "" && key != "-" {
			byKey[key] = v.Field(i)
		}
	}
	return byKey
}

// bindTable fills the struct v from values: defaults, then the file, then checks.
func (t table) bindTable(v reflect.Value, values map[string]any) error {
	if d, ok := v.Addr().Interface().(defaulter); ok {
		d.defaults()
	}
	byKey := fields(v)
	for _, key := range t.inFileOrder(values) {
		field, known := byKey[key]
		if !known {
			return t.unknown(key, slices.Sorted(maps.Keys(byKey)))
		}
		if err := t.bind(key, field, values[key]); err != nil {
			return err
		}
	}
	// A table that is left out still gets its defaults.
	for key, field := range byKey {
		if _, given := values[key]; !given && isTable(field.Type()) {
			if err := t.bind(key, field, map[string]any{}); err != nil {
				return err
			}
		}
	}
	if c, ok := v.Addr().Interface().(checker); ok {
		return c.check(t)
	}
	return nil
}

func (t table) inFileOrder(values map[string]any) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(t.lineOf(join(t.path, a))-t.lineOf(join(t.path, b)), strings.Compare(a, b))
	})
}

func isTable(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// bind sets v to the value that the file gives for key.
func (t table) bind(key string, v reflect.Value, value any) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	parser, parses := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch value := value.(type) {
	case string:
		if parses {
			if err := parser.UnmarshalText([]byte(value)); err != nil {
				if known, ok := errors.AsType[*Error](err); ok {
					return t.wrong(key, known.Problem, known.Remedy)
				}
				return t.wrong(key, err.Error(), "see docs/config.md")
			}
			return nil
		}
		if v.Kind() == reflect.String {
			v.SetString(value)
			return t.checkBySuffix(key, value)
		}
	case bool:
		if v.Kind() == reflect.Bool {
			v.SetBool(value)
			return nil
		}
	case int64:
		if v.CanInt() && !parses && !v.OverflowInt(value) {
			v.SetInt(value)
			return nil
		}
		if v.CanFloat() {
			v.SetFloat(float64(value))
			return nil
		}
	case float64:
		if v.CanFloat() && !math.IsNaN(value) && !math.IsInf(value, 0) {
			v.SetFloat(value)
			return nil
		}
	case []any:
		if v.Kind() == reflect.Slice {
			return t.bindList(key, v, value)
		}
	case map[string]any:
		if isTable(v.Type()) {
			return table{t.document, join(t.path, key)}.bindTable(v, value)
		}
		if v.Kind() == reflect.Map {
			return t.bindMap(key, v, value)
		}
	}
	return t.wrong(key, "the wrong kind of value", "write "+form(v.Type(), dotted(join(t.path, key))))
}

func (t table) bindList(key string, v reflect.Value, values []any) error {
	v.Set(reflect.MakeSlice(v.Type(), len(values), len(values)))
	for i, value := range values {
		if err := t.bind(item(key, i), v.Index(i), value); err != nil {
			return err
		}
	}
	return nil
}

// bindMap fills a table whose keys are the owner's own, so no rule follows from their names.
func (t table) bindMap(key string, v reflect.Value, values map[string]any) error {
	v.Set(reflect.MakeMap(v.Type()))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := reflect.ValueOf(values[name])
		if !value.Type().AssignableTo(v.Type().Elem()) {
			return t.wrong(join(key, name), "the wrong kind of value", "write "+form(v.Type().Elem(), name))
		}
		v.SetMapIndex(reflect.ValueOf(name), value)
	}
	return nil
}

// form describes how to write a value of type t.
func form(t reflect.Type, name string) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[Duration]():
		return `a duration in quotes, such as "30s"`
	case isTable(t):
		return fmt.Sprintf("a table, as [%s] or { key = value }", name)
	case kind == reflect.Slice && isTable(t.Elem()):
		return fmt.Sprintf("[[%s]], with two brackets, above each one", name)
	case kind == reflect.Slice:
		return "a list in [brackets], each item " + form(t.Elem(), name)
	case kind == reflect.Map:
		return "a table, as { key = value }"
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case reflect.Zero(t).CanInt():
		return "a whole number, without quotes"
	case reflect.Zero(t).CanFloat():
		return "a number, without quotes"
	}
	return `text in "quotes"`
}

// unknown explains a key that this table lacks: a secret, a key of another
// table, or a misspelling.
func (t table) unknown(key string, keys []string) error {
	bare := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(key), "-", "_"), "api")
	if env := strings.TrimPrefix(bare, "_") + "_env"; slices.Contains(keys, env) {
		return t.wrong(key, "secrets do not go in this file",
			fmt.Sprintf("put NAME=the-key in secrets.env, and write %s = \"NAME\" here", env))
	}
	if homes := tablesWith(key); len(homes) > 0 {
		remedy := "move it " + strings.Join(homes, " or ")
		if near := nearest(key, keys); near != "" {
			remedy += fmt.Sprintf(", or did you mean %q?", near)
		}
		return t.wrong(key, "not a key of this table", remedy)
	}
	return t.wrong(key, "unknown key", suggest(key, keys))
}

// tablesWith lists the places where key is allowed.
func tablesWith(key string) []string {
	var homes []string
	for name, field := range fields(reflect.ValueOf(Config{})) {
		inner, label := field.Type(), "["+name+"]"
		if inner.Kind() == reflect.Slice {
			label = "[" + label + "]"
		}
		if inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if !isTable(inner) {
			if name == key {
				homes = append(homes, "above the first table")
			}
		} else if _, ok := fields(reflect.Zero(inner))[key]; ok {
			homes = append(homes, "under "+label)
		}
	}
	slices.Sort(homes)
	return homes
}
