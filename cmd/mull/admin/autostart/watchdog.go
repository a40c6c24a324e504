package autostart

import (
	"context"
	"fmt"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/mull-agent/mull/internal/clock"
)

// Watchdog tells systemd that the daemon is ready, and then that it is alive for
// as long as alive returns nil. Under anything else it returns at once.
func Watchdog(ctx context.Context, alive func() error) error {
	interval, err := daemon.SdWatchdogEnabled(false)
	for state := daemon.SdNotifyReady; err == nil; state = daemon.SdNotifyWatchdog {
		var heard bool
		if heard, err = daemon.SdNotify(false, state); err != nil {
			break
		}
		if !heard || interval == 0 || !clock.Wait(ctx, clock.System{}, interval/3, nil) {
			return nil
		}
		err = alive()
	}
	return fmt.Errorf("telling systemd that mull is alive: %w", err)
}
