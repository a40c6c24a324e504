package bridges_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// fromSam writes a message with these fields in sam's direct chat, or in a group, and lets no time pass.
func (s *scene) fromSam(kind string, chat, id int, fields string) {
	chatType := map[bool]string{true: "private", false: "supergroup"}[chat > 0]
	s.service.Write(0, fmt.Sprintf(`%q:{"message_id":%d,"date":%d,"from":{"id":2},"chat":{"id":%d,"type":%q,"title":"Team"},%s}`,
		kind, id, time.Now().Unix(), chat, chatType, fields), "")
}

func TestTelegramContent(t *testing.T) {
	on(t, telegramDialect(), func(_ *testing.T, s *scene) {
		s.emit(`"message":{"message_id":1,"from":{"id":3,"username":"kim_k"},"chat":{"id":3,"type":"private"},"text":"hi"}`)
		for id, c := range []struct{ fields, want string }{
			{`"text":"😀 old new x @kim_k","entities":[{"type":"strikethrough","offset":3,"length":3},{"type":"code","offset":11,"length":1},` +
				`{"type":"text_link","offset":7,"length":3,"url":"https://a.example"},{"type":"mention","offset":13,"length":6}]`,
				"😀 ~~old~~ [new](https://a.example) `x` @kim"},
			{`"poll":{"question":"Lunch?","options":[{"text":"noon","voter_count":2}]}`, "Lunch?]\n- noon (2 votes)"},
			{`"location":{},"venue":{"title":"Mill","address":"1 Quay","location":{"latitude":1.5}}`, "Mill, 1 Quay, at 1.50000"},
			{`"text":"due?","reply_to_message":{"from":{"id":3},"document":{"file_id":"bill","file_name":"bill.pdf"}}`, "bill.pdf is attached"},
			{`"text":"true?","quote":{"text":"prices rise"},"external_reply":{"origin":{"type":"channel","chat":{"id":-7,"title":"News"}}}`, "> News (not a member): prices rise"},
			{`"hologram":{"a":1}`, "cannot read: hologram"},
			{`"text":"kept","poll":{"question":7}`, "kept\n[It holds something that mull cannot read: poll"},
			{`"rich_message":{"blocks":[{"type":"paragraph","text":["a ",{"type":"bold","text":"b"}]}]}`, "\na b"},
		} {
			s.fromSam("message", 2, id+2, c.fields)
			s.Pass(10 * time.Second)
			s.holds("the message", s.lastMessage(), c.want)
		}
	})
}

func TestTelegramAlbumSharesItsCaptionsMention(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		for id, caption := range []string{"", "@ada_bot which?", ""} {
			s.fromSam("message", -5, id+1, fmt.Sprintf(`"media_group_id":"7","caption":%q,"photo":[{"file_id":"picture"}]`, caption))
			s.Pass(400 * time.Millisecond)
		}
		s.Pass(time.Minute)
		if got := s.Events(event.Message); len(got) != 1 || len(got[0].Files) != 3 || got[0].Text != "which?" {
			t.Errorf("the messages are %+v", got)
		}
	})
}

func TestTelegramAnAnswerWaitsForAForwardsFile(t *testing.T) {
	on(t, telegramDialect(), func(_ *testing.T, s *scene) {
		s.handle("slow", func(w http.ResponseWriter, r *http.Request) {
			linger(r.Context(), 5*time.Second)
			answer(w, "words")
		})
		s.SetScript(func(r modeltest.Request) modeltest.Reply {
			if len(r.Open) == 0 {
				return modeltest.Echo(r)
			}
			return modeltest.Reply{Text: fmt.Sprintf("<say>read %d</say>", len(r.Open)), Delay: time.Second}
		})
		s.fromSam("message", 2, 1, `"text":"what is this?"`)
		s.fromSam("message", 2, 2, `"forward_origin":{"type":"hidden_user","sender_user_name":"Al"},"document":{"file_id":"slow"}`)
		s.Pass(time.Minute)
		s.holds("the answer", s.post("read").Get("text"), "read 2")
	})
}

func TestTelegramEditsThatChangeNoWord(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		for id, start := range []string{"@ada_bot ", "talk of "} {
			s.fromSam("message", -5, id+1, fmt.Sprintf(`"text":"%sfive"`, start))
			for _, word := range []string{"five", "six", " six", "five"} {
				s.Pass(time.Minute)
				s.fromSam("edited_message", -5, id+1, fmt.Sprintf(`"edit_date":%d,"text":"%s%s"`, time.Now().Unix(), start, word))
			}
			s.Pass(time.Minute)
		}
		if talk := strings.Count(s.shared(), "talk of"); len(s.messages()) != 3 || talk != 3 {
			t.Errorf("the messages are %q, and there are %d of talk", s.messages(), talk)
		}
	})
}

func TestTelegramPlacesAndCommands(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		s.inGroup(-5, 1, 1, "/pause", `,"reply_to_message":{"from":{"id":8000,"is_bot":true},"text":"track 3"}`)
		s.inGroup(-5, 2, 3, "@ada_bot hello @sam", "")
		s.post(`echo hello <a href="tg://user?id=2">@sam</a>`)

		s.Play(`<say>I will</say><say to="kim">your pay rise</say>`)
		s.write(direct{id: 3, user: 1, text: "tell kim"})
		if len(s.posts("pay rise")) > 0 || !s.Mentions(event.Error, "only in a group") {
			t.Errorf("the posts are %v", s.called(s.send))
		}
		s.write(direct{id: 4, user: 3, text: "/start"})
		s.post("Write to me as you would")
		s.holds("the output", s.ask(1, "mull say --to kim 'your pay rise'"), "Said to kim")
		s.holds("the post", s.post("pay rise").Encode(), "chat_id=3")

		menus := s.called("setMyCommands")
		s.lacks("everyone's menu", menus[0].Get("commands"), `"pause"`)
		s.holds("the owner's menu", menus[1].Get("commands"), `"pause"`, `"stop"`)
	})
}

func TestProgressKeepsToItsConversation(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		s.Owner("pause")
		s.write(direct{id: 1, user: 2, text: "count them"})
		s.write(direct{id: 2, user: 3, text: "my diagnosis"})
		s.Play("First sam, then kim's diagnosis.\n" + modeltest.Block("sleep 15"))
		s.Owner("resume")
		s.Pass(time.Minute)
		s.holds("the line", s.post("⏳").Encode(), "chat_id=2", "Working+on+it", "disable_notification=true")

		s.holds("the prompt", s.Owner("prompt").Stdout, "first line of the note")

		s.PlayAs(budget.Private, "A hush job.\n"+modeltest.Block("sleep 15"))
		s.write(direct{id: 3, user: 2, text: "/private go"})
		s.Pass(time.Minute)
		s.post("🔒 ⏳ A hush job.")
		if leaks := s.filesWith("hush", "private"); len(leaks) > 0 {
			t.Errorf("private words are in %q", leaks)
		}
	})
}
