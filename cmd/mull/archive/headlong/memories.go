package headlong

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

func (im *importer) memories(ctx context.Context) error {
	var drafts []memory.Draft
	var names []string
	for _, entry := range im.list("memories", "memories") {
		name := "memories/" + entry.Name()
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if !strings.HasSuffix(name, ".md") {
			im.Report.Leave("memories", name, "not a .md file")
			continue
		}
		data, err := files.ReadIn(im.files, name, maxFile)
		if err != nil {
			im.Report.Leave("memories", name, unreadable)
			continue
		}
		d := parseMemory(entry.Name(), im.scrub(text.Decode(data)), im.Memory.Zone())
		d.Source = fmt.Sprintf("%s:%s/%s", origin, im.Name, name)
		drafts = append(drafts, d)
		names = append(names, name)
	}
	tally, err := im.Memory.Import(ctx, drafts, memory.Author{Actor: event.Owner}, func(i int, why error) {
		im.Report.Leave("memories", names[i], why.Error())
	})
	im.Report.Add("memories", tally.Added)
	return err
}

// parseMemory reads a memory. Its type and the state of a goal go in the text, since mull has no such fields.
func parseMemory(name, content string, zone *time.Location) (d memory.Draft) {
	var head map[string]string
	if rest, ok := strings.CutPrefix(strings.TrimLeft(content, "\n"), "---\n"); ok {
		if matter, body, closed := strings.Cut("\n"+rest, "\n---"); closed {
			head, content = pairs(matter, ":"), body
		}
	}
	d.Text = cmp.Or(strings.TrimSpace(content), head["summary"])
	var labels []string
	switch kind := strings.ToLower(head["type"]); {
	case kind == memory.Workflow || kind == memory.Reference:
		d.Kind = kind
	case !slices.Contains([]string{"", "memory", memory.Fact}, kind):
		labels = append(labels, kind)
	}
	for _, field := range []string{"status", "completed", "priority", "schedule", "until"} {
		if head[field] != "" {
			labels = append(labels, field+" "+head[field])
		}
	}
	if len(labels) > 0 && d.Text != "" {
		d.Text += "\n\n(" + strings.Join(labels, "; ") + ")"
	}
	// A date that cannot be read is left unset, and loses no text.
	const inName = "2006-01-02-15-04-05"
	d.Time, _ = memory.ParseTime(head["created"], zone)
	if d.Time.IsZero() {
		d.Time, _ = time.ParseInLocation(inName, name[:min(len(name), len(inName))], zone)
	}
	d.Expires, _ = memory.ParseTime(head["until"], zone)
	return d
}
