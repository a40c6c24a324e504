package bridges_test

import (
	"testing"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

// namesKim marks the "@kim_x" that a Telegram message starts with.
const namesKim = `,"entities":[{"type":"mention","offset":0,"length":6}]`

func TestTelegramANameCanAnswerTheAgent(t *testing.T) {
	on(t, telegramDialect(), func(_ *testing.T, s *scene) {
		s.inGroup(-5, 1, 2, "@kim_x", namesKim+`,"reply_to_message":{"from":{"id":7000,"is_bot":true},"text":"Who?"}`)
		s.post("echo @kim_x")
	})
}

func TestSlackANameUnderTheAgentsPostIsOverheard(t *testing.T) {
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		root := s.unseen(slackMessage{Channel: "C1", User: "UBOT", Text: "Who should take it?"})
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@U3>", Thread: root.TS, Parent: "UBOT"})
		got := s.Events(event.Message)
		if len(got) != 1 || !event.Unpack[inbox.MessageData](got[0].Data).Overheard {
			t.Errorf("the messages are %+v", got)
		}
	})
}

func TestCommandsForOthersDrawNoNotice(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		const toKim = `,"reply_to_message":{"from":{"id":3},"text":"how is it going?"}`
		s.inGroup(-5, 1, 2, "/private@other_bot hush", "")
		s.inGroup(-5, 2, 2, "@kim_x /private is what you want, hush", namesKim)
		s.inGroup(-5, 3, 2, "try /private for hush", "")
		s.inGroup(-5, 4, 2, "/status", toKim)
		if posts := s.called(s.send); len(posts) > 0 {
			t.Errorf("the posts are %v", posts)
		}
		s.inGroup(-5, 5, 2, "/stop@ada_bot", toKim)
		s.post("Nothing that you asked for")
		s.inGroup(-5, 6, 2, "@ada_bot ok /private: hush", "")
		if posts := s.called(s.send); len(posts) != 2 {
			t.Errorf("the posts are %v", posts)
		}
		s.lacks("the stream", s.shared(), "hush")
	})
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@U3> !private is what you want, hush"})
		if posts := s.called(s.send); len(posts) > 0 {
			t.Errorf("the posts are %v", posts)
		}
		s.lacks("the stream", s.shared(), "hush")
	})
}
