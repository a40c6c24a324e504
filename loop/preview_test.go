package loop_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// typist is a home whose model answers a message only as the test dictates.
type typist struct {
	*apptest.World
	dictation *modeltest.Dictation
}

func withTypist(t *testing.T, test func(*testing.T, typist)) {
	keyed := apptest.FreeModel + "key_env = \"MODEL_KEY\"\n"
	fallback := strings.Replace(keyed, `"fake"`, `"other"`, 1)
	apptest.Run(t, "[loop]\nbackoff_base = \"1h\"\n"+keyed+fallback, func(t *testing.T, w *apptest.World) {
		dictation := modeltest.NewDictation()
		w.Env["MODEL_KEY"] = "key-0123456789"
		w.Options.Dial = func(m config.Model, _ string) model.Client { return dictation.Client(m) }
		test(t, typist{w.Start(), dictation})
	})
}

// post sends a message that the owner has just written, so that two make one thought.
func (w typist) post(words string) {
	m := inbox.FromTerminal("owner", words)
	m.Written = time.Now()
	_, err := w.Inbox.Receive(w.T.Context(), m)
	w.Must(err)
}

func (w typist) expect(person, want string) {
	w.T.Helper()
	w.Pass(time.Millisecond)
	conversation := inbox.FromTerminal(person, "").Conversation
	if got := strings.Join(w.App.Speaker.Previews.For(conversation), "|"); got != want {
		w.T.Errorf("%s is shown %q, want %q", person, got, want)
	}
}

func TestAPreviewGrowsUntilTheAnswerIsStored(t *testing.T) {
	withTypist(t, func(t *testing.T, w typist) {
		defer w.App.Speaker.Previews.Notify(make(chan struct{}))() // a reader that never reads
		asked := w.Send("owner", "which key?")
		w.dictation.Write("Easy.\n<say>It is key-0123")
		w.expect("owner", "It is ")
		w.expect("sam", "")
		w.dictation.Write("456789, I think")
		w.expect("owner", "It is [secret], I thin") // the k may start the key again
		if w.Mentions(event.Say, "It is") {
			t.Error("the preview was stored")
		}
		w.dictation.Write("</say>")
		w.expect("owner", "It is [secret], I think")
		w.dictation.End(nil)
		w.expect("owner", "")
		if len(w.Answers(asked)) != 1 {
			t.Errorf("the answers are %v", w.Answers(asked))
		}
	})
}

func TestAPreviewEndsWithItsCall(t *testing.T) {
	for name, end := range map[string]func(typist){
		"a failure": func(w typist) { w.dictation.End(errors.New("the connection broke")) },
		"a stop":    func(w typist) { w.Send("owner", "/stop") },
		"more text": func(w typist) { w.post("and another thing") },
		"forget": func(w typist) {
			w.Parts.Erased()
			w.dictation.Write(" and more")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withTypist(t, func(_ *testing.T, w typist) {
				w.post("hello")
				w.dictation.Write("<say>Hello")
				w.expect("owner", "Hello")
				end(w)
				w.expect("owner", "")
			})
		})
	}
}

func TestReasoningWithNoOpeningTagIsNotPreviewed(t *testing.T) {
	withTypist(t, func(_ *testing.T, w typist) {
		w.Send("owner", "hello")
		w.dictation.End(errors.New("the connection broke")) // the fallback has never replied
		for _, draft := range []string{"I might write:\n<say>a draft", "<say>a draft"} {
			w.dictation.Write(draft)
			w.expect("owner", "")
			w.dictation.Write("</say></think><say>Hello")
			w.expect("owner", "Hello")
			w.dictation.Write("</say>")
			w.dictation.End(nil)
			w.Pass(time.Millisecond)
			w.Send("owner", "hello again")
		}
	})
}

func TestAfterAPlainReplyOnlyASayAfterAShortNoteIsPreviewed(t *testing.T) {
	withTypist(t, func(_ *testing.T, w typist) {
		for _, c := range []struct{ written, want string }{
			{"<say>Hello", "Hello"},
			{"A greeting, so I greet them.\n<say>Hello", "Hello"},
			{"I might write <say>a draft", ""},
			{"They greet me.\n\nA first try:\n<say>a draft", ""},
			{strings.Repeat("Let me see. ", 50) + "\n<say>a draft", ""},
		} {
			w.Send("owner", "hello")
			w.dictation.Write(c.written)
			w.expect("owner", c.want)
			w.dictation.Write("</say>")
			w.dictation.End(nil)
			w.Pass(time.Millisecond)
		}
	})
}

func TestPreviewsUseUpNoKeyAndOpenNoTask(t *testing.T) {
	withTypist(t, func(t *testing.T, w typist) {
		asked := w.Send("owner", "watch the release")
		w.dictation.Write(`<say key="release" task="the release is out">I will.</say>`)
		w.expect("owner", "I will.")
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() { w.App.Speaker.Previews.For(inbox.TerminalConversation("owner")) })
		}
		readers.Wait()
		if n := w.App.Tasks.Count(); n != 0 {
			t.Errorf("previews opened %d tasks", n)
		}
		w.dictation.End(nil)
		w.expect("owner", "")
		if answers, tasks := len(w.Answers(asked)), w.App.Tasks.Count(); answers != 1 || tasks != 1 {
			t.Errorf("got %d answers and %d tasks, want one of each", answers, tasks)
		}
	})
}

func TestASayThatWillBeHeldBackIsNotPreviewed(t *testing.T) {
	withTypist(t, func(_ *testing.T, w typist) {
		w.Send("sam", "any news?")
		w.dictation.Write(`<say key="release">It is out.</say>`)
		w.dictation.End(nil)
		w.Pass(time.Millisecond)
		w.Send("owner", "tell sam")
		w.dictation.Write(`<say to="sam" key="release">It is out.</say><say to="sam">Hello</say><say>Done`)
		w.expect("sam", "Hello")
		w.expect("owner", "Done")
	})
}
