package bridges_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges"
	bt "github.com/mull-agent/mull/bridges/bridgetest"
	"github.com/mull-agent/mull/bridges/connect"
	"github.com/mull-agent/mull/bridges/slack"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/sandbox"
)

// The people of the guide, and their channel, by their ids in Slack.
const (
	owner   = "U1"
	sam     = "U2"
	kim     = "U3"
	general = "C1"
)

// day is a team's Monday with the agent, in fake time, on the fake Slack.
type day struct {
	*scene
	screen *screen

	mu sync.Mutex
	// lines are what the mind has yet to say, and message is the latest message that it has seen.
	lines   []line
	message int64
}

// line is one reply of the scripted mind. It waits until cue is in what has just come into the prompt,
// so that the script can claim only what has happened. In reply, {message} is the latest message's id.
type line struct{ cue, reply string }

func newDay(w *apptest.World) *day {
	s := &scene{
		World: w, dialect: slackDialect(), service: &bt.Service{},
		calls: map[string][]url.Values{}, handlers: map[string]http.HandlerFunc{},
	}
	d := &day{scene: s, screen: &screen{standIns: map[string]string{}}}
	s.handle("auth.test", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, `{"ok":true,"user_id":"UBOT","user":"ada","team_id":"T","team":"Acme"}`)
	})
	s.handle("users.info", func(w http.ResponseWriter, r *http.Request) {
		answer(w, `{"ok":true,"user":{"team_id":"T","real_name":%q}}`, nameOf(r.FormValue("user")))
	})
	s.handle("chat.postMessage", d.screen.postMessage)
	w.Options.Bridges = func(cfg *config.Config, secret func(string) string) []bridges.Link {
		c := *cfg.Slack
		return []bridges.Link{slack.New(c, secret(c.BotTokenEnv), secret(c.AppTokenEnv), s.service.Serve(s)).Link()}
	}
	w.Options.Dial = func(config.Model, string) model.Client { return modeltest.Func(d.complete) }
	w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
		return gatedShell{apptest.NewShell(spec, host), host}
	}
	return d
}

// at lets time pass until a time of that day, such as "09:30".
func (d *day) at(clock string) {
	when, err := time.Parse("2006-01-02 15:04", "2025-03-03 "+clock)
	d.Must(err)
	d.Pass(time.Until(when))
}

func (d *day) script(lines ...line) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, lines...)
}

// complete is the scripted model. Every call counts the same tokens, so that an edited prompt changes no bill.
func (d *day) complete(ctx context.Context, req model.Request) (model.Reply, error) {
	reply := model.Reply{Text: "NOTHING", Usage: model.Usage{Input: 8000, Cached: 7200, Output: 150}}
	if req.Thinker == event.Mind {
		linger(ctx, 2*time.Second)
		if ctx.Err() != nil {
			return model.Reply{}, ctx.Err()
		}
		reply.Text = d.nextReply(modeltest.Parse(req))
	}
	return reply, nil
}

func (d *day) nextReply(r modeltest.Request) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.message = slices.Max(append(r.Open, d.message))
	if len(d.lines) == 0 || !strings.Contains(r.Last(), d.lines[0].cue) {
		return "Nothing is new."
	}
	next := d.lines[0]
	d.lines = d.lines[1:]
	return strings.ReplaceAll(next.reply, "{message}", fmt.Sprint(d.message))
}

// connectSlack goes through `mull connect slack`, and returns what the terminal showed.
func (d *day) connectSlack() string {
	var out strings.Builder
	cfg, err := config.Load(string(d.Options.Home))
	d.Must(err)
	tokens := strings.NewReader("xoxb-" + secret + "\nxapp-" + secret + "\n")
	walk := connect.Guide{
		Wizard: wizard.Wizard{
			Prompt: wizard.Prompt{In: pasted{tokens, &out}, Out: &out},
			Home:   string(d.Options.Home), Config: cfg, Getenv: d.Options.Getenv,
		},
		HTTP: d.service.Serve(d.scene), APIURL: "http://slack.invalid/api",
	}
	ended := make(chan error, 1)
	go func() { ended <- walk.Slack(d.T.Context()) }()
	d.Pass(time.Second)
	code := regexp.MustCompile(`\b[A-Z2-7]{8}\n$`).FindString(out.String())
	if code == "" {
		d.T.Fatalf("no code was shown: %s", &out)
	}
	d.showAs(strings.TrimSpace(code), "K7QW2MZD")
	d.says(post{user: owner, text: strings.TrimSpace(code)})
	d.Must(<-ended)
	shown := regexp.MustCompile(`manifest_json=\S+`).ReplaceAllString(out.String(), "manifest_json=…")
	return d.screen.steady(wrapped("$ mull connect slack\n"+shown, pageWidth)) + "\n\n" + d.transcript()
}

// pasted is input that is hidden as it is typed.
type pasted struct {
	*strings.Reader
	echo *strings.Builder
}

func (p pasted) Read(b []byte) (int, error) {
	n, err := p.Reader.Read(b)
	p.echo.WriteString(strings.Repeat("(hidden)\n", strings.Count(string(b[:n]), "\n")))
	return n, err
}

// says has a person write, and gives the agent half a minute. With no channel, it is a direct message.
func (d *day) says(p post) {
	if p.channel == "" {
		p.channel = "D" + strings.TrimPrefix(p.user, "U")
	}
	m := slackMessage{Channel: p.channel, User: p.user, Text: p.text}
	if p.file != "" {
		m.Subtype = "file_share"
		m.Files = fmt.Appendf(nil, `[{"name":%q,"url_private_download":"http://slack.invalid/file/%[1]s"}]`, p.file)
	}
	m = d.unseen(m)
	if strings.HasPrefix(p.text, "<@UBOT>") {
		p.thread = m.TS // it is shown with the answers to it
	}
	d.screen.add(p)
	d.slackEvent(m)
	d.Pass(30 * time.Second)
}

// presses has a person press the newest button with this label.
func (d *day) presses(user, label string) {
	under, command := d.screen.button(label)
	if command == "" {
		d.T.Fatalf("there is no button %q:\n%s", label, d.transcript())
	}
	d.screen.add(post{user: user, channel: under.channel, text: "(presses " + label + ")"})
	d.emit(fmt.Sprintf(`"interactive","payload":{"type":"block_actions","trigger_id":%q,"user":{"id":%q},`+
		`"channel":{"id":%q},"message":{"ts":%q},"actions":[{"type":"button","block_id":"b","value":%q}]}`,
		slackNow(), user, under.channel, under.ts, command))
}

// idIn returns the id of the one item that a command lists.
func (d *day) idIn(args ...string) string {
	listed := d.Owner(append(args, "--json")...).Stdout
	id := event.Unpack[struct{ ID int64 }]([]byte(listed)).ID
	if id == 0 {
		d.T.Fatalf("mull %v lists %q:\n%s", args, listed, d.Owner("log").Stdout)
	}
	return fmt.Sprint(id)
}

// showAs has the transcripts show a fixed stand-in for something that differs from run to run.
func (d *day) showAs(actual, standIn string) { d.screen.standIns[actual] = standIn }

// transcript returns what Slack has shown since the last one.
func (d *day) transcript() string {
	d.mu.Lock()
	unsaid := d.lines
	d.mu.Unlock()
	if len(unsaid) > 0 {
		d.T.Fatalf("the mind was never shown %q:\n%s", unsaid[0].cue, d.Owner("log").Stdout)
	}
	return d.screen.flush()
}

// terminal returns a command of the owner's with what it prints.
func (d *day) terminal(args ...string) string {
	result := d.Owner(args...)
	if result.Exit != 0 {
		d.T.Fatalf("mull %v: %+v", args, result)
	}
	return "$ mull " + strings.Join(args, " ") + "\n" + strings.TrimSpace(result.Stdout)
}

// gatedShell is the simulated sandbox with a way to the gate, for a real curl.
type gatedShell struct {
	sandbox.Sandbox
	host sandbox.Host
}

// Run listens only while the command runs, since fake time stands still while a socket is waited on.
func (s gatedShell) Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return sandbox.Result{}, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.host.HTTP(ctx, conn)
		}
	}()
	var token string
	for _, variable := range c.Env {
		if value, ok := strings.CutPrefix(variable, sandbox.TokenEnv+"="); ok {
			token = value
		}
	}
	proxy := url.URL{Scheme: "http", User: url.UserPassword(token, "x"), Host: listener.Addr().String()}
	c.Env = slices.Concat(c.Env, []string{"http_proxy=" + proxy.String(), "no_proxy=", "NO_PROXY="})
	result, err := s.Sandbox.Run(ctx, c)
	return result, errors.Join(err, listener.Close())
}
