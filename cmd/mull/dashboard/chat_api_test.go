package dashboard_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard"
	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// upload posts one file in a field of a form.
func (s script) upload(status int, field, name, content string) {
	s.T.Helper()
	const form = "--b\r\nContent-Disposition: form-data; name=%q; filename=%q\r\n\r\n%s\r\n--b--\r\n"
	s.expect(status, "POST /api/messages", fmt.Sprintf(form, field, name, content),
		"Content-Type", "multipart/form-data; boundary=b")
}

// readUntil returns what a live connection sends, up to the first line that holds these words.
func readUntil(t *testing.T, lines *bufio.Scanner, words string) string {
	t.Helper()
	var got strings.Builder
	for lines.Scan() {
		if got.WriteString(lines.Text() + "\n"); strings.Contains(lines.Text(), words) {
			return got.String()
		}
	}
	t.Fatalf("%q never came, after:\n%s", words, &got)
	return ""
}

func TestAPreviewReachesOnlyItsPerson(t *testing.T) {
	w, dictation := dictatedWorld(t)
	follow := func(person, query string) *bufio.Scanner {
		response := as(w, person).open("GET /api/events?follow"+query, "")
		t.Cleanup(func() { w.Must(response.Body.Close()) })
		return bufio.NewScanner(response.Body)
	}
	sams := follow("sam", "")
	others := []*bufio.Scanner{follow("kim", ""), follow("owner", "&chat"), follow("owner", "&conversation=web:owner")}
	for _, inPrivate := range []bool{false, true} {
		as(w, "sam").expect(200, "POST /api/messages", fmt.Sprintf(`{"text":"hi","private":%v}`, inPrivate))
		dictation.Write("<say>For sam alone")
		if got := readUntil(t, sams, "For sam alone"); !strings.Contains(got, "event: preview\n") {
			t.Errorf("sam got:\n%s", got)
		}
		for _, conversation := range []string{"web:kim", "web:owner"} {
			w.Must(w.Stream.Record(event.Event{Type: event.Say, Conversation: conversation, Text: "Meanwhile"}))
		}
		for _, lines := range others {
			if got := readUntil(t, lines, "Meanwhile"); strings.Contains(got, "For sam") {
				t.Errorf("someone else got:\n%s", got)
			}
		}
		dictation.Write(".</say>")
		dictation.End(nil)
		if got := readUntil(t, sams, "data: []"); !strings.Contains(got, `"type":"say"`) {
			t.Errorf("the preview ended before the answer came:\n%s", got)
		}
	}
}

func TestRecordingsArePlayableAndNothingElseIs(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	sam := as(w, "sam")
	const safari = "\x00\x00\x00\x1cftypiso5\x00\x00\x00\x01isomiso5hlsf"
	sam.upload(400, "voice", "voice.m4a", "<html>")
	for n, c := range []struct{ field, name, content, kind string }{
		{"voice", "Voice note", safari, "audio/mp4"},
		{"file", "song.mp3", "ID3\x04 and more", "audio/mpeg"},
		{"file", "film.mp4", safari, "application/octet-stream"},
		{"file", "page.mp3", "<html><script>", "application/octet-stream"},
	} {
		sam.upload(200, c.field, c.name, c.content)
		message := w.Events(event.Message)[n]
		response := sam.open(fmt.Sprintf("GET /api/files/%d/0", message.Seq), "", "Range", "bytes=0-1")
		w.Must(response.Body.Close())
		if response.StatusCode != http.StatusPartialContent || response.Header.Get("Content-Type") != c.kind {
			t.Errorf("%s gave %d, %v", c.name, response.StatusCode, response.Header)
		}
		if strings.Contains(message.Text, "voice note") != (c.field == "voice") {
			t.Errorf("%s became %q", c.name, message.Text)
		}
	}
}

func TestEachIsOfferedWhatTheyMayUse(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	owner, sam, kim := as(w, "owner"), as(w, "sam"), as(w, "kim")
	w.Decisions.Deputize("test", func(decision.Decision) []string { return []string{"sam"} })
	_, err := w.Decisions.Ask(decision.Decision{Kind: "test", Text: "Ship it?"})
	w.Must(err)
	kim.expect(200, "POST /api/messages", `{"text":"/private"}`)
	for _, c := range []struct {
		who         script
		path, words string
		want        bool
	}{
		{owner, "commands", `"pause"`, true}, {sam, "commands", `"pause"`, false}, {sam, "commands", `"stop"`, true},
		{sam, "commands", `"share"`, false}, {kim, "commands", `"share"`, true},
		{owner, "decisions", "Ship it?", true}, {sam, "decisions", "Ship it?", true},
		{kim, "decisions", "Ship it?", false},
	} {
		if got := c.who.expect(200, "GET /api/"+c.path, ""); strings.Contains(got, c.words) != c.want {
			t.Errorf("%s holding %q is not %v: %s", c.path, c.words, c.want, got)
		}
	}
}

func TestTheLineOfProgressComesByItself(t *testing.T) {
	apptest.Run(t, longRests+"[web]\n", func(t *testing.T, w *apptest.World) {
		w.Options.ServeWeb = func(ctx context.Context, _ *app.Home, ready func(net.Addr)) error {
			ready(&net.TCPAddr{})
			<-ctx.Done()
			return nil
		}
		sam, handler := as(w.Start(), "sam"), dashboard.Handler(w.App)
		serve := func(method, path, body string) string {
			ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
			defer cancel()
			r := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body))
			r.Header.Set("Authorization", "Bearer "+sam.token)
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, r)
			return response.Body.String()
		}
		w.Play("Reading the logs.\n" + modeltest.Block("sleep 20"))
		serve(http.MethodPost, "/api/messages", `{"text":"why?"}`)
		got := serve(http.MethodGet, "/api/events?follow", "")
		if !strings.Contains(got, `"progress":"Reading the logs."`) {
			t.Errorf("sam got:\n%s", got)
		}
	})
}
