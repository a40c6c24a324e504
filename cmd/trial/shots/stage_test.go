package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// warp is a clock that runs in real time, so that sockets work, and can be put forward.
type warp struct {
	sync.Mutex
	ahead  time.Duration
	timers map[*time.Timer]time.Time
}

func (c *warp) Now() time.Time {
	c.Lock()
	defer c.Unlock()
	return time.Now().Round(0).Add(c.ahead)
}

func (c *warp) After(d time.Duration) <-chan time.Time {
	timer, due := time.NewTimer(d), c.Now().Add(d)
	c.Lock()
	defer c.Unlock()
	c.timers[timer] = due
	return timer.C
}

func (c *warp) skip(d time.Duration) {
	c.Lock()
	defer c.Unlock()
	c.ahead += d
	for timer, due := range c.timers {
		if time.Now().Add(c.ahead).After(due) {
			timer.Reset(0)
			delete(c.timers, timer)
		}
	}
}

const (
	rest   = 90 * time.Minute
	tables = `[[model]]
provider = "openai"
base_url = "http://model.invalid/v1"
name = "large"
price = { input = 15.0, cached = 1.5, output = 75.0 }
max_output_tokens = 2000
[[model]]
provider = "openai"
base_url = "http://model.invalid/v1"
name = "small"
price = { input = 1.0, cached = 0.1, output = 5.0 }
max_output_tokens = 2000
[unprompted]
per_day = 1
[budget]
daily_usd = 3.0
[loop]
backoff_base = "90m"
backoff_cap = "90m"
quiet_cap = "90m"
prompt_tokens = 4400
[[service]]
name = "tracker"
url = %q
[[source]]
name = "builds"
command = ["builds"]
every = "6h"
fresh = "24h"
[[source]]
name = "calendar"
command = ["calendar"]
every = "6h"
fresh = "8h"
`
)

// stage is a home whose model reads from a script.
type stage struct {
	*apptest.World
	clock   *warp
	first   time.Time
	tracker string
	// ownerAccount is the owner's in the web app.
	ownerAccount string
	// asked is the newest message, which "{m}" in a line stands for.
	asked int64

	mu      sync.Mutex
	lines   []string
	musings int
	recaps  []recap
	pulls   map[string]sources.Result
}

// recap is the sentence that a summary gives to a scene, which it knows by a cue.
type recap struct{ cue, sentence string }

func newStage(t *testing.T) *stage {
	tracker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"ok":true}`) }))
	t.Cleanup(tracker.Close)
	s := &stage{World: webtest.World(t, fmt.Sprintf(tables, tracker.URL)), tracker: tracker.URL, pulls: map[string]sources.Result{}}
	s.first = time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -6)
	s.clock = &warp{ahead: time.Until(s.first.Add(8 * time.Hour)), timers: map[*time.Timer]time.Time{}}
	s.Options.Clock = s.clock
	s.Options.SourceKinds = map[string]sources.Make{"command": func(c config.Source, _ sources.Env) sources.Source { return feed{s, c.Name} }}
	bin := t.TempDir()
	for name, output := range programs() {
		s.Must(os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+output+"\n"), 0o755))
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	s.SetScript(s.answer)
	s.Start()
	s.settle()
	return s
}

type feed struct {
	*stage
	name string
}

func (f feed) Pull(context.Context, sources.Request) sources.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	if result, ok := f.pulls[f.name]; ok {
		return result
	}
	return sources.Result{State: sources.Complete}
}

func (s *stage) answer(r modeltest.Request) modeltest.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock.skip(9 * time.Second)
	reply := modeltest.Reply{Text: "none"}
	if s.Stream.Last()%11 != 0 { // now and then the cache is cold
		reply.Cached = len(r.Text) / 4 * 95 / 100
	}
	switch {
	case r.Thinker == "job":
		reply.Text, reply.Delay = jobLine(r)
	case r.Thinker == "recap":
		var sentences []string
		for _, c := range s.recaps {
			if strings.Contains(r.Last(), c.cue) || strings.Contains(r.Last(), c.sentence) {
				sentences = append(sentences, c.sentence)
			}
		}
		if reply.Text = strings.Join(sentences, " "); sentences == nil {
			reply.Text = "Nobody needed anything. I kept an eye on the builds and tidied my notes."
		}
	case r.Thinker != event.Mind:
	case len(s.lines) > 0:
		if len(r.Open) > 0 {
			s.asked = r.Open[0]
		}
		reply.Text, s.lines = strings.ReplaceAll(s.lines[0], "{m}", fmt.Sprint(s.asked)), s.lines[1:]
	default:
		reply.Text = musings()[s.musings%len(musings())]
		s.musings++
	}
	return reply
}

// settle waits until the mind has spoken all its lines and rests.
func (s *stage) settle() {
	s.T.Helper()
	quiet, last := 0, int64(0)
	scene := "the scene of " + s.clock.Now().Format("Monday 15:04") + " to end"
	s.Must(trial.Until(context.Background(), scene, func() bool {
		activity, _ := s.App.Loop.Activity()
		s.mu.Lock()
		defer s.mu.Unlock()
		if quiet++; len(s.lines) > 0 || !activity.Until.After(s.clock.Now()) || s.Stream.Last() != last {
			quiet, last = 0, s.Stream.Last()
		}
		return quiet > 3
	}))
}

// at lets the mind idle until a time on a day of the week, counted from 0.
func (s *stage) at(day, hour, minute int) {
	until := s.first.AddDate(0, 0, day).Add(time.Duration(hour*60+minute) * time.Minute)
	for until.After(s.clock.Now()) {
		s.clock.skip(min(until.Sub(s.clock.Now()), 2*rest))
		s.settle()
	}
}

// play has the mind speak these lines once begin has woken it.
func (s *stage) play(begin func(), lines ...string) {
	s.mu.Lock()
	s.lines = slices.Clone(lines)
	s.mu.Unlock()
	begin()
	s.settle()
	s.Must(s.SyncMind(context.Background()))
}

func (s *stage) hear(from, words string, lines ...string) {
	s.play(func() {
		if from != event.Owner {
			s.Send(from, words)
			return
		}
		_, err := s.App.PostFromWeb(context.Background(), from, web.Message{Account: s.account(), Key: fmt.Sprint(s.Stream.Last()), Text: words}, false)
		s.Must(err)
	}, lines...)
}

func (s *stage) account() string {
	if s.ownerAccount == "" {
		webtest.URL(s.World)
		device, _, err := s.App.Web.Devices.NewToken(event.Owner, "nightly backup")
		s.Must(err)
		s.ownerAccount = device.Account
	}
	return s.ownerAccount
}

// muse plays lines when the mind next wakes by itself.
func (s *stage) muse(lines ...string) { s.play(func() { s.clock.skip(rest) }, lines...) }

func (s *stage) recap(cue, sentence string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recaps = append(s.recaps, recap{cue, sentence})
}

func (s *stage) pull(name string, result sources.Result) {
	s.mu.Lock()
	s.pulls[name] = result
	s.mu.Unlock()
	_, err := s.App.Directory.Pull(context.Background(), name)
	s.Must(err)
}

// draft submits a write for the newest message, as the gate does.
func (s *stage) draft(url, body, why, expect string) int64 {
	answer, err := s.App.Gate.Drafts.Submit(context.Background(), drafts.Write{
		Request: drafts.Request{Service: "tracker", Method: "POST", URL: url, Pattern: "tracker POST " + url[strings.LastIndex(url, "/"):]},
		Words:   drafts.Words{Why: why, Expect: expect}, Body: []byte(body), Branch: event.Mind, Cause: event.Because(event.Message, s.asked),
	})
	s.Must(err)
	return answer.ID
}

func (s *stage) owner(args ...string) {
	s.T.Helper()
	if r := s.Owner(args...); r.Exit != 0 {
		s.T.Fatalf("mull %v: %s", args, r.Stderr)
	}
}

func (s *stage) newest(kind string) event.Event {
	s.T.Helper()
	found := s.Events(kind)
	if len(found) == 0 {
		s.T.Fatalf("the week has no %s event", kind)
	}
	return found[len(found)-1]
}
