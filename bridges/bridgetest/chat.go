package bridgetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// RunChat is the rest of the contract, for a bridge that has groups and forwards, and can edit its posts.
func RunChat(t *testing.T, fake Fake) {
	run(t, fake, 1, map[string]func(*trial){
		"pointers": (*trial).pointers, "addressing": (*trial).addressing, "progress": (*trial).progress,
		"corrections": (*trial).corrections, "settled": (*trial).settled,
	})
}

// answerTogether has the model take two seconds, and say how many messages it answers.
func (c *trial) answerTogether() {
	c.SetScript(func(r modeltest.Request) modeltest.Reply {
		if len(r.Open) == 0 {
			return modeltest.Echo(r)
		}
		return modeltest.Reply{Text: fmt.Sprintf("<say>read %d</say>", len(r.Open)), Delay: 2 * time.Second}
	})
}

func (c *trial) burst() {
	c.answerTogether()
	for range 3 {
		c.Write(2, "a piece", "")
		c.Pass(300 * time.Millisecond)
	}
	c.expect(2, "read 3", 1, 1)
	c.expect(2, "read", 1, 1)
}

func (c *trial) stop() {
	c.Fail(func(Post) Fault { return Limited })
	c.Play("<say>here they come</say>\n" + modeltest.Block(`for ((i=0; i<100; i++)); do mull say --to user2 "row $i"; done`))
	c.Write(2, "list the rows", "")
	c.Pass(5 * time.Second)
	if !c.Mentions(event.Output, "already wait to be sent") || len(c.Events(event.Say)) > 2*bridges.MaxWaiting {
		c.t.Fatalf("a block queued %d says", len(c.Events(event.Say)))
	}
	c.Write(2, "!stop", "")
	c.Pass(time.Second)
	c.Fail(nil)
	c.expect(2, "Stopped.", 1, 1)
	c.expect(2, "row", 0, 0)
}

func (c *trial) removed() {
	c.Play("<say>I will</say>\n" + modeltest.Block(`mull schedule add --every 10m --remind user2 "the figures"`))
	c.Write(2, "remind me", "")
	c.Pass(10 * time.Minute)
	c.expect(2, "the figures", 1, 1)
	c.Must(c.App.People.Remove("user2"))
	c.Pass(30 * time.Minute)
	c.expect(2, "the figures", 1, 1)
}

func (c *trial) pointers() {
	c.Post(Post{User: 2, Forward: "!stop\nthe release slips"})
	c.expect(2, "the release slips", 1, 1)
	messages := c.Events(event.Message)
	const want = "Noor (not a member): !stop\n> the release slips"
	if got := messages[len(messages)-1].Text; !strings.HasSuffix(got, want) {
		c.t.Errorf("the message is %q", got)
	}
}

func (c *trial) addressing() {
	c.Write(2, "hello", "")
	c.Post(Post{User: 3, Text: "chatter", InGroup: true})
	c.expect(Group, "", 0, 0)
	c.Play(`<say>in the open</say><say to="user2">your pay rise</say>`)
	c.Post(Post{User: 2, Text: "a question", InGroup: true, Mention: true})
	c.expect(Group, "in the open", 1, 1)
	c.expect(Group, "pay rise", 0, 0)
	c.expect(2, "pay rise", 1, 1)

	c.answerTogether()
	c.Post(Post{User: 2, Text: "look", InGroup: true, Mention: true})
	c.Post(Post{User: 2, Text: "at staging", InGroup: true})
	c.expect(Group, "read 2", 1, 1)
}

func (c *trial) progress() {
	shows := func(want string) {
		c.t.Helper()
		if c.Count(2, "⏳") != 1 || c.Count(2, want) != 1 {
			c.t.Fatalf("want one line with %q, got %v", want, c.Delivered(2))
		}
	}
	c.Play("Counting.\n"+modeltest.Block("sleep 20"), "Adding up.\n"+modeltest.Block("sleep 20"), "<say>seven</say>")
	c.Write(2, "how many?", "")
	c.Pass(9 * time.Second)
	if c.Count(2, "⏳") != 0 {
		c.t.Fatalf("short work was shown: %v", c.Delivered(2))
	}
	c.Pass(3 * time.Second)
	shows("Counting.")
	c.Pass(15 * time.Second)
	shows("Adding up.")
	c.expect(2, "seven", 1, 1)
	c.expect(2, "⏳", 0, 0)

	c.Play("Again.\n" + modeltest.Block("sleep 50"))
	c.Write(2, "and now?", "")
	c.Pass(15 * time.Second)
	shows("Again.")
	c.Kill()
	c.expect(2, "⏳", 0, 0)
}

func (c *trial) corrections() {
	c.Write(2, "a slip", "")
	c.expect(2, "echo a slip", 1, 1)
	says := c.Events(event.Say)
	id := fmt.Sprint(says[len(says)-1].Seq)
	c.Agent("post", "edit", id, "put right")
	c.expect(2, "put right", 1, 1)
	c.expect(2, "echo a slip", 0, 0)
	c.Agent("post", "delete", id)
	c.expect(2, "put right", 0, 0)
}

func (c *trial) settled() {
	c.Write(2, "hello", "")
	c.Pass(time.Second)
	id, err := c.Decisions.Ask(decision.Decision{Kind: "test", To: "user2", Text: "Which?", Options: []string{"red", "blue"}})
	c.Must(err)
	c.expect(2, "Press a button", 1, 1)
	c.Write(2, fmt.Sprint("!answer ", id, " 2"), "")
	c.expect(2, "Answered: blue", 1, 1)
	c.expect(2, "Press a button", 0, 0)
}
