package bridges_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func TestARenamedPersonStaysPrivateAndNoNewcomerInheritsTheirHandle(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.write(direct{user: 2, text: "!private hush"})
		_, err := s.App.People.Admit("sam", "samuel")
		s.Must(err)
		s.write(direct{user: 2, text: "renamed"})
		s.post("🔒 echo renamed")
		s.Owner("send", "--from", "lee", "/private hush") // so the shared stream has no message of theirs
		s.handle("users.info", func(w http.ResponseWriter, r *http.Request) {
			answer(w, `{"ok":true,"user":{"team_id":"T","name":%q}}`, map[string]string{"U4": "Sam", "U5": "Lee"}[r.FormValue("user")])
		})
		s.write(direct{user: 4, text: "hello"})
		s.write(direct{user: 5, text: "hello"})
		s.holds("the people", s.Owner("people").Stdout, "sam2", "lee2")

		s.Must(s.App.People.Link("lee", "slack:U5"))
		s.write(direct{user: 5, text: "it is me"})
		s.post("🔒 echo it is me")
	})
}

func TestWhatWasPrivateBeforeARenameIsNotReadBackIntoTheSharedStream(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		for _, text := range []string{"!private", "hush", "!private off"} {
			s.write(direct{user: 2, text: text})
		}
		_, err := s.App.People.Admit("sam", "samuel")
		s.Must(err)
		s.Start().Pass(time.Minute)
		s.write(direct{user: 2, text: "in the open"})
		s.lacks("a shared answer", s.post("echo in the open").Get("text"), "🔒")
		s.lacks("the shared stream", s.shared(), "hush")
	})
}

func TestAPrivateConversationNeverSpeaksInAGroupOrToARemovedAccount(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		s.inGroup(-5, 1, 9, "@ada_bot let me in", "")
		_, err := s.App.People.Admit("telegram:9", "lee")
		s.Must(err)
		s.Owner("send", "--from", "lee", "/private")
		tell := func(words string) {
			theirs, _ := s.App.Private.Of("lee")
			s.Must(theirs.Inbox.Tell(t.Context(), "lee", "", words))
			s.Pass(time.Minute)
		}
		tell("hush one")
		if chat := s.post("hush one").Get("chat_id"); chat != "9" {
			t.Errorf("it went to the chat %s", chat)
		}
		s.write(direct{id: 2, user: 9, text: "here I am"})
		s.Must(s.App.People.Remove("telegram:9"))
		tell("hush two")
		if posts := s.posts("hush two"); len(posts) > 0 {
			t.Errorf("a removed account was sent %v", posts)
		}
	})
}

func TestRemovingSomeoneClosesTheirMessages(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		s.SetScript(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Delay: time.Hour} })
		s.write(direct{id: 1, user: 2, text: "on Telegram"})
		s.Send("sam", "at the terminal")
		s.Send(event.Owner, "mine")
		s.Must(s.App.People.Remove("Sam"))
		if open, _ := s.Inbox.Open(); len(open) != 1 || open[0].From != event.Owner {
			t.Errorf("still open: %+v", open)
		}
	})
}
