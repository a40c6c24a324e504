// Package slack is the bridge to a Slack workspace, in Socket Mode.
//
// An event is acknowledged only once it is stored, and each connection catches
// up on what was missed. A post in doubt is looked for before it is repeated.
// What the agent writes can ping a member by their handle, and never a whole channel.
package slack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/retry"
)

const callTimeout = 20 * time.Second

// Bridge is one app in one workspace.
type Bridge struct {
	config             config.Slack
	botToken, appToken string
	api                *slack.Client
	http               *http.Client
	dialer             *websocket.Dialer
}

// New returns the bridge for a [slack] table. It does not touch the network.
func New(c config.Slack, botToken, appToken string, client *http.Client) *Bridge {
	dialer := &websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, HandshakeTimeout: callTimeout, NetDialContext: new(net.Dialer).DialContext,
	}
	if transport, ok := client.Transport.(*http.Transport); ok {
		dialer.Proxy, dialer.NetDialContext = transport.Proxy, transport.DialContext
	}
	c.APIURL = strings.TrimRight(c.APIURL, "/") + "/"
	api := slack.New(botToken, slack.OptionAppLevelToken(appToken), slack.OptionHTTPClient(client),
		slack.OptionAPIURL(c.APIURL))
	return &Bridge{config: c, botToken: botToken, appToken: appToken, api: api, http: client, dialer: dialer}
}

// Link describes the bridge to the hub.
func (b *Bridge) Link() bridges.Link {
	return bridges.Link{
		Name:     "slack",
		Owner:    b.config.Owner,
		Mute:     b.config.Mute,
		Bang:     true,
		Settings: fmt.Sprint(b.config, b.botToken, b.appToken),
		Bridge:   b,
	}
}

// Scopes lists what the bot token needs.
func Scopes() []string {
	return []string{
		"app_mentions:read", "channels:history", "channels:read", "chat:write", "files:read", "files:write",
		"groups:history", "groups:read", "im:history", "im:read", "im:write",
		"mpim:history", "mpim:read", "reactions:write", "users:read",
	}
}

// Identity is whose a bot token is.
type Identity struct {
	Team, TeamID, User, UserID string
	// missing are the Scopes that the token lacks.
	missing []string
}

// Me checks the bot token.
func (b *Bridge) Me(ctx context.Context) (Identity, error) {
	if b.botToken == "" {
		return Identity{}, unset(b.config.BotTokenEnv)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	auth, err := b.api.AuthTestContext(ctx)
	if err != nil {
		return Identity{}, explain("the bot token", err)
	}
	me := Identity{Team: auth.Team, TeamID: auth.TeamID, User: auth.User, UserID: auth.UserID}
	if header := auth.Header.Get("X-OAuth-Scopes"); header != "" {
		granted := strings.Split(strings.ReplaceAll(header, " ", ""), ",")
		me.missing = slices.DeleteFunc(Scopes(), func(scope string) bool { return slices.Contains(granted, scope) })
	}
	return me, nil
}

// CheckAppToken checks the app-level token.
func (b *Bridge) CheckAppToken(ctx context.Context) error {
	if b.appToken == "" {
		return unset(b.config.AppTokenEnv)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, _, err := b.api.StartSocketModeContext(ctx)
	return explain("the app-level token", err)
}

// Check implements bridges.Checker. It asks for a socket's address but opens none, which would take events.
func (b *Bridge) Check(ctx context.Context) error {
	me, err := b.Me(ctx)
	if err == nil {
		err = b.CheckAppToken(ctx)
	}
	if err != nil && !retry.IsFinal(err) {
		err = fmt.Errorf("%w; check the network and api_url, and try again", err)
	}
	return errors.Join(me.Lacks(), err)
}

// Lacks names the missing scopes, or returns nil.
func (me Identity) Lacks() error {
	if len(me.missing) == 0 {
		return nil
	}
	return fmt.Errorf("the app lacks the scopes %s; add them under OAuth & Permissions, and reinstall it",
		strings.Join(me.missing, ", "))
}

func unset(variable string) error {
	return retry.Final(fmt.Errorf("%s is not set; add it to secrets.env, or run `mull connect slack`", variable))
}

// code is the name that Slack gave an error, or "" if it gave none.
func code(err error) string {
	answer, _ := errors.AsType[slack.SlackErrorResponse](err)
	return answer.Err
}

func badToken(err error) bool {
	codes := []string{"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
	return slices.Contains(codes, code(err))
}

// explain adds the remedy to the failure of a call that a run depends on, and marks whether to retry.
func explain(token string, err error) error {
	switch {
	case badToken(err), code(err) == "not_allowed_token_type": // a history read treats the latter as permanent
		return retry.Final(bridges.BadTokenError{
			Service: "slack",
			Problem: fmt.Errorf("%s is wrong or was revoked (%w); get a new one", token, err),
		})
	case code(err) == "missing_scope":
		return retry.Final(fmt.Errorf("%s lacks a scope; `mull connect slack` names what each token needs", token))
	}
	if limit, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return retry.Limited(err, limit.RetryAfter)
	}
	return err
}

// isPermanent reports whether Slack refused a call for a reason that neither time nor a new token mends.
func isPermanent(err error) bool {
	temporary := []string{
		"", "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable",
		"request_timeout", "team_added_to_org",
	}
	return !badToken(err) && !slices.Contains(temporary, code(err))
}

// withRetries makes a call that only reads, and waits out a few rate limits.
func withRetries(ctx context.Context, call func(context.Context) error) error {
	const (
		tries        = 5
		shortestWait = time.Second
		longestWait  = 2 * time.Minute
	)
	for n := 1; ; n++ {
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		err := call(attempt)
		cancel()
		limit, limited := errors.AsType[*slack.RateLimitedError](err)
		if !limited || n == tries {
			return err
		}
		asked := max(limit.RetryAfter, shortestWait)
		if !clock.Wait(ctx, clock.System{}, min(asked, longestWait), nil) {
			return err
		}
	}
}

// timeOf reads a ts, such as "1700000000.000200". One that is malformed reads as long ago.
func timeOf(ts string) time.Time {
	seconds, fraction, _ := strings.Cut(ts, ".")
	micros, err := strconv.ParseInt(seconds+(fraction + "000000")[:6], 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

func formatTS(t time.Time) string { return fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000) }
