package headlong

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// keysIn returns the values of the variables that look like keys.
func keysIn(env map[string]string) (keys []string) {
	const shortest = 8
	for name, value := range env {
		named := func(word string) bool { return strings.Contains(strings.ToUpper(name), word) }
		value = strings.Trim(value, `"'`)
		if len(value) >= shortest && slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS"}, named) {
			keys = append(keys, value)
		}
	}
	return keys
}

// keyShapes are those of the common providers' keys. Each starts with a literal, which keeps the search quick.
var keyShapes = sync.OnceValue(func() (shapes []*regexp.Regexp) {
	for _, shape := range []string{
		`sk-[\w-]{20,}`, `xai-\w{20,}`, `AIza[\w-]{30,}`, `xox[abpr]-[\w-]{10,}`, `xapp-[\w-]{10,}`,
		`gh[pousr]_\w{30,}`, `github_pat_\w{30,}`, `AKIA[A-Z0-9]{16}`, `:AA[\w-]{33}`,
	} {
		shapes = append(shapes, regexp.MustCompile(shape))
	}
	return shapes
})

// scrub removes keys. Headlong's logs hold them, and an archive does not say what they were.
func (im *importer) scrub(words string) string {
	const mask = "[secret]"
	for _, secret := range im.Secrets {
		words = strings.ReplaceAll(words, secret, mask)
	}
	for _, shape := range keyShapes() {
		var clean strings.Builder
		done := 0
		for _, at := range shape.FindAllStringIndex(words, -1) {
			// A match inside a word, as in "task-force-for-the-new-building", is no key.
			insideWord := at[0] > 0 && 'a' <= words[at[0]-1] && words[at[0]-1] <= 'z'
			if !insideWord {
				clean.WriteString(words[done:at[0]] + mask)
				done = at[1]
			}
		}
		if done > 0 {
			words = clean.String() + words[done:]
		}
	}
	return words
}
