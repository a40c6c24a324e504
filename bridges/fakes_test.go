package bridges_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/mull-agent/mull/bridges"
	bt "github.com/mull-agent/mull/bridges/bridgetest"
	"github.com/mull-agent/mull/bridges/program"
	"github.com/mull-agent/mull/bridges/slack"
	"github.com/mull-agent/mull/bridges/telegram"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
)

// number reads an id such as "U2". Anything else is 0.
func number(id string) int {
	if id == "C1" {
		return bt.Group
	}
	n, _ := strconv.Atoi(strings.TrimLeft(id, "UD"))
	return n
}

// answer writes a response. A client that has gone is part of the test.
func answer(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

func upload(r *http.Request, field string) string {
	var content strings.Builder
	if file, _, err := r.FormFile(field); err == nil {
		_, _ = io.Copy(&content, file) // a short file fails the test that sent it
	}
	return content.String()
}

func fakeTelegram(_ *testing.T, s *bt.Service) bridges.Link {
	tags := regexp.MustCompile(`<[^>]*>`)
	client := s.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch method := path.Base(r.URL.Path); method {
		case "getMe":
			answer(w, `{"ok":true,"result":{"id":7000,"is_bot":true,"username":"ada_bot"}}`)
		case "getUpdates":
			answer(w, `{"ok":true,"result":[%s]}`, telegramUpdates(s, r))
		case "getFile":
			answer(w, `{"ok":true,"result":{"file_path":%q}}`, r.FormValue("file_id"))
		case "sendChatAction", "setMyCommands":
			answer(w, `{"ok":true,"result":true}`)
		case "editMessageText", "deleteMessage":
			s.Edit(number(r.FormValue("message_id")), tags.ReplaceAllString(r.FormValue("text"), ""))
			answer(w, `{"ok":true,"result":%s}`, map[bool]string{true: "true", false: "{}"}[method == "deleteMessage"])
		case "sendMessage", "sendDocument":
			switch s.Deliver(bt.Post{User: number(r.FormValue("chat_id")), Text: html.UnescapeString(tags.ReplaceAllString(r.FormValue("text"), "")), File: upload(r, "document")}) {
			case bt.Limited:
				answer(w, `{"error_code":429,"parameters":{"retry_after":2}}`)
			case bt.Refused:
				answer(w, `{"error_code":403,"description":"blocked"}`)
			case bt.Cut:
				panic(http.ErrAbortHandler)
			default:
				answer(w, `{"ok":true,"result":{"message_id":%d}}`, s.Newest())
			}
		default:
			answer(w, "%s", s.Written(number(method)).File)
		}
	}))
	return telegram.New(config.Telegram{Owner: bt.Owner, APIURL: "http://telegram.invalid"}, "7000:token", client).Link()
}

// poll confirms what is below a poll's offset, and returns the rest or waits for more.
func poll(s *bt.Service, r *http.Request) []bt.Post {
	s.Ack(0, number(r.FormValue("offset"))-1)
	posts, changed := s.Waiting()
	if len(posts) == 0 {
		select {
		case <-changed:
		case <-r.Context().Done():
		case <-time.After(time.Duration(number(r.FormValue("timeout"))) * time.Second):
		}
	}
	return posts
}

func telegramUpdates(s *bt.Service, r *http.Request) string {
	var updates []string
	for _, p := range poll(s, r) {
		file := ""
		if p.File != "" {
			file = fmt.Sprintf(`,"document":{"file_id":"%d","file_name":"../a.txt"}`, p.N)
		}
		chat := fmt.Sprintf(`{"id":%d,"type":"private"}`, p.User)
		if p.InGroup {
			chat = fmt.Sprintf(`{"id":%d,"type":"supergroup","title":"crew"}`, bt.Group)
		}
		if p.Mention {
			p.Text = "@ada_bot " + p.Text
		}
		if p.Forward != "" {
			p.Text, file = p.Forward, `,"forward_origin":{"type":"user","sender_user":{"id":9,"first_name":"Noor"}}`
		}
		updates = append(updates, fmt.Sprintf(`{"update_id":%d,"message":{"message_id":%[1]d,"date":%d,"from":{"id":%d},"chat":%s,"text":%q%s}}`,
			p.N, time.Now().Unix(), p.User, chat, p.Text, file))
	}
	return strings.Join(updates, ",")
}

func fakeSlack(_ *testing.T, s *bt.Service) bridges.Link {
	var uploaded sync.Map
	client := s.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user := number(r.FormValue("channel"))
		switch method := path.Base(r.URL.Path); method {
		case "link":
			serveSocket(s, w, r, sendSlackEvent)
		case "file":
			answer(w, "%s", s.Written(number(r.FormValue("n"))).File)
		case "upload":
			uploaded.Store("F", upload(r, "file"))
		case "files.completeUploadExternal":
			file, _ := uploaded.Load("F")
			s.Deliver(bt.Post{User: number(r.FormValue("channel_id")), File: fmt.Sprint(file)})
			answer(w, `{"ok":true,"files":[{"id":"F"}]}`)
		case "conversations.history":
			var posts []string
			for _, p := range s.Delivered(user) {
				posts = append(posts, `{"metadata":`+p.ID+`}`)
			}
			answer(w, `{"ok":true,"messages":[%s]}`, strings.Join(posts, ","))
		case "chat.postMessage":
			switch s.Deliver(bt.Post{User: user, ID: r.FormValue("metadata"), Text: html.UnescapeString(r.FormValue("text"))}) {
			case bt.Limited:
				w.Header().Set("Retry-After", "2")
				w.WriteHeader(http.StatusTooManyRequests)
			case bt.Refused:
				answer(w, `{"error":"channel_not_found"}`)
			case bt.Cut:
				panic(http.ErrAbortHandler)
			default:
				answer(w, `{"ok":true,"ts":"%d"}`, s.Newest())
			}
		case "chat.update", "chat.delete":
			s.Edit(number(r.FormValue("ts")), r.FormValue("text"))
			answer(w, `{"ok":true}`)
		case "conversations.info":
			answer(w, `{"ok":true,"channel":{"name":"crew"}}`)
		case "users.info":
			answer(w, `{"ok":true,"user":{"team_id":"T","is_restricted":%t}}`, number(r.FormValue("user")) == bt.Stranger)
		default:
			answer(w, `{"ok":true,"user_id":"UBOT","team_id":"T","url":"ws://slack.invalid/link","upload_url":"http://slack.invalid/upload",`+
				`"file_id":"F","channel":{"id":"D%d","is_im":true}}`, number(r.FormValue("users")))
		}
	}))
	return slack.New(config.Slack{Owner: "U1", APIURL: "http://slack.invalid/api"}, "xoxb-token", "xapp-token", client).Link()
}

func sendSlackEvent(conn *websocket.Conn, p bt.Post) error {
	file := ""
	if p.File != "" {
		file = fmt.Sprintf(`{"name":"a.txt","url_private_download":"http://slack.invalid/file?n=%d"}`, p.N)
	}
	channel, shared := fmt.Sprint("D", p.User), ""
	if p.InGroup {
		channel = "C1"
	}
	if p.Mention {
		p.Text = "<@UBOT> " + p.Text
	}
	if p.Forward != "" {
		shared = fmt.Sprintf(`{"is_share":true,"author_id":"U9","author_name":"Noor","channel_id":"C7","text":%q}`, p.Forward)
	}
	return conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"type":"events_api","envelope_id":"%d","payload":{"type":"event_callback",`+
		`"event":{"type":"message","ts":"946684900.%06[1]d","channel":%q,"user":"U%d","text":%q,"files":[%s],"attachments":[%s]}}}`,
		p.N, channel, p.User, p.Text, file, shared))
}

func serveSocket(s *bt.Service, w http.ResponseWriter, r *http.Request, send func(*websocket.Conn, bt.Post) error) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	done := make(chan struct{})
	defer close(done)
	go s.Push(done, func(p bt.Post) error { return send(conn, p) })
	go func() {
		for r.Context().Err() == nil && conn.WriteControl(websocket.PingMessage, nil, time.Time{}) == nil {
			linger(r.Context(), 10*time.Second)
		}
	}()
	for {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if conn.ReadJSON(&ack) != nil {
			return
		}
		s.Ack(number(ack.ID), number(ack.ID))
	}
}

func fakeProgram(_ *testing.T, s *bt.Service) bridges.Link { return programLink(s, true) }

// fakeOlderProgram knows only the lines of the first release, and takes any but an "ack" for a "send".
func fakeOlderProgram(_ *testing.T, s *bt.Service) bridges.Link { return programLink(s, false) }

func programLink(s *bt.Service, edits bool) bridges.Link {
	return program.New(config.Bridge{Name: "chat", Owner: "1", MaxText: 2000}, "", func(context.Context, func(string)) (io.ReadWriteCloser, error) {
		near, far := s.Pipe()
		go runProgram(s, far, edits)
		return near, nil
	}).Link()
}

func runProgram(s *bt.Service, conn io.ReadWriteCloser, edits bool) {
	defer conn.Close()
	done, lines := make(chan struct{}), json.NewDecoder(conn)
	defer close(done)
	answer(conn, "{\"type\":\"ready\"%s}\n{\"type\":\"novel\"}\nnot JSON\n", map[bool]string{true: `,"edits":true`}[edits])
	go s.Push(done, func(p bt.Post) error {
		file := ""
		if p.File != "" {
			file = fmt.Sprintf(`{"name":"a.txt","data":%s}`, event.Pack([]byte(p.File)))
		}
		chat, more := p.User, `"time":"a field of the program's own"`
		if p.InGroup {
			chat, more = bt.Group, fmt.Sprintf(`"channel":"crew","mention":%t`, p.Mention)
		}
		if p.Forward != "" {
			more = fmt.Sprintf(`"forwarded":{"from":"9","name":"Noor","text":%q}`, p.Forward)
		}
		_, err := fmt.Fprintf(conn, `{"type":"message","id":"%d","chat":"%d","from":"%d","direct":%t,"text":%q,"files":[%s],%s}`+"\n",
			p.N, chat, p.User, !p.InGroup, p.Text, file, more)
		return err
	})
	for {
		var l struct {
			Type, ID, Chat, Text, Post string
			Files                      [1]struct{ Data []byte }
		}
		if lines.Decode(&l) != nil {
			return
		}
		if l.Type == "ack" {
			s.Ack(number(l.ID), number(l.ID))
			continue
		}
		if edits && (l.Type == "edit" || l.Type == "delete") {
			s.Edit(number(l.Post), l.Text)
			go answer(conn, `{"id":%q,"type":"sent"}`+"\n", l.ID)
			continue
		}
		fault := s.Deliver(bt.Post{User: number(l.Chat), Text: l.Text, File: string(l.Files[0].Data)})
		if fault == bt.Cut {
			return
		}
		receipt := map[bt.Fault]string{bt.None: `"sent"`, bt.Limited: `"failed","retry_after":2`, bt.Refused: `"failed","final":true`}[fault]
		if edits {
			receipt += fmt.Sprintf(`,"post":"%d"`, s.Newest())
		}
		go answer(conn, `{"id":%q,"type":%s}`+"\n", l.ID, receipt)
	}
}
