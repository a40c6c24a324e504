package text

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Screen reduces what a program wrote for a terminal to what would be left on it: no
// colours, and of a line that was drawn again and again, only the last.
func Screen(output string) string {
	if !strings.ContainsAny(output, "\x1b\r\b") {
		return output
	}
	s := screen{lines: make([][]rune, 1)}
	parser := ansi.NewParser()
	for output != "" {
		if next := strings.IndexByte(output, ansi.ESC); next != 0 {
			if next < 0 {
				next = len(output)
			}
			s.write(output[:next])
			output = output[next:]
			continue
		}
		// A sequence ends with its line at the latest, so that a stray escape hides nothing more.
		const longestSequence = 4096
		line, _, _ := strings.Cut(output[:min(len(output), longestSequence)], "\n")
		sequence, _, n, _ := ansi.DecodeSequence(line, ansi.NormalState, parser)
		if ansi.HasCsiPrefix(sequence) {
			count, _ := parser.Param(0, 0)
			s.control(ansi.Cmd(parser.Command()).Final(), count)
		}
		output = output[max(n, 1):]
	}
	lines := make([]string, len(s.lines))
	for i, line := range s.lines {
		lines[i] = string(line)
	}
	return strings.Join(lines, "\n")
}

// screen is a terminal with no edges, which keeps all that scrolls past.
type screen struct {
	lines       [][]rune
	row, column int
}

func (s *screen) write(text string) {
	for _, r := range text {
		switch line := &s.lines[s.row]; {
		case r == '\r':
			s.column = 0
		case r == '\b':
			s.column = max(s.column-1, 0)
		case r == '\n':
			s.row++
			s.column = 0
			if s.row == len(s.lines) {
				s.lines = append(s.lines, nil)
			}
		case s.column < len(*line):
			(*line)[s.column] = r
			s.column++
		default:
			*line = append(*line, r)
			s.column = len(*line)
		}
	}
}

// control obeys the few sequences that progress bars are drawn with. The rest change no text.
func (s *screen) control(command byte, count int) {
	line := &s.lines[s.row]
	switch command {
	case 'A', 'F': // up
		s.row = max(s.row-max(count, 1), 0)
		s.column = 0
	case 'B', 'E': // down
		s.row = min(s.row+max(count, 1), len(s.lines)-1)
	case 'D': // left
		s.column = max(s.column-max(count, 1), 0)
	case 'G': // to a column
		s.column = max(count-1, 0)
	case 'K': // erase the rest of the line, or all of it
		*line = (*line)[:min(s.column, len(*line))]
		if count != 0 {
			*line = nil
		}
	case 'J': // erase what is below
		if count == 0 {
			*line = (*line)[:min(s.column, len(*line))]
			s.lines = s.lines[:s.row+1]
		}
	}
}
