package bridges_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

func (s *scene) checked() error {
	return s.App.Links.All()[0].Bridge.(bridges.Checker).Check(s.T.Context())
}

// filesWith lists the files in the home that hold text, leaving out the folder except.
func (s *scene) filesWith(text, except string) (found []string) {
	s.Must(filepath.WalkDir(string(s.Options.Home), func(name string, entry fs.DirEntry, err error) error {
		if name == s.Options.Home.Path(except) {
			return fs.SkipDir
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(name)
		if strings.Contains(string(data), text) {
			found = append(found, name)
		}
		return err
	}))
	return found
}

func TestButtons(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.write(direct{id: 1, user: 9, text: "poison"})
		admit := s.buttons("May I talk with them?")[0]
		s.press(s, 9, admit)
		s.press(s, 2, admit)
		s.post("only the owner can answer that")
		if len(s.posts("has let you in")) > 0 {
			t.Fatal("someone other than the owner admitted a stranger")
		}
		s.press(s, 1, admit)
		s.press(s, 1, admit)
		s.post("has let you in")
		if n := len(s.called("answerCallbackQuery")); s.unacknowledged() != 0 || (s.name == "telegram" && n != 4) {
			t.Errorf("%d events wait, and %d presses were answered", s.unacknowledged(), n)
		}
	})
}

func TestADraftIsApprovedOrDeniedByItsButtons(t *testing.T) {
	for _, d := range []dialect{slackDialect(), telegramDialect()} {
		t.Run(d.name, func(t *testing.T) {
			var written atomic.Int32
			tracker := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { written.Add(1) }))
			defer tracker.Close()
			d.tables = fmt.Sprintf("[[service]]\nname = 'tracker'\nurl = %q\n", tracker.URL)
			on(t, d, func(t *testing.T, s *scene) {
				draft := func(title string) (approve, deny string) {
					_, err := s.App.Gate.Drafts.Submit(t.Context(), drafts.Write{
						Request: drafts.Request{Service: "tracker", Method: "POST", URL: tracker.URL + "/issues"},
						Words:   drafts.Words{Why: "sam asked", Expect: "one issue"}, Body: []byte(title), Branch: event.Mind, Cause: event.Self,
					})
					s.Must(err)
					s.Pass(time.Minute)
					return s.buttons(title)[0], s.buttons(title)[1]
				}
				approve, deny := draft("the first title")
				looks := map[string]string{
					"slack":    `(?s)Approve.*"style":"primary".*Deny.*"style":"danger"`,
					"telegram": `(?s)✅ Approve.*❌ Deny`,
				}[d.name]
				post := s.post("the first title")
				if got := post.Get("blocks") + post.Get("reply_markup"); !regexp.MustCompile(looks).MatchString(got) {
					t.Errorf("Approve and Deny look alike in %s", got)
				}
				s.press(s, 2, approve)
				s.press(s, 1, deny)
				s.press(s, 1, approve)
				if written.Load() != 0 {
					t.Fatal("a member's press, or one after a denial, sent the draft")
				}
				approve, _ = draft("the second title")
				s.press(s, 1, approve)
				s.press(s, 1, approve)
				s.Pass(time.Minute)
				s.holds("the receipts", s.Owner("receipts").Stdout, "denied", "done")
				if written.Load() != 1 {
					t.Errorf("the service got %d writes", written.Load())
				}
			})
		})
	}
}

func TestRevokedToken(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *scene) {
		s.Must(s.checked())
		for _, c := range []struct {
			remedy, state string
			handler       http.HandlerFunc
		}{
			{"check the network", "retrying", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
			{"mull connect " + s.name, "was revoked", s.revoked},
		} {
			s.handle(s.check, c.handler)
			s.handle("getUpdates", c.handler)
			s.holds("the check", fmt.Sprint(s.checked()), c.remedy)
			s.lacks("the check", fmt.Sprint(s.checked()), secret)
			s.service.Drop()
			s.Pass(10 * time.Minute)
			s.holds("the status", s.Owner("status").Stdout, c.state)
			s.holds("the terminal's answer", s.Owner("send", "--wait", "there?").Stdout, "echo there?")
		}
		s.holds("the stream", s.shared(), "has failed: ")
	})
}

func TestUnknownEventsAndEdits(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.emit(s.unknown)
		s.write(direct{id: 1, user: 2, text: "at five"})
		s.write(direct{id: 1, user: 2, text: "at six", edit: true})
		s.service.Repeat()
		s.Start().Pass(time.Minute)
		s.holds("the log", strings.Join(s.Logged(), "\n"), "unknown type")
		if got := s.messages(); len(got) != 2 || !strings.Contains(got[1], "A correction") || !strings.HasSuffix(got[1], "at six") || s.unacknowledged() != 0 {
			t.Errorf("the messages are %q, and %d events wait", got, s.unacknowledged())
		}
	})
}

func TestIncomingFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.handle("liar", func(w http.ResponseWriter, _ *http.Request) { answer(w, "%s", make([]byte, inbox.MaxFile+1)) })
		s.handle("broken", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		for id, d := range []direct{{file: "large", size: inbox.MaxFile + 1}, {file: "liar"}, {file: "broken"}, {file: "picture"}, {file: "hello", voice: true}} {
			d.id, d.user = id+1, 2
			s.write(d)
		}
		s.Pass(time.Minute)
		s.post("echo [The file large was not taken: it is over the limit")
		s.post("echo [The file liar was not taken: it is over the limit")
		s.post("echo [The file broken was not taken")
		s.post("transcribed:] said hello")
		if len(s.called("large")) > 0 || !slices.Contains(s.images, picture) {
			t.Errorf("the large file was fetched %d times, and the model saw %q", len(s.called("large")), s.images)
		}
	})
}

func TestASlowFileDelaysOnlyItsChat(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.handle("slow", func(w http.ResponseWriter, r *http.Request) {
			linger(r.Context(), 50*time.Second)
			answer(w, "words")
		})
		s.write(direct{id: 1, user: 2, file: "slow", voice: true})
		s.write(direct{id: 2, user: 2, text: "behind it"})
		s.write(direct{id: 3, user: 2, text: "!stop"})
		s.post("Nothing that you asked for")
		s.write(direct{id: 4, user: 3, text: "elsewhere"})
		s.post("echo elsewhere")
		s.write(direct{id: 5, user: 2, text: "!private"})
		s.write(direct{id: 6, user: 2, text: "!share hush"})
		if s.unacknowledged() < 4 {
			t.Errorf("only %d events wait, so one was acknowledged before it was stored", s.unacknowledged())
		}
		s.Start().Pass(2 * time.Minute)
		want := []string{"elsewhere", "[A voice note, transcribed:] said words", "behind it"}
		s.post("Nothing that you asked for")
		if !slices.Equal(s.messages(), want) || s.unacknowledged() != 0 || len(s.called("slow")) != 2 {
			t.Errorf("the messages are %q after %d downloads, and %d events wait", s.messages(), len(s.called("slow")), s.unacknowledged())
		}
		s.lacks("the shared stream", s.shared(), "hush")
	})
}

func TestPrivate(t *testing.T) {
	const withheld = "\n\n[It points at a post that is left out, since that may have been written in private.]"
	onBoth(t, func(t *testing.T, s *scene) {
		s.write(direct{id: 1, user: 2, text: "!private"})
		s.write(direct{id: 2, user: 2, text: "hush now"})
		s.write(direct{id: 3, user: 2, text: "a file", file: "hush-file"})
		s.post("🔒 echo hush now")
		s.write(direct{id: 4, user: 2, text: "!share for all"})
		confirm := s.buttons("share exactly this")[0]
		s.write(direct{id: 5, user: 2, text: "!private off"})
		s.press(s, 2, confirm)
		s.post("🔒 Shared.")

		s.write(direct{id: 2, user: 2, text: "hush again", edit: true})
		s.write(direct{id: 6, user: 2, text: "in the open", quote: "hush now"})
		s.service.Repeat()
		s.Start().Pass(time.Minute)
		s.holds("the answer to an edit", s.post("hush again").Get("text"), "🔒")
		s.lacks("a shared answer", s.post("echo in the open").Get("text"), "🔒")
		if want := []string{"[Shared from a private conversation]\nfor all", "in the open" + withheld}; !slices.Equal(s.messages(), want) {
			t.Errorf("the shared messages are %q", s.messages())
		}
		desk, err := filepath.Glob(s.Options.Home.Path("private/sam/desk/inbox/*/*hush-file"))
		if leaks := s.filesWith("hush", "private"); len(leaks) > 0 || len(desk) != 1 {
			t.Errorf("private words are in %q, and the private desk has %q (%v)", leaks, desk, err)
		}
	})
}

func TestPrivateHoldsAfterAKill(t *testing.T) {
	on(t, telegramDialect(), func(_ *testing.T, s *scene) {
		// This is all that is done of a /private if mull dies as soon as it is stored.
		m := inbox.Incoming{From: "sam", Conversation: "telegram:2", Direct: true, Key: "telegram:7000/2/1", Text: "/private"}
		_, err := s.App.Route(s.T.Context(), &m)
		s.Must(err)
		s.Must(s.Stream.Record(event.Event{Type: inbox.ChatCommand, From: m.From, Key: m.Key, Text: m.Text}))
		s.write(direct{id: 1, user: 2, text: "/private"})
		s.write(direct{id: 2, user: 2, text: "hush"})
		s.post("🔒 echo hush")
	})
}
