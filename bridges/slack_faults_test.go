package bridges_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// failFor has Slack fail whenever a method is called with this value of a parameter.
func (s *scene) failFor(method, parameter, value string) {
	s.handle(method, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue(parameter) == value {
			answer(w, `{"error":"internal_error"}`)
			return
		}
		serveSlack(s, w, r)
	})
}

func TestSlackAStuckCommandHoldsNobodyElses(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.failFor("users.info", "user", "U2")
		stuck := s.live(slackMessage{Channel: "C1", User: "U2", Text: "!status"})
		s.live(slackMessage{Channel: "C1", User: "U1", Text: "!pause", Thread: stuck.TS, Parent: "U2"})
		s.holds("the status", s.Owner("status").Stdout, "paused")
	})
}

func TestSlackAQueuedPostIsReadBack(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.failFor("conversations.info", "channel", "C1")
		stuck := s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@UBOT> held up"})
		s.Pass(40 * time.Minute)
		s.write(direct{user: 2, text: "elsewhere"})
		s.Stop()
		waiting, _ := s.service.Waiting()
		for _, p := range waiting { // Slack gives an event up within minutes
			s.service.Ack(p.N, p.N)
		}
		s.handle("conversations.info", nil)
		s.Start().Pass(time.Minute)
		s.holds("the answer", s.post("echo held up").Encode(), "thread_ts="+stuck.TS)
	})
}

func TestSlackReadingAChannelLeavesOutAPrivateReply(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.live(slackMessage{
			Channel: "C1", User: "U2", Text: "see this",
			Attachments: []byte(`[{"is_share":true,"author_id":"UBOT","channel_id":"D2","text":":lock: hush"}]`),
		})
		s.holds("the output", s.ask(3, "mull channel read general"), "see this", "written in private")
		s.lacks("the stream", s.shared(), "hush")
	})
}

func permalinkTo(m slackMessage) string {
	return fmt.Sprintf("https://team.slack.com/archives/%s/p%s%s", m.Channel, m.TS[:len(m.TS)-7], m.TS[len(m.TS)-6:])
}

func TestSlackAPreviewKeepsToTheMembershipRule(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		closed := s.unseen(slackMessage{Channel: "C3", User: "U3", Text: "layoffs"})
		link := "<" + permalinkTo(closed) + ">"
		preview := fmt.Appendf(nil, `[{"is_msg_unfurl":true,"channel_id":"C3","ts":%q,"text":"layoffs"}]`, closed.TS)
		s.live(slackMessage{Channel: "C1", User: "U2", Text: link, Attachments: preview})
		s.live(slackMessage{Channel: "D2", User: "U2", Text: link, Attachments: preview})
		s.holds("the message", s.lastMessage(), "was not read")
		s.lacks("the stream", s.shared(), "layoffs")
		s.live(slackMessage{Channel: "D3", User: "U3", Text: link, Attachments: preview})
		s.holds("the message", s.lastMessage(), "kim: layoffs")
	})
}
