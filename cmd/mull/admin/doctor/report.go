package doctor

import (
	"context"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// A report has the newest reportedErrors that it may show, of the newest searchedErrors.
const searchedErrors, reportedErrors = 200, 20

// RecentErrors returns the kernel's newest errors. Those addressed to the mind
// are left out, since they quote what it wrote.
func RecentErrors(ctx context.Context, k *kernel.Kernel) (lines []string, err error) {
	events, err := k.Index.Find(ctx, index.Query{Types: []string{event.Error}, Limit: searchedErrors})
	for _, e := range events {
		if (e.To == "" || e.To == event.Owner) && !e.Wake {
			lines = append(lines, e.Time.Format(time.RFC3339)+" "+text.Line(e.Text, 300))
		}
	}
	return lines[max(len(lines)-reportedErrors, 0):], err
}

// Report is the text of a bug report. cfg is nil if it does not load.
func Report(cfg *config.Config, findings []Finding, recent []string) string {
	v := kernel.Version()
	build := fmt.Sprintf("mull %s, %s, %s, stream format %d", v.Version, v.Go, v.Platform, v.Format)
	lines := []string{"# mull doctor", "", build, "", "## Findings", ""}
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("- %s, %s: %s", f.State, f.Check, f.Text))
	}
	lines = append(lines, "", "## Config, redacted", "")
	if cfg != nil {
		lines = append(lines, redact("", reflect.ValueOf(*cfg))...)
	}
	lines = append(lines, "", "## Recent errors", "")
	for _, line := range recent {
		lines = append(lines, "- "+line)
	}
	return strings.Join(lines, "\n") + "\n"
}

// redact lists a config's values. Text is shown only for keys that are known to
// say nothing of the owner, so that a key added later is hidden until it is named here.
func redact(key string, v reflect.Value) (lines []string) {
	shown := []string{
		"timezone", "model.roles", "model.provider", "model.name", "model.effort", "model.api", "model.tools",
		"sandbox.kind", "sandbox.image", "sandbox.network",
	}
	line := func(value any) []string { return []string{fmt.Sprintf("    %s = %v", key, value)} }
	if words, ok := v.Interface().(fmt.Stringer); ok && v.Kind() == reflect.Struct {
		return line(words)
	}
	isNumberOrFlag := v.CanInt() || v.CanFloat() || v.Kind() == reflect.Bool
	isAccountID := strings.HasSuffix(key, ".owner")
	switch {
	case v.IsZero():
	case v.Kind() == reflect.Pointer:
		return redact(key, v.Elem())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			lines = append(lines, redact(key, v.Index(i))...)
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" && name != "-" {
				lines = append(lines, redact(strings.TrimPrefix(key+"."+name, "."), value)...)
			}
		}
	case key == "model.base_url":
		if address, err := url.Parse(v.String()); err == nil {
			return line(address.Scheme + "://" + address.Host)
		}
	case slices.Contains(shown, key), isNumberOrFlag && !isAccountID:
		return line(v.Interface())
	default:
		return line("(set)")
	}
	return lines
}
