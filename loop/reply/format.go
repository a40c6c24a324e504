package reply

import (
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

var entityPattern = text.Pattern(`&(amp|quot|lt|gt);`)

// Format writes r in the proper form, leaving out its Problems.
func Format(r Reply) string {
	lines := []string{r.Thought}
	for _, say := range r.Says {
		attributes := attribute("re", quote.IDs(say.Re...)) + attribute("to", say.To) + attribute("task", say.Task) +
			attribute("urgent", say.Urgent) + attribute("key", say.Key)
		lines = append(lines, fmt.Sprintf("<say%s>%s</say>", attributes, apartFromTags(say.Text)))
	}
	for _, pass := range r.Passes {
		lines = append(lines, fmt.Sprintf("<pass%s%s/>",
			attribute("re", quote.IDs(pass.Re...)), attribute("until", formatDuration(pass.Until))))
	}
	if r.Work != 0 {
		lines = append(lines, "<work"+attribute("for", quote.IDs(r.Work))+"/>")
	}
	if r.Rest {
		lines = append(lines, "<rest/>")
	}
	if r.Block != "" {
		lines = append(lines, "```bash", strings.TrimSuffix(r.Block, "\n"), "```")
	}
	return joinLines(lines)
}

// apartFromTags keeps a fence at either end of a say on a line of its own.
func apartFromTags(text string) string {
	for _, fence := range []string{"```", "~~~"} {
		if strings.HasPrefix(text, fence) {
			text = "\n" + text
		}
		if strings.HasSuffix(text, fence) {
			text += "\n"
		}
	}
	return text
}

// formatDuration writes "2h" rather than "2h0m0s", and nothing for 0.
func formatDuration(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d%(24*time.Hour) == 0:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}

// attribute escapes no more than it must, since the model imitates what it is shown.
func attribute(name, value string) string {
	if value == "" {
		return ""
	}
	value = entityPattern().ReplaceAllString(value, "&amp;$1;")
	return " " + name + `="` + strings.ReplaceAll(value, `"`, "&quot;") + `"`
}
