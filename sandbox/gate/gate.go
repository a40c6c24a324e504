// Package gate is the kernel's control over what leaves a sandbox. Its Proxy is the only way out.
//
// Below it are the three ways to use a key without holding it: services, mcp
// and relay, which all send through keyed. A write waits in drafts for the
// owner, unless one of the rules covers it.
package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
	"github.com/mull-agent/mull/sandbox/gate/mcp"
	"github.com/mull-agent/mull/sandbox/gate/relay"
	"github.com/mull-agent/mull/sandbox/gate/rules"
	"github.com/mull-agent/mull/sandbox/gate/services"
)

const errReadOnly = drafts.Refusal("a private conversation can read from services but not write to them, " +
	"since the owner would see the request; ask for it outside private mode")

// Jobs reports whether a branch is a running job. A job is told what became of its own writes.
type Jobs interface {
	IsRunning(branch string) bool
}

// Gate is the gate of one home. It is safe for concurrent use.
type Gate struct {
	// Drafts and Rules are nil in a read-only gate.
	Drafts *drafts.Store
	Rules  *rules.Rules

	k        *kernel.Kernel
	jobs     Jobs
	proxy    *Proxy
	services *services.Services
	servers  *mcp.Servers
	relay    *relay.Relay
}

// New returns a gate that holds writes for the owner's approval. fetched hears of each response from outside.
func New(k *kernel.Kernel, jobs Jobs, fetched func(u *url.URL, status int)) *Gate {
	g := newGate(k, fetched, ownersLogins{k})
	g.jobs = jobs
	g.Rules = rules.New(k)
	g.Drafts = drafts.New(k, g.Rules, sender{g.services, g.servers})
	return g
}

// NewReadOnly returns a gate that refuses every write.
func NewReadOnly(k *kernel.Kernel, fetched func(u *url.URL, status int)) *Gate {
	return newGate(k, fetched, k.Logins()) // its notices would go to the private person, and not to the owner
}

func newGate(k *kernel.Kernel, fetched func(u *url.URL, status int), logins keyed.Logins) *Gate {
	g := &Gate{k: k, servers: mcp.New(k, logins)}
	requests := requests{g}
	g.services = services.New(k, requests, logins, fetched)
	g.relay = relay.New(k, requests)
	g.proxy = NewProxy(Options{
		Policy: func() config.Sandbox { return k.Config().Sandbox },
		Named:  g.named, Alias: g.services.Alias, Refused: requests.Refuse, Fetched: fetched,
	})
	return g
}

func (g *Gate) readOnly() bool { return g.Drafts == nil }

// Part lists the services in the prompt, and announces and sends the drafts.
func (g *Gate) Part() kernel.Part {
	part := kernel.Part{Name: "gate", Index: []kernel.Section{g.serviceIndex}, Warnings: g.warnings}
	if !g.readOnly() {
		part.Run = []func(context.Context){g.Drafts.Announce, g.Drafts.Deliver}
		part.Chat = []inbox.Command{g.draftChatCommand()}
		part.Now = []kernel.Section{g.draftLine}
	}
	return part
}

// Connections closes the gate's connections to services and MCP servers. List it before the
// sandbox, so that it closes after the last block that could open one.
func (g *Gate) Connections() kernel.Part {
	return kernel.Part{Name: "gate connections", Close: g.close}
}

func (g *Gate) close() error {
	return errors.Join(g.relay.Close(), g.servers.Close(), g.services.Close())
}

// Serve proxies on c until it closes or ctx ends, and closes it.
func (g *Gate) Serve(ctx context.Context, c net.Conn) { g.proxy.Serve(ctx, c) }

// Environment returns the variables that tell a block's programs of the services.
func (g *Gate) Environment() []string { return g.services.Environment() }

// named returns the handler of http://NAME.mull/, or nil.
func (g *Gate) named(name string) http.Handler {
	if name == "model" {
		return g.relay
	}
	return g.services.Handler(name)
}

func (g *Gate) submit(ctx context.Context, by kernel.Caller, w drafts.Write) (drafts.Answer, error) {
	if g.readOnly() {
		return drafts.Answer{}, errReadOnly
	}
	w.Cause = by.Cause
	w.Branch = event.Mind
	if g.jobs.IsRunning(by.Branch) {
		w.Branch = by.Branch
	}
	return g.Drafts.Submit(ctx, w)
}

// ExplainDraft adds the agent's reasons to a draft, which then has a new id.
func (g *Gate) ExplainDraft(
	ctx context.Context, by kernel.Caller, id int64, words drafts.Words,
) (drafts.Answer, error) {
	if g.readOnly() {
		return drafts.Answer{}, drafts.NotFound(id)
	}
	answer, err := g.Drafts.Explain(id, words)
	g.recordRefusal(ctx, by, err)
	return answer, err
}

// MCPTools lists the tools of these servers, or of all. One that fails does not hide the rest.
func (g *Gate) MCPTools(ctx context.Context, servers ...string) ([]mcp.Tool, error) {
	return g.servers.Tools(ctx, servers...)
}

// CallMCP returns what a tool said. A write that is held is an error, since it has not happened.
func (g *Gate) CallMCP(
	ctx context.Context, by kernel.Caller, server, tool, arguments string, words drafts.Words,
) (string, error) {
	said, err := g.servers.Call(ctx, server, tool, []byte(arguments), func(w drafts.Write) (drafts.Answer, error) {
		w.Words = words
		return g.submit(ctx, by, w)
	})
	g.recordRefusal(ctx, by, err)
	return said, err
}

// recordRefusal puts err in the stream, if it is a refusal of something that the agent asked for.
func (g *Gate) recordRefusal(ctx context.Context, by kernel.Caller, err error) {
	if why, refused := errors.AsType[drafts.Refusal](err); refused && !by.Owner {
		g.k.Report(g.k.Refuse(ctx, by, rules.Origin, string(why)))
	}
}

// requests acts on a proxied request in the name of the block that made it.
type requests struct{ g *Gate }

func (q requests) Caller(r *http.Request) kernel.Caller { return q.g.k.Agent(Token(r)) }

func (q requests) Submit(r *http.Request, w drafts.Write) (drafts.Answer, error) {
	return q.g.submit(r.Context(), q.Caller(r), w)
}

// Refuse records a refusal, even if the client has gone.
func (q requests) Refuse(r *http.Request, why string) {
	q.g.recordRefusal(context.WithoutCancel(r.Context()), q.Caller(r), drafts.Refusal(why))
}

// ownersLogins tells the owner, once, of a login that has ended.
type ownersLogins struct{ k *kernel.Kernel }

func (l ownersLogins) Token(ctx context.Context, name login.Name, refused string) (string, error) {
	token, err := l.k.Logins().Token(ctx, name, refused)
	if ended, ok := errors.AsType[*login.EndedError](err); ok {
		key := fmt.Sprintf("login:%s:%d", name, ended.Made.UnixNano())
		words := fmt.Sprintf("The login %s no longer works: it has expired, was revoked or is missing. "+
			"To log in again, run `mull connect login %[1]s`.", name)
		l.k.Report(l.k.Inbox.Tell(context.WithoutCancel(ctx), event.Owner, key, words))
	}
	return token, err
}

// sender sends a draft to the service or the MCP server that it is for.
type sender struct {
	services *services.Services
	servers  *mcp.Servers
}

func (s sender) Send(ctx context.Context, r drafts.Request, body []byte, key string) drafts.Result {
	if mcp.Takes(r) {
		return s.servers.Send(ctx, r, body)
	}
	return s.services.Send(ctx, r, body, key)
}

func (g *Gate) serviceIndex(context.Context, kernel.Situation) string {
	lines := g.reachable()
	if len(lines) == 0 {
		return ""
	}
	writes := "a write waits for the owner (428), so send the headers X-Mull-Why and X-Mull-Expect with it"
	if g.readOnly() {
		writes = "writes are refused here"
	}
	heading := "Services, for curl and git; the kernel adds the key. Reads pass; " + writes + "."
	return heading + "\n" + strings.Join(lines, "\n")
}

// reachable lists the services and MCP servers, a line each.
func (g *Gate) reachable() (lines []string) {
	const width = 200
	cfg := g.k.Config()
	for _, s := range cfg.Services {
		lines = append(lines, quote.Line(fmt.Sprintf("- http://%s.mull/ is %s/ %s", s.Name, s.URL, s.About), width))
	}
	for _, m := range cfg.MCP {
		lines = append(lines, quote.Line(fmt.Sprintf("- MCP server: mull mcp list %s; %s", m.Name, m.About), width))
	}
	return lines
}

func (g *Gate) draftLine(_ context.Context, s kernel.Situation) string {
	open := g.Drafts.Count()
	if open == 0 || s.Branch != event.Mind {
		return ""
	}
	return fmt.Sprintf("Drafts not yet sent: %d (`mull drafts`).", open)
}

// warnings names the services and MCP servers whose keys are missing, or whose logins have ended.
func (g *Gate) warnings() (warnings []string) {
	check := func(name, variable string) {
		if variable != "" && g.k.Secret(variable) == "" {
			warnings = append(warnings,
				fmt.Sprintf("%s cannot be used, because %s is not set; add it to secrets.env", name, variable))
		}
	}
	checkLogin := func(name login.Name) {
		if err := g.k.Logins().Check(name); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	cfg := g.k.Config()
	for _, s := range cfg.Services {
		check("the service "+s.Name, s.KeyEnv)
		if s.OAuth {
			checkLogin(login.OfService(s.Name))
		}
	}
	for _, m := range cfg.MCP {
		if m.OAuth {
			checkLogin(login.OfMCP(m.Name))
		}
		for _, variable := range m.Variables() {
			check("the MCP server "+m.Name, variable)
		}
	}
	return warnings
}
