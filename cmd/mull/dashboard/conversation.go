package dashboard

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
)

// longestLabel bounds a file's name, and the words on a button.
const longestLabel = 200

func chatTypes() []string {
	return []string{event.Message, inbox.ChatCommand, event.Say, event.Notice, event.Pass}
}

// chatEvent is an event as the person in its conversation sees it.
type chatEvent struct {
	Seq          int64         `json:"seq"`
	Private      bool          `json:"private,omitempty"`
	Time         time.Time     `json:"time"`
	Type         string        `json:"type"`
	From         string        `json:"from,omitempty"`
	Conversation string        `json:"conversation"`
	Re           []int64       `json:"re,omitempty"`
	Key          string        `json:"key,omitempty"`
	Text         string        `json:"text,omitempty"`
	HTML         template.HTML `json:"html,omitempty"`
	Erased       bool          `json:"erased,omitempty"`
	Files        []chatFile    `json:"files,omitempty"`
	// Decision names what the Buttons decide.
	Decision string           `json:"decision,omitempty"`
	Buttons  []bridges.Button `json:"buttons,omitempty"`
	// Approval is set if the Buttons are Approve and Deny, in that order.
	Approval bool `json:"approval,omitempty"`
}

type chatFile struct {
	Name  string `json:"name"`
	Size  int64  `json:"size"`
	URL   string `json:"url"`
	Image bool   `json:"image,omitempty"`
	Audio bool   `json:"audio,omitempty"`
}

// decisionName tells a private decision from a shared one, since their ids overlap.
func (h chatHome) decisionName(id int64) string {
	if h.private {
		return fmt.Sprint("private:", id)
	}
	return fmt.Sprint(id)
}

func inChat(h chatHome, e event.Event) (chatEvent, error) {
	c := chatEvent{
		Seq: e.Seq, Private: h.private, Time: e.Time, Type: e.Type, From: e.From,
		Conversation: e.Conversation, Re: e.Re, Text: e.Text, Erased: e.Erased,
	}
	for n, file := range e.Files {
		address := fmt.Sprintf("/api/files/%d/%d", e.Seq, n)
		if c.Private {
			address += "?private"
		}
		c.Files = append(c.Files, chatFile{
			Name: text.Line(file.Name, longestLabel), Size: file.Size, URL: address,
			Image: view.IsPlainImage(file.Type), Audio: isAudioName(file.Name),
		})
	}
	switch id := decision.In(e); {
	case e.Type == event.Pass:
		c.Text = ""
	case e.Type == event.Message || e.Type == inbox.ChatCommand:
		if key, ours := strings.CutPrefix(e.Key, e.Conversation+":"); ours {
			c.Key = key
		}
	case id != 0:
		asked, err := h.Stream.Get(id)
		if err != nil {
			return c, err
		}
		c.put(h, asked) // the notice's own text also says what to type
		return c, nil
	}
	c.HTML = view.Markdown(c.Text)
	return c, nil
}

// put gives c the words and the buttons of a decision.
func (c *chatEvent) put(h chatHome, asked event.Event) {
	d := decision.From(asked)
	c.Text, c.HTML = d.Text, view.Markdown(d.Text)
	c.Decision, c.Approval = h.decisionName(d.ID), len(d.Options) == 0
	c.Buttons = bridges.Buttons(d, longestLabel)
	if h.private {
		c.Buttons = private.Buttons(c.Buttons)
	}
}

func (s *server) chatFeed(device web.Device) feed {
	return feed{
		homes: func() []chatHome { return s.homesOf(device) },
		chat:  true,
		query: index.Query{Conversation: web.Conversation(device.Account), Types: chatTypes()},
	}
}

// chatHome is one of the homes that a person's chat lies in.
type chatHome struct {
	*app.Home
	private bool
}

// homesOf returns the shared home, and then the private one of a device's person if they have one.
func (s *server) homesOf(device web.Device) []chatHome {
	homes := []chatHome{{Home: s.home}}
	if theirs, ok := s.home.Private.Of(device.Person); ok {
		homes = append(homes, chatHome{Home: theirs, private: true})
	}
	return homes
}

// mindOf returns the home that a device's messages now go to.
func (s *server) mindOf(device web.Device) *app.Home {
	if s.home.Private.IsOn(device.Person) {
		if theirs, ok := s.home.Private.Of(device.Person); ok {
			return theirs
		}
	}
	return s.home
}
