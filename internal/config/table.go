package config

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A table is one table of a document, as a check method sees it.
type table struct {
	*document
	path string
}

// has reports whether the file gives key in this table.
func (t table) has(key string) bool { return t.lines[join(t.path, key)] > 0 }

// wrong returns an error about key, at its own line or, if it is absent, at its table's.
func (t table) wrong(key, problem, remedy string) error {
	path := strings.TrimSuffix(join(t.path, key), ".")
	return &Error{File: t.file, Line: t.lineOf(path), Key: dotted(path), Problem: problem, Remedy: remedy}
}

// firstError returns the first of a table's checks that failed, or nil.
func firstError(checks ...error) error {
	for _, err := range checks {
		if err != nil {
			return err
		}
	}
	return nil
}

// require returns nil if ok, and otherwise an error about key.
func (t table) require(ok bool, key, problem, remedy string) error {
	if ok {
		return nil
	}
	return t.wrong(key, problem, remedy)
}

// oneOf checks that key's value is among choices.
func (t table) oneOf(key, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	if !t.has(key) {
		return t.wrong(key, "missing", suggest("", choices))
	}
	return t.wrong(key, "unknown value "+shown(value), suggest(value, choices))
}

// shown quotes a wrong value, unless it may be a secret in the wrong place.
func shown(value string) string {
	if len(value) > 40 || len(value) >= 20 && strings.ContainsAny(value, "0123456789") {
		return "(not shown)"
	}
	return fmt.Sprintf("%q", value)
}

// checkBySuffix holds the rules that follow from a key's name, in any table.
func (t table) checkBySuffix(key, value string) error {
	switch name := dotted(key); {
	case value == "":
	case strings.HasSuffix(name, "_env"):
		if isVariable(strings.Trim(value, "${}")) && value[0] == '$' {
			return t.wrong(key, "not the name of a variable", "write the name without $")
		}
		return t.require(isVariable(value), key, "this looks like a key, not the name of a variable",
			"put NAME=the-key in secrets.env, and write only that NAME here")
	case strings.HasSuffix(name, "_url"):
		return t.require(isURL(value, "http", "https"), key,
			"not a URL", "start it with http:// or https:// and a host")
	}
	return nil
}

const (
	digits        = "0123456789"
	alphanumerics = "abcdefghijklmnopqrstuvwxyz" + digits
)

// madeOf reports whether s has no character but those in set.
func madeOf(s, set string) bool { return strings.Trim(s, set) == "" }

func isURL(address string, schemes ...string) bool {
	u, err := url.Parse(address)
	return err == nil && slices.Contains(schemes, u.Scheme) && u.Hostname() != ""
}
