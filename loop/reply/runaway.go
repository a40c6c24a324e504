package reply

import "strings"

// An allowance is how much may follow a whole block before the reply counts as a runaway.
// It is larger until a closing reasoning tag has been seen: reasoning may arrive with no
// opening tag, and stopping the reply there would run a block that was only a draft.
type allowance struct{ bytes, fences, wrappers int }

// Runaway reports whether a reply that is still arriving has a whole block and
// has clearly run on past it, so that it can be stopped and counted as finished.
func Runaway(textSoFar string) bool {
	s := scan(textSoFar)
	if s.thinking || s.fuel < 0 {
		return false
	}
	for _, p := range s.parts {
		if !p.endsTurn {
			continue
		}
		room := allowance{bytes: 48 << 10, fences: 20, wrappers: 3}
		if s.reasoned {
			room = allowance{bytes: 16 << 10, fences: 8}
		}
		return p.block != "" && room.exceededBy(s.visible(p.end, len(s.text)))
	}
	return false
}

func (room allowance) exceededBy(tail string) bool {
	invented := []string{
		"<output>", "<output ", "<now>", "<now ", "<message ", "<message>",
		"<observation ", "<observation>", "<tool_response>",
	}
	if len(tail) > room.bytes || prefixOf(strings.TrimSpace(tail), invented) != "" {
		return true
	}
	for line := range strings.Lines(tail) {
		line = strings.TrimSpace(line)
		if prefixOf(line, invented) != "" {
			room.wrappers--
		}
		if prefixOf(line, []string{"```", "~~~", "<bash>", "</bash>", "<tool_call>", "</tool_call>"}) != "" {
			room.fences--
		}
	}
	return room.wrappers < 0 || room.fences < 0
}
