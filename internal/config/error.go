package config

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/mull-agent/mull/internal/text"
)

// Error is a mistake in config.toml or secrets.env. It never holds a secret.
type Error struct {
	// File is "" for a table that has not been written yet.
	File string
	// Line is 0 when the mistake is something that the whole file lacks.
	Line int
	// Key is the dotted key, such as "model.price.input", if there is one.
	Key     string
	Problem string
	Remedy  string
}

func (e *Error) Error() string {
	message := e.Problem + "; " + e.Remedy
	if e.Key != "" {
		message = e.Key + ": " + message
	}
	switch {
	case e.File != "" && e.Line > 0:
		message = fmt.Sprintf("%s:%d: %s", e.File, e.Line, message)
	case e.File != "":
		message = e.File + ": " + message
	}
	return text.Harmless(message)
}

// nearest returns the choice that word is most likely a misspelling of, or "".
func nearest(word string, choices []string) string {
	word = strings.ToLower(text.Head(word, 20))
	letters := utf8.RuneCountInString(word)
	best, bestDistance := "", max(2, letters/3)+1
	for _, choice := range choices {
		lower := strings.ToLower(choice)
		distance := levenshtein.ComputeDistance(word, lower)
		if min(len(word), len(lower)) >= 3 && (strings.Contains(lower, word) || strings.Contains(word, lower)) {
			distance = min(distance, 2)
		}
		if distance < bestDistance && distance < letters {
			best, bestDistance = choice, distance
		}
	}
	return best
}

// suggest is the remedy for a word that is not among choices.
func suggest(word string, choices []string) string {
	if near := nearest(word, choices); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of " + strings.Join(choices, ", ")
}

// UnusableError is a config that loads, but that the mind cannot run on.
type UnusableError string

func (e UnusableError) Error() string { return string(e) }
