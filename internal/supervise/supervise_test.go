package supervise

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyWorkersThatChangedAreRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var log []string
		note := func(line string) {
			mu.Lock()
			defer mu.Unlock()
			log = append(log, line)
		}
		worker := func(name, version string) Worker {
			return Worker{Name: name, Version: version, Run: func(ctx context.Context) {
				note("start " + name + version)
				<-ctx.Done()
				time.Sleep(time.Second) // so that a new version would overtake it, if it could
				note("stop " + name + version)
			}}
		}
		var wanted atomic.Pointer[[]Worker]
		set := New(func() []Worker { return *wanted.Load() })
		want := func(workers ...Worker) {
			wanted.Store(&workers)
			set.Refresh()
			time.Sleep(time.Minute)
		}

		want(worker("a", "1"))
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { set.Run(ctx) })
		synctest.Wait()
		want(worker("a", "1"), worker("b", "1"))
		want(worker("a", "1"), worker("b", "2"))
		want(worker("b", "2"))
		cancel()
		running.Wait()

		if got := strings.Join(log, ", "); got != "start a1, start b1, stop b1, start b2, stop a1, stop b2" {
			t.Error(got)
		}
	})
}
