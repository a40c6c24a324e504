package dashboard

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
)

func chatTypes() []string {
	return []string{event.Message, bridges.ChatCommand, event.Say, event.Notice, event.Pass}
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
}

type chatFile struct {
	Name  string `json:"name"`
	Size  int64  `json:"size"`
	URL   string `json:"url"`
	Image bool   `json:"image,omitempty"`
}

func decisionName(k *kernel.Kernel, id int64) string {
	if k.Shared != nil {
		return fmt.Sprint("private:", id)
	}
	return fmt.Sprint(id)
}

func inChat(k *kernel.Kernel, e event.Event) (chatEvent, error) {
	c := chatEvent{
		Seq: e.Seq, Private: k.Shared != nil, Time: e.Time, Type: e.Type, From: e.From,
		Conversation: e.Conversation, Re: e.Re, Text: e.Text, Erased: e.Erased,
	}
	for n, file := range e.Files {
		address := fmt.Sprintf("/api/files/%d/%d", e.Seq, n)
		if c.Private {
			address += "?private"
		}
		c.Files = append(c.Files, chatFile{Name: text.Line(file.Name, 200), Size: file.Size, URL: address, Image: isPlainImage(file.Type)})
	}
	switch id := decision.In(e); {
	case e.Type == event.Pass:
		c.Text = ""
	case e.Type == event.Message || e.Type == bridges.ChatCommand:
		if key, ours := strings.CutPrefix(e.Key, e.Conversation+":"); ours {
			c.Key = key
		}
	case id != 0:
		asked, err := k.Stream.Get(id)
		if err != nil {
			return c, err
		}
		c.Text = asked.Text // the notice's own text also says what to type
		c.Decision, c.Buttons = decisionName(k, id), bridges.Buttons(decision.From(asked), 200)
		if c.Private {
			c.Buttons = private.Buttons(c.Buttons)
		}
	}
	c.HTML = view.Markdown(c.Text)
	return c, nil
}

func (s *server) chatFeed(device web.Device) feed {
	return feed{
		kernels: func() []*kernel.Kernel { return s.kernelsOf(device) }, chat: true,
		query: index.Query{Conversation: web.Conversation(device.Account), Types: chatTypes()},
	}
}

// chatStatus is how one person's chat stands.
type chatStatus struct {
	Person  string `json:"person"`
	Private bool   `json:"private"`
	// Doing is the activity of the mind that they are talking to, and Busy whether that is work or a wait.
	Doing string `json:"doing"`
	Busy  bool   `json:"busy"`
	// Waiting counts their messages there that have no answer.
	Waiting int `json:"waiting"`
	// Decisions are those that wait for them, named as in chatEvent.
	Decisions []string `json:"decisions"`
}

// chatStatus also returns a channel that closes when the activity changes.
func (s *server) chatStatus(device web.Device) (chatStatus, <-chan struct{}, error) {
	status := chatStatus{Person: device.Person, Private: s.k.InPrivate(device.Person), Decisions: []string{}}
	mind := s.k // the one that they are talking to
	for _, k := range s.kernelsOf(device) {
		pending, err := k.Decisions.List()
		if err != nil {
			return status, nil, err
		}
		for _, d := range pending {
			if d.To == device.Person {
				status.Decisions = append(status.Decisions, decisionName(k, d.ID))
			}
		}
		if status.Private {
			mind = k
		}
	}
	activity, changed := mind.Loop.Activity()
	status.Doing = cmp.Or(activity.Doing, "waking")
	status.Busy = activity.Doing == loop.Thinking || activity.Doing == loop.Working
	if s.k.Budget.IsPaused() {
		status.Doing, status.Busy = "paused", false
	}
	open, _ := mind.Inbox.Open()
	for _, m := range open {
		if m.Conversation == web.Conversation(device.Account) {
			status.Waiting++
		}
	}
	return status, changed, nil
}

// kernelsOf returns the shared kernel, and then the private one of a device's person if they have one.
func (s *server) kernelsOf(device web.Device) []*kernel.Kernel {
	if private := s.k.PrivateOf(device.Person); private != nil {
		return []*kernel.Kernel{s.k, private}
	}
	return []*kernel.Kernel{s.k}
}
