package bridgetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

// Rig is a running kernel, and a Service for each of its bridges. Users 2 to 5 are members.
type Rig struct {
	*apptest.World
	Services []*Service
	disk     *streamtest.Fillable
}

// With runs test in fake time.
func With(t *testing.T, test func(*testing.T, *Rig), fakes ...Fake) {
	apptest.Run(t, "[loop]\nbackoff_base = \"1h\"\n", func(t *testing.T, w *apptest.World) {
		r := &Rig{World: w, disk: &streamtest.Fillable{FS: stream.Dir(w.Options.Home.Path("stream"))}}
		var links []bridges.Link
		for _, fake := range fakes {
			s := &Service{}
			r.Services, links = append(r.Services, s), append(links, fake(t, s))
			defer s.Drop()
		}
		defer w.Stop()
		w.Options.FS = r.disk
		w.Options.Bridges = func(*config.Config, func(string) string) []bridges.Link { return links }
		w.Start()
		for _, link := range links {
			for user := 2; user <= 5; user++ {
				w.Send(fmt.Sprint("user", user), "hello")
				w.Must(w.App.People.Link(fmt.Sprint("user", user),
					fmt.Sprintf("%s:%s%d", link.Name, link.Owner[:len(link.Owner)-1], user)))
			}
		}
		w.Pass(time.Second)
		test(t, r)
	})
}

// Kill restarts the kernel, and lets it store nothing on its way out.
func (r *Rig) Kill() {
	r.disk.Full.Store(true)
	for _, s := range r.Services {
		s.Drop()
	}
	r.Stop()
	r.disk.Full.Store(false)
	r.Start()
}

// Count is how many posts to a user hold text.
func (s *Service) Count(user int, text string) int {
	return len(slices.DeleteFunc(s.Delivered(user), func(p Post) bool { return !strings.Contains(p.Text, text) }))
}

// Run puts a bridge through the contract. repeats is how often it may repeat a send that is in doubt: 0 or 1.
func Run(t *testing.T, fake Fake, repeats int) {
	run(t, fake, repeats, map[string]func(*trial){
		"duplicates": (*trial).duplicates, "faults": (*trial).faults, "kills": (*trial).kills,
		"long text": (*trial).longText, "files": (*trial).files, "stranger": (*trial).stranger, "rest": (*trial).rest,
		"burst": (*trial).burst, "stop": (*trial).stop, "removed": (*trial).removed,
	})
}

func run(t *testing.T, fake Fake, repeats int, tests map[string]func(*trial)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			With(t, func(t *testing.T, r *Rig) {
				test(&trial{Rig: r, Service: r.Services[0], t: t, repeats: repeats, parts: 3})
			}, fake)
		})
	}
}

type trial struct {
	*Rig
	*Service
	t       *testing.T
	repeats int
	// parts is the fewest posts that a long text takes.
	parts int
	// relay, if set, plays the service's side whenever time passes.
	relay func()
}

// Pass lets time go by.
func (c *trial) Pass(d time.Duration) {
	if c.relay != nil {
		c.relay()
		defer c.relay()
	}
	c.Rig.Pass(d)
}

func (c *trial) expect(user int, text string, least, most int) {
	c.t.Helper()
	c.Pass(time.Minute)
	if n := c.Count(user, text); n < least || n > most {
		c.t.Fatalf("user %d got %q %d times, want %d to %d; got %v, logged %q",
			user, text, n, least, most, c.Delivered(user), c.Logged())
	}
}

func (c *trial) duplicates() {
	c.Write(2, "once", "")
	c.expect(2, "echo once", 1, 1)
	c.Repeat()
	c.Drop()
	c.Write(2, "later", "")
	c.expect(2, "echo later", 1, 1)
	c.expect(2, "echo once", 1, 1)
}

func (c *trial) faults() {
	c.Fail(func(p Post) Fault { return map[int]Fault{2: Limited, 4: Refused}[p.User] })
	for _, user := range []int{2, 2, 3, 4} {
		c.Write(user, fmt.Sprint("at ", time.Now().Unix()), "")
		c.Pass(time.Second)
	}
	c.expect(3, "echo", 1, 1)
	c.expect(2, "echo", 0, 0)
	tells := func(e event.Event) bool { return e.Wake && strings.Contains(e.Text, "not delivered") }
	if !slices.ContainsFunc(c.Events(event.Observation), tells) {
		c.t.Error("the mind was not told of a refused say")
	}
	c.Fail(nil)
	c.expect(2, "echo", 2, 2)
	if c.Delivered(2)[0].Text >= c.Delivered(2)[1].Text {
		c.t.Errorf("out of order: %v", c.Delivered(2))
	}
	next := Cut
	c.Fail(func(Post) (f Fault) { f, next = next, None; return f })
	c.Write(2, "in doubt", "")
	c.expect(2, "echo in doubt", 1, 1+c.repeats)
}

func (c *trial) kills() {
	for stage, arrange := range []func(){
		func() { c.disk.Full.Store(true) },
		func() {
			c.SetScript(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Delay: time.Hour} })
		},
		func() { c.Fail(func(Post) Fault { return Limited }) },
		func() { c.Fail(func(Post) Fault { c.disk.Full.Store(true); return None }) },
	} {
		arrange()
		c.Write(2, fmt.Sprint("stage ", stage), "")
		c.Pass(5 * time.Second)
		c.Fail(nil)
		c.SetScript(modeltest.Echo)
		c.Kill()
		c.expect(2, fmt.Sprint("echo stage ", stage), 1, 1+c.repeats*(stage/3))
	}
}

func (c *trial) longText() {
	var lines, got []string
	for n := range 600 {
		lines = append(lines, fmt.Sprintf("line %d 😀 a<b && c", n))
	}
	c.Play("<say>```go\n" + strings.Join(lines, "\n") + "\n```</say>")
	c.Write(2, "show me", "")
	c.expect(2, "line ", c.parts, 20)
	for _, p := range c.Delivered(2) {
		isFence := func(line string) bool { return strings.HasPrefix(line, "```") }
		got = append(got, slices.DeleteFunc(strings.Split(p.Text, "\n"), isFence)...)
	}
	if !slices.Equal(got, lines) {
		c.t.Errorf("got %d lines, starting %q", len(got), got[:2])
	}
}

func (c *trial) files() {
	c.Write(2, "keep this", "its bytes")
	c.expect(2, "echo keep this", 1, 1)
	messages := c.Events(event.Message)
	m := messages[len(messages)-1]
	if len(m.Files) != 1 || c.ReadFile("desk"+strings.TrimPrefix(m.Files[0].Path, c.App.Box.Info().Desk)) != "its bytes" {
		c.t.Fatalf("the message is %q with %v", m.Text, m.Files)
	}
	c.Must(c.Stream.Record(event.Event{Type: event.Say, Conversation: m.Conversation, Files: m.Files}))
	c.Pass(time.Minute)
	if !slices.ContainsFunc(c.Delivered(2), func(p Post) bool { return p.File == "its bytes" }) {
		c.t.Errorf("the file was not sent: %v, %v", c.Delivered(2), c.App.Outbox.Backlogs())
	}
}

func (c *trial) stranger() {
	c.Write(Stranger, "poison", "")
	c.Write(Stranger, "poison", "")
	c.expect(Stranger, "", 1, 1)
	c.expect(Owner, "May I talk with them?", 1, 1)
	if strings.Contains(c.Agent("log", "--json").Stdout, "poison") {
		c.t.Error("a stranger's text is in the stream")
	}
	pending, err := c.Decisions.List()
	c.Must(err)
	c.Write(2, fmt.Sprint("!approve ", pending[0].ID), "")
	c.expect(2, "only the owner can answer", 1, 1)
	c.Write(Owner, fmt.Sprint("/approve ", pending[0].ID), "")
	c.expect(Stranger, "has let you in", 1, 1)
	c.Write(Stranger, "thanks", "")
	c.expect(Stranger, "echo thanks", 1, 1)
	c.expect(Stranger, "shared with the team", 1, 1)
}

func (c *trial) rest() {
	c.Pass(6 * time.Minute) // past the day's measurement of the disk
	before := c.Stream.Last()
	c.Pass(20 * time.Minute)
	if c.Stream.Last() != before {
		c.t.Errorf("a rest added %d events", c.Stream.Last()-before)
	}
	c.Fail(func(Post) Fault { return Limited })
	c.Write(2, "history", "")
	c.Pass(5 * time.Second) // until an attempt has been refused
	c.Must(c.Stream.Record(bridges.Settle()))
	c.Fail(nil)
	c.expect(2, "history", 0, 0)
}
