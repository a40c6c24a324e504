package private

import (
	"slices"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/inbox"
)

// way is what a direct message's own text says of where it goes.
type way int

const (
	// byMode leaves it to the sender's Mode.
	byMode way = iota
	// toShared is for the shared stream, whatever the mode.
	toShared
	// enter turns private mode on, and is answered in the shared stream.
	enter
	// enterWithText turns it on, and is the first thing to be said there.
	enterWithText
	// privateAnswer settles a private decision, whatever the mode.
	privateAnswer
)

// wayOf returns a direct message's way, and the text that is to be stored of it. It errs towards
// privacy: a message that goes private by mistake can be shared, but none can be taken back.
func wayOf(text string) (way, string) {
	rest, isCommand := cutCommand(text)
	switch word := strings.ToLower(strings.TrimFunc(rest, isDecoration)); {
	case isAnswer(text):
		return toShared, text
	case !isCommand && looksPrivate(text):
		return enterWithText, text
	case !isCommand:
		return byMode, text
	case word == "" || word == "on":
		return enter, "/private"
	case word == "off":
		return toShared, "/private off"
	case isAnswer("/" + rest):
		return privateAnswer, "/" + rest
	}
	return enterWithText, rest
}

// cutCommand returns what follows /private at the start of a text. The command may be
// formatted, punctuated, addressed to a bot or slightly misspelt.
func cutCommand(text string) (rest string, ok bool) {
	const signs = `/!\／！`
	isSign := func(r rune) bool { return strings.ContainsRune(signs, r) }
	text = withoutMention(text)
	start := strings.IndexFunc(text, isLetterOrDigit)
	if start < 0 || !strings.ContainsFunc(text[:start], isSign) {
		return "", false
	}
	rest = strings.TrimLeftFunc(text[start:], isLetterOrDigit)
	name := strings.ToLower(text[start : len(text)-len(rest)])
	if !resemblesPrivate(name) || isPath(text[:start], rest) {
		return "", false
	}
	if strings.HasPrefix(rest, "/") {
		return text, true // it may yet be a path, so none of it is dropped
	}
	if bot, addressed := strings.CutPrefix(rest, "@"); addressed {
		rest = strings.TrimLeftFunc(bot, func(r rune) bool { return isLetterOrDigit(r) || r == '_' })
	}
	return strings.TrimSpace(strings.TrimLeft(rest, ":,.;!?：，。`*_~\"'”’)]-–—")), true
}

// withoutMention drops a leading "@ada", and Slack's form of it.
func withoutMention(text string) string {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(strings.TrimPrefix(text, "<"), "@") {
		return strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })
	}
	return text
}

// isPath reports whether what surrounds the word makes it a folder: a relative one, or one of those
// that macOS keeps in /private.
func isPath(before, after string) bool {
	if strings.HasSuffix(before, "./") || strings.HasSuffix(before, "~/") {
		return strings.HasPrefix(after, "/")
	}
	folders := []string{"/tmp", "/var", "/etc"}
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(after, folder) })
}

// resemblesPrivate accepts whatever starts with "priv", and "private" with one slip of the fingers.
func resemblesPrivate(name string) bool {
	const right = "private"
	if strings.HasPrefix(name, "priv") {
		return true
	}
	if len(name) > len(right)+1 {
		return false
	}
	without := func(s string, i int) string { return s[:i] + s[i+1:] }
	for i := range len(name) {
		for j := range len(right) {
			if without(name, i) == right || name == without(right, j) || without(name, i) == without(right, j) {
				return true
			}
		}
	}
	return false
}

// looksPrivate reports whether a text asks for privacy other than by starting with the command: with a
// label such as "Private:", or with the command among its first words, at the start of a later line or last.
func looksPrivate(text string) bool {
	lower := strings.ToLower(strings.TrimLeft(withoutMention(text), " *_`"))
	for _, label := range []string{"private:", "private*:", "private**:", "[private]", "(private)", "#private"} {
		if strings.HasPrefix(lower, label) {
			return true
		}
	}
	if hasCommandEarly(text) {
		return true
	}
	var last string
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if isExactCommand(words[0]) {
			return true
		}
		last = words[len(words)-1]
	}
	return isExactCommand(last) && !strings.HasSuffix(last, "?")
}

// hasCommandEarly reports whether the command is among a text's first few words, other than in a question about it.
func hasCommandEarly(text string) bool {
	const few = 5
	spaced := strings.NewReplacer(",/", ", /", ",!", ", !", ":!", ": !").Replace(withoutMention(text))
	words := strings.Fields(spaced)
	at := slices.IndexFunc(words[:min(len(words), few)], isExactCommand)
	return at == 0 || (at > 0 && !asksAbout(words, at))
}

// asksAbout reports whether words are a question about the command, which is words[at].
// "How does /private work?" is one, and "ok /private what is my salary?" is not.
func asksAbout(words []string, at int) bool {
	isQuestionEnd := func(word string) bool { return strings.HasSuffix(word, "?") }
	if at == len(words)-1 {
		return isQuestionEnd(words[at])
	}
	startsQuestion := func(word string) bool {
		word, _, _ = strings.Cut(strings.ToLower(strings.ReplaceAll(word, "’", "'")), "'") // as in "what's"
		return slices.Contains([]string{
			"what", "how", "why", "when", "where", "who", "which", "is", "does", "do", "can", "should", "will",
		}, word)
	}
	introducesText := strings.ContainsAny(words[at], ":,")
	return !introducesText && slices.ContainsFunc(words[:at], startsQuestion) &&
		slices.ContainsFunc(words[at:], isQuestionEnd)
}

// isExactCommand allows no misspelling, and no path such as /private/notes.
func isExactCommand(word string) bool {
	rest, isCommand := cutCommand(word)
	return isCommand && strings.Contains(strings.ToLower(word), "private") && !strings.Contains(rest, "/")
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func isDecoration(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsPunct(r) || r == '`' || r == '~'
}

func isAnswer(text string) bool {
	name, _ := inbox.SplitCommand(text)
	return slices.Contains([]string{decision.ApproveCommand, decision.DenyCommand, decision.AnswerCommand}, name)
}
