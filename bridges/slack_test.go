package bridges_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/mull-agent/mull/bridges"
	bt "github.com/mull-agent/mull/bridges/bridgetest"
	"github.com/mull-agent/mull/bridges/slack"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
)

type slackMessage struct {
	Type        string          `json:"type"`
	Subtype     string          `json:"subtype,omitempty"`
	Channel     string          `json:"channel"`
	User        string          `json:"user,omitempty"`
	Text        string          `json:"text"`
	TS          string          `json:"ts"`
	Thread      string          `json:"thread_ts,omitempty"`
	Latest      string          `json:"latest_reply,omitempty"`
	Edited      json.RawMessage `json:"edited,omitempty"`
	Files       json.RawMessage `json:"files,omitempty"`
	Attachments json.RawMessage `json:"attachments,omitempty"`
	Blocks      json.RawMessage `json:"blocks,omitempty"`
	BotID       string          `json:"bot_id,omitempty"`
	Parent      string          `json:"parent_user_id,omitempty"`
	Changed     *slackMessage   `json:"message,omitempty"`
	Previous    *slackMessage   `json:"previous_message,omitempty"`
	id          int
}

func slackDialect() dialect {
	return dialect{
		name: "slack", userPrefix: "U", send: "chat.postMessage", check: "auth.test", serve: serveSlack, direct: slackDirect,
		unknown: `"events_api","payload":{"type":"event_callback","event":{"type":"novel"}}`,
		revoked: func(w http.ResponseWriter, _ *http.Request) { answer(w, `{"error":"token_revoked"}`) },
		link: func(client *http.Client) bridges.Link {
			return slack.New(config.Slack{Owner: "U1", Mute: []string{"#noise"}, APIURL: "http://slack.invalid/api"}, "xoxb-"+secret, "xapp-"+secret, client).Link()
		},
		press: func(s *scene, user int, command string) {
			s.emit(fmt.Sprintf(`"interactive","payload":{"type":"block_actions","trigger_id":"%s","user":{"id":"U%d"},"channel":{"id":"D%[2]d"},`+
				`"message":{"ts":"%[1]s"},"actions":[{"type":"button","block_id":"b","value":%[3]q}]}`, slackNow(), user, command))
		},
	}
}

func slackNow() string {
	return fmt.Sprintf("%d.%06d", time.Now().Unix(), time.Now().Nanosecond()/1000)
}

// slackChannel describes a conversation. C3 is private, with only user 3 in it.
func slackChannel(id string) string {
	names := map[string]string{"C1": "general", "C2": "noise", "C3": "board"}
	return fmt.Sprintf(`{"id":%q,"is_im":%t,"is_private":%t,"name":%q}`, id, id[0] == 'D', id == "C3", names[id])
}

func serveSlack(s *scene, w http.ResponseWriter, r *http.Request) {
	switch method := path.Base(r.URL.Path); method {
	case "link":
		serveSocket(s.service, w, r, func(conn *websocket.Conn, p bt.Post) error {
			return conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"envelope_id":"%d","type":%s}`, p.N, p.Text))
		})
	case "users.conversations":
		answer(w, `{"ok":true,"channels":[%s,%s,%s]}`, slackChannel("C1"), slackChannel("C2"), slackChannel("D2"))
	case "conversations.info", "conversations.open":
		answer(w, `{"ok":true,"channel":%s}`, slackChannel(cmp.Or(r.FormValue("channel"), "D"+strings.TrimPrefix(r.FormValue("users"), "U"))))
	case "conversations.history", "conversations.replies":
		root := r.FormValue("ts")
		s.mu.Lock()
		page := slices.DeleteFunc(slices.Clone(s.history), func(m slackMessage) bool {
			return m.Channel != r.FormValue("channel") || (m.Thread != root && m.TS != root)
		})
		s.mu.Unlock()
		if root == "" {
			slices.Reverse(page)
		}
		answer(w, `{"ok":true,"messages":%s}`, event.Pack(page))
	case "conversations.members":
		answer(w, `{"ok":true,"members":["U3","UBOT"]}`)
	case "users.info":
		profile := map[string]string{"U4": `,"real_name":"Noor Haddad","tz":"Asia/Tokyo"`}[r.FormValue("user")]
		answer(w, `{"ok":true,"user":{"team_id":"T","is_restricted":%t%s}}`, number(r.FormValue("user")) == bt.Stranger, profile)
	default:
		answer(w, `{"ok":true,"user_id":"UBOT","team_id":"T","url":"ws://slack.invalid/link"}`)
	}
}

// unseen adds a message to Slack's history, with no event.
func (s *scene) unseen(m slackMessage) slackMessage {
	s.Pass(time.Second)
	m.Type, m.TS = "message", cmp.Or(m.TS, slackNow())
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.history {
		if s.history[i].TS == m.Thread {
			s.history[i].Latest = m.TS
		}
	}
	s.history = append(s.history, m)
	return m
}

func (s *scene) slackEvent(m slackMessage) {
	s.emit(fmt.Sprintf(`"events_api","payload":{"type":"event_callback","event":%s}`, event.Pack(m)))
}

func (s *scene) live(m slackMessage) slackMessage {
	m = s.unseen(m)
	s.slackEvent(m)
	return m
}

func slackDirect(s *scene, d direct) {
	m := slackMessage{id: d.id, Channel: fmt.Sprint("D", d.user), User: fmt.Sprint("U", d.user), Text: d.text}
	if d.file != "" {
		m.Subtype, m.Files = "file_share", fmt.Appendf(nil, `[{"id":%q,"name":%[1]q,"size":%d,"subtype":%q,"url_private_download":"http://slack.invalid/file/%[1]s"}]`,
			d.file, d.size, map[bool]string{true: "slack_audio"}[d.voice])
	}
	for _, old := range s.history {
		if d.quote != "" && old.Text == d.quote {
			m.Thread = old.TS
		} else if d.edit && old.id == d.id {
			m.TS, m.Edited = old.TS, fmt.Appendf(nil, `{"ts":%q}`, slackNow())
			s.slackEvent(slackMessage{Type: "message", Subtype: "message_changed", Channel: m.Channel, TS: slackNow(), Changed: &m, Previous: &old})
			return
		}
	}
	s.live(m)
}

func TestSlackThreads(t *testing.T) {
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		root := s.unseen(slackMessage{Channel: "C1", User: "U3", Text: "<@UBOT> from before the first connection", TS: "900000000.000001"})
		s.unseen(slackMessage{Channel: "C1", User: "U9", Text: "poison", Thread: root.TS})
		mention := s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@UBOT> look", Thread: root.TS})
		mention.Type = "app_mention"
		s.slackEvent(mention)
		s.live(slackMessage{Channel: "C1", User: "U3", Text: "follow-up &lt;!channel&gt;", Thread: root.TS})
		s.holds("the answer", s.post("echo look").Encode(), "thread_ts="+root.TS, "kim", "left+out")
		s.lacks("the answer", s.post("echo follow-up").Get("text"), "<!")
		if got := s.called("reactions.add"); len(got) != 1 || got[0].Get("timestamp") != mention.TS {
			t.Errorf("the reactions are %v", got)
		}

		s.Stop()
		s.unseen(slackMessage{Channel: "C1", User: "U2", Text: "missed in the thread", Thread: root.TS})
		s.unseen(slackMessage{Channel: "D2", User: "U2", Text: "missed directly"})
		s.Pass(time.Hour)
		s.Start().Pass(time.Minute)
		s.holds("the answer", s.post("echo missed in the thread").Encode(), "thread_ts="+root.TS)
		s.post("echo missed directly")
		s.Start().Pass(time.Minute)
		s.lacks("the stream", s.shared(), "poison")
		if len(s.messages()) != 4 || len(s.called("reactions.add")) != 2 {
			t.Errorf("the messages are %q, with the reactions %v", s.messages(), s.called("reactions.add"))
		}
	})
}

func TestSlackRefusesToShowAThread(t *testing.T) {
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		s.handle("conversations.replies", func(w http.ResponseWriter, _ *http.Request) { answer(w, `{"error":"not_allowed_token_type"}`) })
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@UBOT> look", Thread: "900000000.000001"})
		s.post("could not be read")
		s.Start().Pass(time.Minute)
		s.handle(s.send, func(http.ResponseWriter, *http.Request) {
			s.handle(s.send, nil)
			panic(http.ErrAbortHandler)
		})
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "in doubt", Thread: "900000000.000001"})
		s.Pass(time.Minute)
		s.holds("the status", s.Owner("status").Stdout, "connected, 0 unsent")
		if len(s.posts("echo in doubt")) != 2 {
			t.Errorf("the posts are %v", s.called(s.send))
		}
	})
}

func TestSlackTalkAndDeletions(t *testing.T) {
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "chatter"})
		s.live(slackMessage{Channel: "C2", User: "U2", Text: "muted"})
		m := s.live(slackMessage{Channel: "C2", User: "U2", Text: "<@UBOT> still heard"})
		s.slackEvent(slackMessage{Type: "message", Subtype: "message_changed", Channel: "C2", TS: slackNow(), Changed: &m, Previous: &m}) // a preview
		s.slackEvent(slackMessage{Type: "message", Subtype: "message_deleted", Channel: "C2", TS: slackNow(), Previous: &m})
		s.holds("the answer", s.post("echo still heard").Encode(), "thread_ts="+m.TS)
		s.holds("the stream", s.shared(), "sam: chatter", "sam deleted message")
		s.lacks("the stream", s.shared(), "muted")
		if len(s.messages()) != 1 || s.unacknowledged() != 0 {
			t.Errorf("the messages are %q, and %d events wait", s.messages(), s.unacknowledged())
		}
	})
}

func TestSlackCatchesUpBeforeALivePost(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.Stop()
		s.unseen(slackMessage{Channel: "D2", User: "U2", Text: "!private"})
		s.unseen(slackMessage{Channel: "D2", User: "U2", Text: "hush one"})
		s.handle("conversations.history", func(w http.ResponseWriter, r *http.Request) {
			linger(r.Context(), 10*time.Second)
			serveSlack(s, w, r)
		})
		s.Start()
		s.write(direct{user: 2, text: "hush two"})
		s.Pass(time.Minute)
		s.post("🔒 echo hush one")
		s.post("🔒 echo hush two")
		s.lacks("the shared stream", s.shared(), "hush")
	})
}

func TestSlackHearsNoDirectMessageUnlessItCanReadThoseItMissed(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.Stop()
		s.unseen(slackMessage{Channel: "D2", User: "U2", Text: "!private"})
		s.handle("conversations.history", func(w http.ResponseWriter, _ *http.Request) { answer(w, `{"error":"missing_scope"}`) })
		s.Start()
		s.write(direct{user: 2, text: "hush"})
		s.Pass(time.Minute)
		s.holds("the status", s.Owner("status").Stdout, "failed", "lacks a scope")
		s.handle("conversations.history", nil)
		s.Pass(10 * time.Minute)
		s.post("🔒 echo hush")
		s.lacks("the shared stream", s.shared(), "hush")
	})
}

func TestSlackCheckNamesScopes(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.handle("auth.test", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-OAuth-Scopes", strings.Join(slack.Scopes()[1:], ","))
			serveSlack(s, w, r)
		})
		s.handle("apps.connections.open", func(w http.ResponseWriter, _ *http.Request) { answer(w, `{"error":"invalid_auth"}`) })
		s.holds("the check", fmt.Sprint(s.checked()), "scopes app_mentions:read;", "app-level token is wrong")
	})
}
