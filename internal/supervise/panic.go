package supervise

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

// Panic is the error that a panic becomes.
type Panic struct {
	Value any
	// Where names the functions that were running, innermost first.
	Where string
}

func (p *Panic) Error() string {
	return fmt.Sprintf("a bug in mull: %v (in %s); please report it", p.Value, p.Where)
}

// Catch calls do, and returns a *Panic if it panics.
func Catch(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{Value: value, Where: callers()}
		}
	}()
	return do()
}

// callers describes the top of the stack that is panicking.
func callers() string {
	const ownFrames, shown = 3, 4
	counters := make([]uintptr, 32)
	frames := runtime.CallersFrames(counters[:runtime.Callers(ownFrames, counters)])
	var places []string
	for more := true; more && len(places) < shown; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") {
			places = append(places, fmt.Sprintf("%s:%d", path.Base(frame.Function), frame.Line))
		}
	}
	return strings.Join(places, " < ")
}

type logKey struct{}

// WithLog returns a context under which Keep reports panics to log.
func WithLog(ctx context.Context, log *slog.Logger) context.Context {
	return context.WithValue(ctx, logKey{}, log)
}

// Keep calls run until it returns without a panic, or ctx ends. After a panic it
// waits a second, doubling to five minutes.
func Keep(ctx context.Context, run func(context.Context)) {
	const longestWait = 5 * time.Minute
	log, ok := ctx.Value(logKey{}).(*slog.Logger)
	if !ok {
		log = slog.Default()
	}
	for failures := 0; ; failures++ {
		began := time.Now()
		err := Catch(func() error {
			run(ctx)
			return nil
		})
		if err == nil {
			return
		}
		log.Error(err.Error())
		if time.Since(began) > longestWait {
			failures = 0
		}
		if !clock.Wait(ctx, clock.System{}, clock.Backoff(time.Second, longestWait, failures), nil) {
			return
		}
	}
}
