package mcp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
)

const (
	connectTimeout    = time.Minute
	pingTimeout       = 10 * time.Second
	keptStderr        = 8 << 10
	shownStderrTokens = 150
)

// link holds the session with one server. It is kept between calls, since a server may keep state.
type link struct {
	// busy is full while a call connects. It is no mutex, so that another call can stop waiting for it.
	busy    chan struct{}
	session *sdk.ClientSession
	setup   string // the config and keys that it was made with
}

func (l *link) disconnect() {
	if l.session != nil {
		_ = l.session.Close() // its error is how the server exited, which no longer matters
		l.session = nil
	}
}

// Close stops every server.
func (s *Servers) Close() error {
	s.mu.Lock()
	links := slices.Collect(maps.Values(s.links))
	s.mu.Unlock()
	for _, l := range links {
		l.busy <- struct{}{}
		l.disconnect()
		<-l.busy
	}
	return nil
}

func (s *Servers) linkTo(name string) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.links[name] == nil {
		s.links[name] = &link{busy: make(chan struct{}, 1)}
	}
	return s.links[name]
}

// open returns a session that has just answered, so that a call is not lost on a dead one.
func (s *Servers) open(ctx context.Context, name string) (config.MCP, *sdk.ClientSession, error) {
	server, err := s.find(name)
	if err != nil {
		return server, nil, err
	}
	keys := map[string]string{}
	for _, variable := range server.Variables() {
		if keys[variable], err = keyed.Lookup(s.k.Secret, variable); err != nil {
			return server, nil, err
		}
	}
	l := s.linkTo(name)
	setup := fmt.Sprint(server.Command, server.URL, server.Header, server.OAuth, server.Env, keys)
	select {
	case l.busy <- struct{}{}:
		defer func() { <-l.busy }()
	case <-ctx.Done():
		return server, nil, ctx.Err()
	}
	if l.session != nil && l.setup == setup && isAlive(ctx, l.session) {
		return server, l.session, nil
	}
	if ctx.Err() != nil {
		return server, nil, ctx.Err()
	}
	l.disconnect()
	d := dialer{server: server, keys: keys, logins: s.logins, getenv: s.k.Getenv, scrub: s.k.Scrub}
	if l.session, err = d.connect(ctx); err != nil {
		return server, nil, err
	}
	l.setup = setup
	return server, l.session, nil
}

// dialer starts or reaches one server.
type dialer struct {
	server        config.MCP
	keys          map[string]string
	logins        keyed.Logins
	getenv, scrub func(string) string
}

// olderProtocol is the last version whose first message every server knows.
const olderProtocol = "2025-11-25"

func (d dialer) connect(ctx context.Context) (session *sdk.ClientSession, err error) {
	ctx, stop := context.WithTimeout(ctx, connectTimeout)
	defer stop()
	// An older program exits or stays silent at the newest version's first message, while a
	// newer one answers the older version, if only to refuse it. So the older goes first.
	versions := []string{olderProtocol, ""}
	if d.server.URL != "" {
		versions = []string{""}
	}
	var first error
	for _, version := range versions {
		stderr := sandbox.NewCapture(keptStderr)
		client := sdk.NewClient(&sdk.Implementation{Name: "mull", Version: "1"}, nil)
		session, err = client.Connect(ctx, d.transport(stderr), &sdk.ClientSessionOptions{ProtocolVersion: version})
		if err == nil {
			return session, nil
		}
		said := text.Tail(d.scrub(stderr.String()), shownStderrTokens)
		first = cmp.Or(first, fmt.Errorf("the MCP server %s did not start: %s. %s", d.server.Name, explain(d.server, err), said))
	}
	return nil, first
}

// explain words an error without the query of the server's address, which may be private.
func explain(server config.MCP, err error) string {
	if _, query, _ := strings.Cut(server.URL, "?"); query != "" {
		return strings.ReplaceAll(err.Error(), "?"+query, "")
	}
	return err.Error()
}

func isAlive(ctx context.Context, session *sdk.ClientSession) bool {
	ctx, stop := context.WithTimeout(ctx, pingTimeout)
	defer stop()
	err := session.Ping(ctx, nil)
	return err == nil || refused(err)
}

func (d dialer) transport(stderr io.Writer) sdk.Transport {
	server, keys := d.server, d.keys
	if server.URL != "" {
		key := keyed.Key{
			Origin: server.URL, Value: keys[server.KeyEnv], Header: server.Header, Via: keyed.NewTransport(false),
		}
		var signed http.RoundTripper = key
		if server.OAuth {
			signed = keyed.Login{Key: key, Logins: d.logins, Name: login.OfMCP(server.Name)}
		}
		client := &http.Client{
			Transport:     signed,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		return &sdk.StreamableClientTransport{
			Endpoint: server.URL, HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true,
		}
	}
	cmd := exec.Command(server.Command[0], server.Command[1:]...)
	cmd.Stderr = stderr
	cmd.WaitDelay = time.Second
	cmd.Env = []string{} // nil would pass on every key of the daemon's
	for _, variable := range []string{"PATH", "HOME", "USER", "LANG", "TMPDIR", "TZ"} {
		if value := d.getenv(variable); value != "" {
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
	}
	for variable, value := range server.Env {
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	for variable, key := range keys {
		cmd.Env = append(cmd.Env, variable+"="+key)
	}
	return &sdk.CommandTransport{Command: cmd, TerminateDuration: 2 * time.Second}
}
