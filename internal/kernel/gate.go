package kernel

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/mcp"
	"github.com/mull-agent/mull/sandbox/gate/relay"
	"github.com/mull-agent/mull/sandbox/gate/rules"
	"github.com/mull-agent/mull/sandbox/gate/services"
)

func (k *Kernel) wireGate() {
	k.Rules = rules.New(k.Stream, k.Decisions, k.Inbox, func() *time.Location { return k.Config().Location })
	k.services = services.New(services.Options{
		List: func() []config.Service { return k.Config().Services }, Secret: k.Secret,
		Submit: func(r *http.Request, w drafts.Write) (drafts.Answer, error) {
			return k.submit(r.Context(), k.Agent(gate.Token(r)), w)
		},
		Refused: k.refuseRequest, Fetched: k.fetches.Saw,
	})
	k.servers = mcp.New(mcp.Options{List: func() []config.MCP { return k.Config().MCP }, Secret: k.Secret, Getenv: k.Getenv, Scrub: k.Scrub})
	k.Drafts = drafts.New(drafts.Options{
		Stream: k.Stream, Index: k.Index, Decisions: k.Decisions, Inbox: k.Inbox, Rules: k.Rules, Scrub: k.Scrub, Send: k.sendDraft,
	})
	k.relay = relay.New(relay.Options{Models: k.Models, Meter: k.delegateMeter, Refused: k.refuseRequest})
}

func (k *Kernel) serviceNamed(name string) http.Handler {
	if name == "model" {
		return k.relay
	}
	return k.services.Handler(name)
}

func (k *Kernel) sendDraft(ctx context.Context, r drafts.Request, body []byte, key string) drafts.Result {
	if mcp.Takes(r) {
		return k.servers.Send(ctx, r, body)
	}
	return k.services.Send(ctx, r, body, key)
}

func (k *Kernel) refuseRequest(r *http.Request, why string) {
	k.report(k.Refuse(context.WithoutCancel(r.Context()), k.Agent(gate.Token(r)), "gate", why))
}

// recorded passes err on, and records it if it is a refusal.
func (k *Kernel) recorded(ctx context.Context, by Caller, err error) error {
	if why, ok := errors.AsType[drafts.Refusal](err); ok && !by.Owner {
		k.report(k.Refuse(ctx, by, "gate", string(why)))
	}
	return err
}

func (k *Kernel) submit(ctx context.Context, by Caller, w drafts.Write) (drafts.Answer, error) {
	if k.Shared != nil {
		return drafts.Answer{}, drafts.Refusal("a private conversation can read from services but not write to them, since the owner would see the request; ask for it outside private mode")
	}
	w.Branch, w.Cause = event.Mind, by.Cause
	if _, isJob := k.Loop.Jobs.Get(by.Branch); isJob {
		w.Branch = by.Branch
	}
	return k.Drafts.Submit(ctx, w)
}

// ExplainDraft adds the agent's reasons to a draft, which then has a new id.
func (k *Kernel) ExplainDraft(ctx context.Context, by Caller, id int64, words drafts.Words) (drafts.Answer, error) {
	answer, err := k.Drafts.Explain(id, words)
	return answer, k.recorded(ctx, by, err)
}

// MCPTools lists the tools of these servers, or of all. One that fails does not hide the rest.
func (k *Kernel) MCPTools(ctx context.Context, names ...string) ([]mcp.Tool, error) {
	return k.servers.Tools(ctx, names...)
}

// CallMCP returns what a tool said. A write that is held is an error, since it has not happened.
func (k *Kernel) CallMCP(ctx context.Context, by Caller, server, tool, arguments string, words drafts.Words) (string, error) {
	said, err := k.servers.Call(ctx, server, tool, []byte(arguments), func(w drafts.Write) (drafts.Answer, error) {
		w.Words = words
		return k.submit(ctx, by, w)
	})
	return said, k.recorded(ctx, by, err)
}
