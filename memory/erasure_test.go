package memory_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/distill"
	"github.com/mull-agent/mull/memory/life"
)

func TestAShortFactsOwnWordGoesUnlessItHasOtherUses(t *testing.T) {
	for _, c := range []struct{ earlier, fact, later, want string }{
		{"hello", "my password is hunter2", "Your password? I have hunter2 down.", "Your password? I have [forgotten] down."},
		{"hello", "The wifi password is swordfish", "try Swordfish", "try [forgotten]"},
		{"hello", "Marguerite", "I will ask Marguerite.", "I will ask [forgotten]."},
		{"Marguerite joins on Monday", "Marguerite", "I will ask Marguerite.", "I will ask Marguerite."},
		{"hello", "we need python3", "run python3", "run python3"},
		{"hello", "Standup is on Tuesday", "See you on Tuesday", "See you on Tuesday"},
	} {
		run(t, func(t *testing.T, h home) {
			h.write("mind/tools/sum", "#!/usr/bin/env python3\n")
			h.Send("kim", c.earlier)
			id, later := h.remember("sam", c.fact), h.Send("kim", c.later)
			told := h.mem("forget", id, "--reason", "asked")
			if e, err := h.Stream.Get(later); err != nil || e.Text != c.want {
				t.Errorf("after forgetting %q, %q became %q, %v", c.fact, c.later, e.Text, err)
			}
			if kept := c.want == c.later && !strings.Contains(c.fact, "Tuesday"); strings.Contains(told, "--also") != kept {
				t.Errorf("forgetting %q said: %s", c.fact, told)
			}
		})
	}
}

func TestAnEventIsForgottenFromAPackedSegment(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		seq := h.Send("sam", secret)
		filler := make([]event.Event, 64)
		for packed := false; !packed; {
			for i := range filler {
				filler[i] = event.Event{Type: "other", Text: strings.Repeat("-", 8000)}
			}
			h.Must(h.Stream.Record(filler...))
			var err error
			packed, err = h.Stream.Compress()
			h.Must(err)
		}
		h.mem("forget", memory.EventSource(seq), "--reason", "asked")
		h.Stop()
		if e, err := h.Open().Stream.Get(seq); err != nil || e.Text != memory.Erasure || len(h.holding()) > 0 {
			t.Errorf("the event is %q, %v, and the code is in %q", e.Text, err, h.holding())
		}
		if report, err := stream.Verify(stream.Dir(h.Home.Path("stream"))); err != nil || len(report.Damage) > 0 {
			t.Errorf("verify: %+v, %v", report, err)
		}
		h.recall("door code", memory.Abstain)
	})
}

func TestAMergedSummaryIsWrittenAgainFromAllThatIsLeft(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		summarise := func(first int64, words string, parts ...int64) int64 {
			h.Must(h.Stream.Record(event.Event{Type: life.Summary, Text: words, Re: parts, Data: event.Pack(life.Span{First: first, Last: h.App.Life.Place().Left})}))
			return h.Stream.Last()
		}
		seq := h.Send("sam", secret)
		h.Send("sam", "the launch is in Lisbon")
		h.leave()
		one, next := summarise(1, "A fishy number, and Lisbon."), h.App.Life.Place().Left+1
		h.Send("kim", "hello")
		h.leave()
		summarise(1, "A fishy number, Lisbon and kim.", one, summarise(next, "Kim greeted me."))
		h.mem("forget", memory.EventSource(seq), "--reason", "asked")
		h.Start().Pass(time.Minute)
		asked := h.Requests("recap")
		if len(asked) != 1 || !strings.Contains(asked[0].Text, "launch is in Lisbon") || !strings.Contains(asked[0].Text, "Kim greeted me.") ||
			strings.Contains(asked[0].Text, "fishy") || strings.Contains(asked[0].Text, code) {
			t.Errorf("recap was asked: %+v", asked)
		}
	})
}

func TestAFailingDistillIsWarnedOfAndAnEmptyReplyIsNoFailure(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		answer := func(reply modeltest.Reply) {
			h.SetScript(func(r modeltest.Request) modeltest.Reply {
				if r.Thinker == "distill" {
					return reply
				}
				return modeltest.Echo(r)
			})
		}
		h.Send("sam", "our invoices go out monthly")
		h.leave()
		answer(modeltest.Reply{Status: 500})
		h.Start().Pass(5 * time.Minute)
		if list := h.Owner("thinker", "list").Stdout; len(h.part(distill.Name).Warnings()) != 1 || !strings.Contains(list, "distill cannot") {
			t.Errorf("warnings: %q; thinkers:\n%s", h.part(distill.Name).Warnings(), list)
		}
		answer(modeltest.Reply{})
		h.Pass(time.Hour)
		if warnings := h.part(distill.Name).Warnings(); warnings != nil {
			t.Errorf("warnings: %q", warnings)
		}
	})
}

func TestACommitIsASourceOnlyWhileItExists(t *testing.T) {
	program, repo := need.Program(t, "git"), t.TempDir()
	git := func(args ...string) string {
		said, err := exec.Command(program, append([]string{"-C", repo, "-c", "user.name=sam", "-c", "user.email=sam@example.org"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v: %s", args, err, said)
		}
		return strings.TrimSpace(string(said))
	}
	git("init", "-q")
	git("commit", "-qm", "first", "--allow-empty")
	hash := git("rev-parse", "--short", "HEAD")
	run(t, func(t *testing.T, h home) {
		h.refuses("commit", "add", "--source", "commit:"+repo+":0123456", "Retries were removed")
		h.mem("add", "--source", "commit:"+repo+":"+hash, "Retries were removed")
		before := h.recall("retries removed", memory.Grounded).Results[0]
		h.Must(os.RemoveAll(filepath.Join(repo, ".git", "objects", hash[:2])))
		if after := h.recall("retries removed", memory.Grounded).Results[0]; len(before.Flags) != 0 || !strings.Contains(fmt.Sprint(after.Flags), "gone") {
			t.Errorf("with the commit: %+v; without: %+v", before, after)
		}
	})
}
