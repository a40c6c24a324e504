package surroundings

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/sandbox"
)

// commonPrograms are those that a model reaches for without checking.
const commonPrograms = "git gh curl wget jq rg sqlite3 python3 pip3 uv node npm go cargo java ruby perl " +
	"gcc make unzip pandoc pdftotext ffmpeg convert chromium"

// sandboxSection says what the sandbox can reach, and how to add to it.
func (s *surroundings) sandboxSection(context.Context, kernel.Situation) string {
	cfg, info := s.k.Config().Sandbox, s.Box.Info()
	if !info.Isolated {
		return "Your blocks run on your owner's own machine, with its programs and its network. " +
			"Ask before you install anything outside your desk."
	}
	return network(cfg) + " " + howToInstall(cfg, info)
}

func network(cfg config.Sandbox) string {
	switch cfg.Network {
	case "none":
		return "Your sandbox has no network, except for any services that are listed here."
	case "allow":
		return "Your sandbox reaches only these hosts, by HTTP and HTTPS, and any services that are listed here: " +
			quote.Line(strings.Join(cfg.Allow, ", "), 400) + "."
	}
	return "Your sandbox reaches the public internet by HTTP and HTTPS, through the proxy that is set for you; " +
		"not ssh, and not private addresses."
}

func howToInstall(cfg config.Sandbox, info sandbox.Info) string {
	switch {
	case cfg.Network == "none":
		return "You are not root and can download nothing, so ask your owner for a program that is missing."
	case info.Kind == "bubblewrap" || cfg.Image == "host" || info.Image == "host":
		return "You are not root, and only your owner can add system packages. What you put in ~/.local/bin lasts."
	}
	return "You are not root: add Debian packages with `mull sandbox install NAME`. " +
		"They last, as does your home folder."
}

// programsSection ends the prompt, since the sandbox may start only after the cached part is written.
func (s *surroundings) programsSection(context.Context, kernel.Situation) string {
	programs := s.programs.Load()
	if programs == nil || len(*programs) == 0 {
		return ""
	}
	return "Your sandbox's programs include: " + strings.Join(*programs, " ")
}

// watchPrograms asks the sandbox what it has, now and then while the mind thinks. It never starts the sandbox.
func (s *surroundings) watchPrograms(ctx context.Context) {
	const askEvery, usualStart = 5 * time.Minute, 30 * time.Second
	began := s.k.Clock.Now()
	var asked time.Time
	s.k.Stream.OnEvents(ctx, func(ctx context.Context) (next time.Time, _ error) {
		now := s.k.Clock.Now()
		switch running := s.Box.Info().Running; {
		case running && now.Sub(asked) >= askEvery:
			asked = now
			s.findPrograms(ctx)
		case asked.IsZero() && now.Sub(began) < usualStart:
			next = now.Add(time.Second / 4)
		}
		return next, nil
	}, event.Thought, event.Output)
}

func (s *surroundings) findPrograms(ctx context.Context) {
	const outputBytes = 16 << 10
	output := sandbox.NewCapture(outputBytes)
	_, err := s.Box.Run(ctx, sandbox.Command{
		Script:  fmt.Sprintf(`for name in %s; do command -v "$name" >/dev/null && echo "$name"; done`, commonPrograms),
		Timeout: 10 * time.Second, Output: output,
	})
	if err != nil {
		// The sandbox warns of its own failures, and the last list is still the best that is known.
		s.k.Log.Debug("listing the sandbox's programs: " + err.Error())
		return
	}
	// Only known names are kept, so nothing else that the sandbox prints reaches the prompt.
	printed := strings.Fields(output.String())
	found := slices.DeleteFunc(strings.Fields(commonPrograms), func(name string) bool {
		return !slices.Contains(printed, name)
	})
	s.programs.Store(&found)
}
