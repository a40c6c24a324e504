package bridges_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func (s *scene) lastMessage() string {
	s.T.Helper()
	all := s.messages()
	if len(all) == 0 {
		s.T.Fatalf("there is no message; logged %q", s.Logged())
	}
	return all[len(all)-1]
}

// ask has a member ask in their direct chat for a block to be run, and returns its output.
func (s *scene) ask(user int, block string) string {
	s.Play("<say>on it</say>\n" + modeltest.Block(block))
	s.write(direct{id: int(s.Stream.Last()), user: user, text: "please"})
	outputs := s.Events(event.Output)
	return outputs[len(outputs)-1].Text
}

func TestSlackContent(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		for attachment, want := range map[string][]string{
			`{"blocks":[{"type":"table","rows":[[{"type":"raw_text","text":"a<b"},null,{"type":"raw_number","value":1207},` +
				`{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":"old","style":{"strike":true}}]}]}]]}]}`: {"| a<b |  | 1207 | ~old~ |"},
			`{"title":"Disk","ts":17,"fields":[{"title":"Host","value":"db1"}],"blocks":[{"type":"novel"}]}`:                                                                   {"Disk", "Host: db1", "cannot read: novel"},
			`{"is_share":true,"author_id":"U3","channel_name":"ops","text":"see <#C1>","files":[{"name":"plan.txt","url_private_download":"http://slack.invalid/file/plan"}]}`: {"from #ops", "> kim: see #general", "plan.txt is attached"},
		} {
			s.live(slackMessage{Channel: "D2", User: "U2", Text: "this", Attachments: []byte("[" + attachment + "]")})
			s.holds("the message", s.lastMessage(), want...)
		}
		s.handle("lease", func(w http.ResponseWriter, _ *http.Request) { answer(w, "<!DOCTYPE html><html>Sign in</html>") })
		s.write(direct{user: 2, file: "lease", size: 5000})
		s.holds("the message", s.lastMessage(), "was not taken")
	})
}

func TestSlackNamesAndZones(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.Play(`<say>@Noor, see #general. Not @channel, a@kim or ` + "`@kim`" + `</say><say to="noor">2*3 of __init__.py</say>`)
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@UBOT> tell <@U4>, not <@U9>"})
		s.holds("the message", s.lastMessage(), "tell @noor, not @someone (not a member)")
		s.post("<@U4>, see <#C1>. Not @channel, a@kim or `@kim`")
		s.holds("the post to noor", s.post("__init__").Encode(), "channel=D4", "mrkdwn=false")

		s.holds("the schedule", s.ask(4, `mull schedule add --at 09:00 --remind noor rota`), "09:00 JST")
		s.holds("the prompt", s.Owner("prompt").Stdout, `name="Noor Haddad"`, "Asia/Tokyo", `place="public #general"`)

		root := s.live(slackMessage{Channel: "D2", User: "U2", Text: "first"})
		s.live(slackMessage{Channel: "D2", User: "U2", Text: "in a thread", Thread: root.TS})
		s.ask(4, `mull say --to sam "at the top"`)
		s.lacks("the post to sam", s.post("at the top").Encode(), "thread_ts")
	})
}

func TestSlackReadsOnlyWhatTheAskerCan(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		link := func(m slackMessage) string {
			return fmt.Sprintf("<https://team.slack.com/archives/%s/p%s>", m.Channel, strings.Replace(m.TS, ".", "", 1))
		}
		s.live(slackMessage{Channel: "C3", User: "U3", Text: "hello"})
		open := s.unseen(slackMessage{Channel: "C1", User: "U9", Text: "a guest's post"})
		closed := s.unseen(slackMessage{Channel: "C3", User: "U3", Text: "layoffs"})
		own := s.unseen(slackMessage{Channel: "D3", User: "U3", Text: "layoffs"})
		s.unseen(slackMessage{Channel: "C1", User: "U3", Text: "standup"})

		s.write(direct{user: 2, text: link(open) + link(closed) + link(own)})
		s.holds("the message", s.lastMessage(), "a guest's post", "was not read")
		read := s.ask(2, "mull channel read general; mull channel read board; mull channel read noise; mull channel read slack:D3")
		s.holds("the output", read, "kim: standup", "left out", "is not in", "is muted", "direct chat cannot be read")
		s.lacks("the output", read, "guest")
		s.lacks("the mind's own reading", s.Agent("channel", "read", "board").Stdout, "layoffs")
		s.lacks("the stream", s.shared(), "layoffs")
		s.holds("the output", s.ask(3, "mull channel read '#board'"), "kim: layoffs")
	})
}

func TestSlackAppsAreOffered(t *testing.T) {
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		alert := func(words string) slackMessage {
			blocks := fmt.Sprintf(`[{"type":"section","text":{"type":"mrkdwn","text":%q}}]`, words)
			return s.live(slackMessage{Channel: "C1", BotID: "B7", Subtype: "bot_message", Blocks: []byte(blocks)})
		}
		alert("poison")
		alert("poison")
		s.press(s, 1, s.buttons("An app posts in general")[0])
		root := alert("disk full")
		s.holds("the stream", s.shared(), "disk full")
		s.lacks("the stream", s.shared(), "poison")
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@UBOT> look", Thread: root.TS})
		s.holds("the message", s.lastMessage(), "disk full")
		if len(s.posts("admitted")) > 0 {
			t.Errorf("an app was answered: %v", s.called(s.send))
		}
	})
}

func TestSlackBystandersDrawNoNotice(t *testing.T) {
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		root := s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@UBOT> the wifi?"})
		s.Owner("pause")
		before := len(s.called(s.send))
		s.Pass(time.Minute)
		s.live(slackMessage{Channel: "C1", User: "U2", Text: "<@U3> lunch?", Thread: root.TS})
		s.live(slackMessage{Channel: "C1", User: "U3", Text: "yes", Thread: root.TS})
		s.Pass(time.Minute)
		if len(s.called(s.send)) != before || len(s.messages()) != 2 {
			t.Errorf("the messages are %q, and the posts %v", s.messages(), s.called(s.send))
		}
	})
}

func TestSlackControlDoesNotWaitForTheReadBack(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.Stop()
		s.unseen(slackMessage{Channel: "C1", User: "U2", Text: "<@UBOT> missed here"})
		s.unseen(slackMessage{Channel: "C2", User: "U2", Text: "<@UBOT> missed there"})
		s.handle("conversations.history", func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("channel") != "C2" {
				answer(w, `{"error":"internal_error"}`)
				return
			}
			serveSlack(s, w, r)
		})
		s.Start()
		s.write(direct{user: 2, text: "waits"})
		s.write(direct{user: 2, text: "!stop"})
		s.post("Nothing that you asked for")
		s.live(slackMessage{Channel: "C1", User: "U3", Text: "<@UBOT> new"})
		s.post("echo new")
		s.Pass(time.Minute)
		s.post("echo missed there")
		s.lacks("the stream", s.shared(), "waits")
		s.handle("conversations.history", nil)
		s.Pass(2 * time.Minute)
		s.post("echo waits")
		s.post("echo missed here")
	})
}

func TestSlackHearsAReplyToItsGreeting(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		s.Must(s.Stream.Record(bridges.Settle())) // as if mull had never run
		s.Stop()
		s.handle("conversations.history", func(w http.ResponseWriter, r *http.Request) {
			answer(w, `{"ok":true,"messages":[%s]}`, map[string]string{"D2": `{"user":"U1","text":"hi there","ts":"946684000.3"},` +
				`{"user":"UBOT","ts":"946684000.2","metadata":{"event_payload":{"id":"greeting"}}},` +
				`{"user":"U1","text":"THECODE","ts":"946684000.1"}`}[r.FormValue("channel")])
		})
		s.Start().Pass(time.Minute)
		s.post("echo hi there")
		s.lacks("the stream", s.shared(), "THECODE")
	})
}

func TestSlackIsShownBangsAndNoShell(t *testing.T) {
	on(t, slackDialect(), func(t *testing.T, s *scene) {
		s.write(direct{user: 1, text: "!help"})
		s.holds("the help", s.post("!stop").Get("text"), "`!private off`")
		for notice, want := range map[string]string{
			"Spent; `mull budget --today USD` raises the cap.": "Spent; `!budget USD` raises the cap.",
			"Write /detach. See /status/a and /tmp.":           "Write !detach. See /status/a and /tmp.",
			"It broke; `mull doctor` says why. I carry on.":    "It broke. I carry on. The owner can find more in my log.",
			"```\nGET /status\n```":                            "```\nGET /status\n```",
		} {
			if got := s.App.Hub.Reword(event.Event{Conversation: "slack:D1", Text: notice}); got != want {
				t.Errorf("%q is shown as %q", notice, got)
			}
		}
	})
}
