package bridges_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/telegram"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func telegramDialect() dialect {
	return dialect{
		name: "telegram", send: "sendMessage", check: "getMe", serve: serveTelegram, direct: telegramDirect,
		unknown: `"novel":{}`,
		revoked: func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			answer(w, `{"error_code":401,"description":"Unauthorized"}`)
		},
		link: func(client *http.Client) bridges.Link {
			return telegram.New(config.Telegram{Owner: 1, Mute: []string{"-6"}, APIURL: "http://telegram.invalid"}, "7000:"+secret, client).Link()
		},
		press: func(s *scene, user int, command string) {
			s.emit(fmt.Sprintf(`"callback_query":{"id":"%d","from":{"id":%d},"data":%q,"message":{"message_id":1,"date":%[1]d,"chat":{"id":%[2]d,"type":"private"}}}`,
				time.Now().Unix(), user, command))
		},
	}
}

func serveTelegram(s *scene, w http.ResponseWriter, r *http.Request) {
	switch path.Base(r.URL.Path) {
	case "getMe":
		answer(w, `{"ok":true,"result":{"id":7000,"is_bot":true,"username":"ada_bot"}}`)
	case "getUpdates":
		var updates []string
		for _, p := range poll(s.service, r) {
			updates = append(updates, fmt.Sprintf(`{"update_id":%d,%s}`, p.N, p.Text))
		}
		answer(w, `{"ok":true,"result":[%s]}`, strings.Join(updates, ","))
	case "getFile":
		answer(w, `{"ok":true,"result":{"file_path":%q}}`, r.FormValue("file_id"))
	case "sendMessage", "editMessageText":
		answer(w, `{"ok":true,"result":{"message_id":1}}`)
	default:
		answer(w, `{"ok":true,"result":true}`)
	}
}

func telegramDirect(s *scene, d direct) {
	kind, more := "message", ""
	switch {
	case d.edit:
		kind, more = "edited_message", fmt.Sprint(`,"edit_date":`, time.Now().Unix())
	case d.quote != "":
		more = fmt.Sprintf(`,"reply_to_message":{"from":{"id":%d},"text":%q}`, d.user, d.quote)
	case d.voice:
		more = fmt.Sprintf(`,"voice":{"file_id":%q,"duration":3}`, d.file)
	case d.file == "picture":
		more = `,"photo":[{"file_id":"thumbnail"},{"file_id":"picture"}]`
	case d.file != "":
		more = fmt.Sprintf(`,"document":{"file_id":%q,"file_name":%[1]q,"file_size":%d}`, d.file, d.size)
	}
	s.emit(fmt.Sprintf(`%q:{"message_id":%d,"date":%d,"from":{"id":%d},"chat":{"id":%[4]d,"type":"private"},"text":%q%s}`, kind, d.id, time.Now().Unix(), d.user, d.text, more))
}

func (s *scene) inGroup(group, id, user int, text, more string) {
	s.emit(fmt.Sprintf(`"message":{"message_id":%d,"from":{"id":%d},"chat":{"id":%d,"type":"supergroup","title":"Team"},"text":%q%s}`, id, user, group, text, more))
}

func TestTelegramGroups(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		s.inGroup(-5, 1, 2, "chatter", "")
		s.inGroup(-6, 2, 2, "muted", "")
		s.inGroup(-5, 3, 9, "poison", "")
		s.inGroup(-5, 4, 2, "😀 @Ada_bot look", `,"entities":[{"type":"mention","offset":3,"length":8}],"message_thread_id":3,"reply_to_message":{"from":{"id":9},"text":"pointed at"}`)
		s.inGroup(-5, 5, 2, "@ada_bot in a topic", `,"is_topic_message":true,"message_thread_id":77,"reply_to_message":{"from":{"id":7000},"forum_topic_created":{}}`)
		s.inGroup(-5, 6, 3, "why?", `,"reply_to_message":{"from":{"id":7000},"text":"all of it"},"quote":{"text":"of it"}`)
		s.inGroup(-5, 7, 3, "/status@ada_bot", "")
		s.inGroup(-5, 8, 3, "/status@other_bot", "")

		look := s.post("look")
		s.holds("the answer", look.Get("chat_id")+look.Get("reply_parameters")+look.Get("text"), "-5", `"message_id":4`, "(not a member): pointed at")
		s.lacks("an answer outside a topic", look.Encode(), "message_thread_id")
		s.holds("an answer in a topic", s.post("echo in a topic").Encode(), "message_thread_id=77")
		s.holds("the answer", s.post("why?").Get("text"), "you: all of it", "picked out")
		s.post("spent today")
		s.holds("the stream", s.shared(), "sam: chatter")
		s.lacks("the stream", s.shared(), "poison")
		s.lacks("the stream", s.shared(), "muted")
		if len(s.messages()) != 3 {
			t.Errorf("the messages are %q", s.messages())
		}
	})
}

func TestTelegramTyping(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		s.SetScript(func(r modeltest.Request) modeltest.Reply {
			reply := modeltest.Echo(r)
			reply.Delay = 20 * time.Second
			return reply
		})
		for id, text := range []string{"shared", "/private hush"} {
			before := len(s.called("sendChatAction"))
			s.write(direct{id: id + 1, user: 2, text: text})
			s.Pass(time.Minute)
			if n := len(s.called("sendChatAction")) - before; n < 4 || n > 6 {
				t.Errorf("typing was shown %d times in the 20 seconds that %q took", n, text)
			}
		}
	})
}

func TestTelegramRefusals(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		s.handle(s.send, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.FormValue("chat_id") == "-5":
				answer(w, `{"error_code":400,"description":"upgraded","parameters":{"migrate_to_chat_id":-1001234567890}}`)
			case r.FormValue("parse_mode") != "":
				answer(w, `{"error_code":400,"description":"can't parse entities"}`)
			default:
				serveTelegram(s, w, r)
			}
		})
		s.inGroup(-5, 1, 1, "@ada_bot **bold**", "")
		s.holds("the plain answer", s.post("echo **bold**").Encode(), "chat_id=-1001234567890")
		s.holds("the status", s.Owner("status").Stdout, "connected, 0 unsent")
		if len(s.posts("echo <b>bold</b>")) != 2 {
			t.Errorf("the posts are %v", s.called(s.send))
		}
		s.inGroup(-6, 2, 1, "", `,"migrate_to_chat_id":-1006`)
		s.holds("the log", strings.Join(s.Logged(), "\n"), "now has the id -1006")
	})
}

func TestTelegramSecondPoller(t *testing.T) {
	on(t, telegramDialect(), func(_ *testing.T, s *scene) {
		s.handle("getUpdates", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusConflict)
			answer(w, `{"error_code":409,"description":"Conflict: terminated by other getUpdates request"}`)
		})
		s.Pass(20 * time.Minute)
		s.holds("the status", s.Owner("status").Stdout, "failed", "another program is polling")
		s.post("another program is polling")
		s.handle("getUpdates", nil)
		s.write(direct{id: 1, user: 2, text: "again"})
		s.Pass(6 * time.Minute)
		s.post("echo again")
	})
}
