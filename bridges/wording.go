package bridges

import (
	"cmp"
	"strings"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

var (
	// shellCommand matches one in a notice, such as `mull approve 7`.
	shellCommand = text.Pattern("`mull ([^`\\n]+)`")
	// slashCommand matches what may be a chat command, and is not part of a path.
	slashCommand = text.Pattern("(^|[\\s(`])/([a-z]+)([\\s`,;:)]|\\.\\s|\\.?$)")
)

// Reword implements Carrier.
func (h *Hub) Reword(notice event.Event) string {
	link, _ := h.linkOf(notice.Conversation)
	// A reminder is a person's own words.
	if !link.Bang || strings.HasPrefix(notice.Text, "Reminder") {
		return notice.Text
	}
	var out strings.Builder
	fenced := false
	for line := range strings.Lines(notice.Text) {
		if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
			fenced = !fenced
		}
		if !fenced && !strings.HasPrefix(line, ">") {
			body := strings.TrimSuffix(line, "\n")
			// What someone is asked to approve must be shown exactly.
			line = h.withBangs(body, decision.In(notice) != 0) + line[len(body):]
		}
		out.WriteString(line)
	}
	return cmp.Or(strings.TrimSpace(out.String()), notice.Text)
}

// withBangs shows a line's chat commands with !. A shell command becomes the chat command that does the same,
// and if none does, its clause is left out. With exact, a / stays as it is and nothing is left out.
func (h *Hub) withBangs(line string, exact bool) string {
	line = shellCommand().ReplaceAllStringFunc(line, func(code string) string {
		command := strings.NewReplacer("budget --today", "budget", "task list", "tasks", "job list", "jobs").
			Replace(strings.TrimPrefix(strings.Trim(code, "`"), "mull "))
		// In chat, status only counts the warnings that the shell's explains.
		if !h.k.Inbox.IsCommand("!"+command) || command == "status" || strings.Contains(command, "--") {
			return code
		}
		return "`!" + command + "`"
	})
	if exact {
		return line
	}
	return WithBangs(h.k.Inbox, withoutShell(line))
}

// WithBangs writes a line's chat commands with !, which works in every chat, where / does not in Slack.
func WithBangs(in *inbox.Inbox, line string) string {
	return slashCommand().ReplaceAllStringFunc(line, func(found string) string {
		if parts := slashCommand().FindStringSubmatch(found); in.IsCommand("!" + parts[2]) {
			return parts[1] + "!" + parts[2] + parts[3]
		}
		return found
	})
}

// withoutShell leaves out the clauses that name a shell command, and says where the rest is.
func withoutShell(line string) string {
	if !shellCommand().MatchString(line) {
		return line
	}
	var kept []string
	start, inCode := 0, false
	for i := range len(line) {
		inCode = inCode != (line[i] == '`')
		endsClause := !inCode && strings.ContainsRune(".;", rune(line[i])) && strings.HasPrefix(line[i+1:], " ")
		if endsClause || i == len(line)-1 {
			if clause := line[start : i+1]; !shellCommand().MatchString(clause) {
				kept = append(kept, clause)
			} else if n := len(kept); n > 0 && strings.HasSuffix(kept[n-1], ";") && line[i] != ';' {
				kept[n-1] = strings.TrimSuffix(kept[n-1], ";") + "."
			}
			start = i + 1
		}
	}
	return strings.TrimSpace(strings.Join(kept, "") + " The owner can find more in my log.")
}
