package doctor

import (
	"context"

	"github.com/mull-agent/mull/cmd/mull/app"
)

// checkWorkers starts a guest on each worker, as a job would.
func checkWorkers(ctx context.Context, h *app.Home, found Sink) {
	for _, w := range h.Config().Workers {
		check, last := "worker "+w.Name, ""
		found.say(check, Working, "starting a guest, for up to %s", w.StartTimeout.Duration)
		system, err := h.Workers.Try(ctx, w, func(delay string) {
			if delay != "" && delay != last {
				found.say(check, Working, "%s", delay)
			}
			last = delay
		})
		found.verdict(check, err, "see to that, or to its [[worker]] in config.toml", "it runs blocks, on "+system)
	}
}
