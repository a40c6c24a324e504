package bridgetest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/event"
)

// RunTerminal puts `mull send` and `mull log` through the cases that apply: a terminal has no strangers
// and no rate limits.
func RunTerminal(t *testing.T) {
	for name, test := range map[string]func(*trial){
		"duplicates": (*trial).duplicates, "kills": (*trial).kills, "long text": (*trial).longText,
		"files": (*trial).files,
	} {
		t.Run(name, func(t *testing.T) {
			With(t, func(t *testing.T, r *Rig) {
				c, seen := &trial{Rig: r, Service: &Service{}, t: t, parts: 1}, r.Stream.Last()
				c.relay = func() {
					c.send()
					seen = c.show(seen)
				}
				test(c)
			})
		})
	}
}

// send types each post that has not been taken.
func (c *trial) send() {
	posts, _ := c.Waiting()
	for _, p := range posts {
		args := []string{"send", "--from", fmt.Sprint("user", p.User), "--id", fmt.Sprint(p.N), p.Text}
		if p.File != "" {
			path := filepath.Join(c.t.TempDir(), "a.txt")
			c.Must(os.WriteFile(path, []byte(p.File), 0o600))
			args = append(args, "--file", path)
		}
		if c.Owner(args...).Exit == 0 {
			c.Ack(p.N, p.N)
		}
	}
}

// show delivers user 2's answers after seen, and returns the last that was shown.
func (c *trial) show(seen int64) int64 {
	log := c.Owner("log", "--json", "--conversation", "terminal:user2", "--type", "say", "--range",
		fmt.Sprintf("%d-", seen+1))
	for line := range strings.Lines(log.Stdout) {
		e := event.Unpack[event.Event]([]byte(line))
		p := Post{User: 2, Text: e.Text}
		for _, f := range e.Files {
			p.File = c.ReadFile("desk" + strings.TrimPrefix(f.Path, c.App.Box.Info().Desk))
		}
		if c.Deliver(p) != None {
			break
		}
		seen = e.Seq
	}
	return seen
}
