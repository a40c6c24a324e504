package private

import (
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
)

// Way is what a direct message's own text says of where it goes.
type Way int

// The ways.
const (
	// ByMode leaves it to the sender's Mode.
	ByMode Way = iota
	// Shared is for the shared stream, whatever the mode.
	Shared
	// Enter turns private mode on, and is answered in the shared stream.
	Enter
	// EnterWith turns it on, and is the first thing to be said there.
	EnterWith
	// Answer settles a private decision, whatever the mode.
	Answer
)

// Route returns a direct message's way, and the text that is to be stored of it.
func Route(text string) (Way, string) {
	name, rest := bridges.SplitCommand(text)
	switch {
	case isAnswer(text): // ids are not unique across streams, so a bare answer is always for the shared one
		return Shared, text
	case name != "private":
		return ByMode, text
	case rest == "" || strings.EqualFold(rest, "on"):
		return Enter, text
	case strings.EqualFold(rest, "off"):
		return Shared, text
	case isAnswer("/" + rest):
		return Answer, "/" + rest
	}
	return EnterWith, rest
}

func isAnswer(text string) bool {
	name, _ := bridges.SplitCommand(text)
	return slices.Contains([]string{"approve", "deny", "answer"}, name)
}
