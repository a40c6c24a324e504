package app_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/app/upkeep"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

func TestABlockThatFillsTheDiskIsStoppedAndTheReserveGivesRoom(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		const size = 24 << 20
		var taken atomic.Int64
		reserve := func() int64 {
			if info, err := os.Stat(w.Options.Home.Path("reserve")); err == nil {
				return info.Size()
			}
			return 0
		}
		w.Options.Volume = func() (upkeep.Volume, error) {
			return upkeep.Volume{Size: size, Free: size - taken.Load() - reserve()}, nil
		}
		w.Start().Play(modeltest.Block("sleep 20; echo finished"))
		whole := reserve()
		w.Send(event.Owner, "download it")
		w.Pass(time.Second)
		taken.Store(size - whole)
		w.Pass(time.Second)
		if !w.Mentions(event.Output, "killed, because the disk filled") || reserve() >= whole {
			t.Errorf("the reserve went from %d to %d, and the outputs are %+v", whole, reserve(), w.Events(event.Output))
		}
		requests := w.Requests(event.Mind)
		if !w.Mentions(event.Notice, "nearly full") || !strings.Contains(requests[len(requests)-1].Text, "nearly full") {
			t.Error("the owner and the mind were not both warned")
		}
		taken.Store(0)
		if w.Pass(time.Minute); reserve() != whole || strings.Contains(w.Owner("status").Stdout, "The disk is nearly full") {
			t.Errorf("with room again, the reserve is %d of %d:\n%s", reserve(), whole, w.Owner("status").Stdout)
		}
	})
}

// onePost is a service that offers one post until it is taken.
type onePost struct {
	posts chan bridges.Post
	sent  chan string
}

func (s onePost) Run(ctx context.Context, host bridges.Host) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case post := <-s.posts:
			if _, err := host.Hear(ctx, post); err != nil {
				s.posts <- post
				return err
			}
		}
	}
}

func (s onePost) Send(_ context.Context, out bridges.Outgoing) error {
	s.sent <- out.Chat + ": " + out.Text + "\n"
	return nil
}

func TestTheSenderAndTheOwnerAreToldOnceWhileNothingCanBeStored(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		disk := &streamtest.Fillable{FS: stream.Dir(w.Options.Home.Path("stream"))}
		service := onePost{make(chan bridges.Post, 1), make(chan string, 100)}
		w.Options.FS = disk
		w.Options.Bridges = func(*config.Config, func(string) string) []bridges.Link {
			return []bridges.Link{{Name: "chat", Owner: "1", Bridge: service}}
		}
		w.Start().Owner("people", "admit", "chat:2", "--as", "kim")
		disk.Full.Store(true)
		service.posts <- bridges.Post{ID: "a", Chat: "2", Sender: bridges.Sender{ID: "2"}, Direct: true, Text: "hello"}
		w.Pass(30 * time.Minute)
		disk.Full.Store(false)
		w.Pass(5 * time.Minute)
		var sent string
		for len(service.sent) > 0 {
			sent += <-service.sent
		}
		for _, want := range []string{"1: I cannot store anything", "2: I cannot save your message", "2: echo hello"} {
			if strings.Count(sent, want) != 1 {
				t.Errorf("want %q once in:\n%s", want, sent)
			}
		}
	})
}
