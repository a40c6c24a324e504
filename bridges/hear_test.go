package bridges_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	bt "github.com/mull-agent/mull/bridges/bridgetest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

// bare is a bridge whose posts a test hands to the host itself.
type bare struct{ host bridges.Host }

func (b *bare) Run(ctx context.Context, host bridges.Host) error {
	b.host = host
	<-ctx.Done()
	return nil
}

func (*bare) Send(context.Context, bridges.Outgoing) error { return nil }

func TestChannels(t *testing.T) {
	b := &bare{}
	bt.With(t, func(t *testing.T, r *bt.Rig) {
		hear := func(id, from string, p bridges.Post) {
			p.ID, p.Sender.ID, p.Chat, p.Channel, p.Time = id, from, "C", bridges.Channel{ID: "C", Name: "General"}, time.Now()
			_, err := b.host.Hear(t.Context(), p)
			r.Must(err)
			r.Pass(time.Second)
		}
		for n := range 40 {
			hear(fmt.Sprint(n), "2", bridges.Post{Text: "talk"})
		}
		hear("a", "9", bridges.Post{Text: "poison"})
		hear("b", "3", bridges.Post{Text: "beep", Mention: true, Sender: bridges.Sender{Bot: true}})
		hear("c", "2", bridges.Post{Text: "look", Mention: true, Thread: true, Earlier: func(context.Context) ([]bridges.Post, error) {
			return []bridges.Post{{Sender: bridges.Sender{ID: "9"}, Text: "the root"}, {Sender: bridges.Sender{ID: "9"}, Text: "poison"}, {Sender: bridges.Sender{ID: "3"}, Text: "before"}}, nil
		}})
		hear("d", "3", bridges.Post{Text: "follow-up", Thread: true})
		hear("d", "3", bridges.Post{Text: "mended", Thread: true, Edit: "1"})
		hear("e", "3", bridges.Post{Direct: true, Files: []inbox.Attachment{{Name: "big", Size: inbox.MaxFile + 1}}})
		r.Must(r.App.People.Remove("user3"))
		hear("f", "3", bridges.Post{Text: "poison", Mention: true, Sender: bridges.Sender{Member: true}})

		log := r.Agent("log", "--json").Stdout
		for text, want := range map[string]bool{"poison": false, "echo beep": false, "the root": true, "more talk here": true, "user3: before": true, "echo follow-up": true, "A correction": true, "over the limit": true} {
			if strings.Contains(log, text) != want {
				t.Errorf("%q in the stream: want %t", text, want)
			}
		}
		shown := slices.DeleteFunc(r.Events(event.Observation), func(e event.Event) bool { return e.Branch != event.Mind || e.From == "" })
		if to, err := r.Inbox.Address("#general"); to != "bare:C" || len(shown) != 30 {
			t.Errorf("#general is %q (%v), with %d observations", to, err, len(shown))
		}
		if read := r.Agent("channel", "read", "general"); strings.Count(read.Stdout, "user2: talk") != 40 {
			t.Errorf("reading the channel gave %+v", read)
		}
		for command, want := range map[string]string{"/pause": "Only the owner", "!budget 5": "only the owner", "/status": "bare: connecting", "/stop": "Nothing", "/help": "/answer"} {
			if got := r.Owner("send", "--wait", "--from", "user2", command); !strings.Contains(got.Stdout, want) {
				t.Errorf("%s gave %+v", command, got)
			}
		}
	}, func(*testing.T, *bt.Service) bridges.Link { return bridges.Link{Name: "bare", Owner: "1", Bridge: b} })
}
