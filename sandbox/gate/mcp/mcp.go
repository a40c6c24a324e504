// Package mcp calls the owner's MCP servers for the agent.
//
// A server runs, or is reached, from outside the sandbox, and gets only its own
// keys. A tool that the owner has not marked as a read is called only by Send.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

const (
	// method is the method of a draft that calls a tool.
	method = "CALL"
	// MaxArguments is the size of the largest call.
	MaxArguments = 4 << 20

	maxTools    = 1000
	callTimeout = 10 * time.Minute
)

// Servers are the configured servers. Each is started when it is first used.
type Servers struct {
	k      *kernel.Kernel
	logins keyed.Logins

	mu    sync.Mutex
	links map[string]*link
}

// New returns Servers.
func New(k *kernel.Kernel, logins keyed.Logins) *Servers {
	return &Servers{k: k, logins: logins, links: map[string]*link{}}
}

func (s *Servers) find(name string) (config.MCP, error) {
	list := s.k.Config().MCP
	if i := slices.IndexFunc(list, func(m config.MCP) bool { return m.Name == name }); i >= 0 {
		return list[i], nil
	}
	return config.MCP{}, fmt.Errorf("there is no MCP server named %q; the owner can add an [[mcp]] to config.toml",
		name)
}

// Tool is one tool of a server.
type Tool struct {
	Server      string `json:"server"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// Read is set if the owner's config lists the tool as a read. What a server says of its own tools does not count.
	Read   bool            `json:"read"`
	Schema json.RawMessage `json:"schema,omitempty"`
	// Instructions are what the server says of its tools as a whole. Only its first tool has them.
	Instructions string `json:"instructions,omitempty"`
}

// Tools lists the tools of these servers, or of all. One that fails does not hide the rest.
func (s *Servers) Tools(ctx context.Context, names ...string) (all []Tool, err error) {
	if len(names) == 0 {
		for _, server := range s.k.Config().MCP {
			names = append(names, server.Name)
		}
	}
	for _, name := range names {
		tools, failed := s.toolsOf(ctx, name)
		all = append(all, tools...)
		err = errors.Join(err, failed)
	}
	return all, err
}

func (s *Servers) toolsOf(ctx context.Context, name string) (tools []Tool, err error) {
	ctx, stop := context.WithTimeout(ctx, 2*connectTimeout)
	defer stop()
	server, session, err := s.open(ctx, name)
	if err != nil {
		return nil, err
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, fmt.Errorf("listing the tools of %s: %s", name, explain(server, err))
		}
		if len(tools) == maxTools {
			return tools, fmt.Errorf("%s has more than the %d tools that are listed", name, maxTools)
		}
		schema, err := json.Marshal(tool.InputSchema)
		if err != nil {
			return nil, err
		}
		scrub := s.k.Scrub
		tools = append(tools, Tool{
			Server: name, Name: scrub(tool.Name), Description: scrub(tool.Description),
			Read: slices.Contains(server.Reads, tool.Name), Schema: []byte(scrub(string(schema))),
		})
	}
	if greeting := session.InitializeResult(); greeting != nil && len(tools) > 0 {
		tools[0].Instructions = s.k.Scrub(greeting.Instructions)
	}
	return tools, nil
}

// Call returns what a tool said. A tool that is not marked as a read is given to submit
// instead of being called. If it is held for the owner, Call returns an error, since nothing has happened.
func (s *Servers) Call(
	ctx context.Context, name, tool string, arguments []byte, submit func(drafts.Write) (drafts.Answer, error),
) (string, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, arguments)
	if err != nil || compact.Bytes()[0] != '{' || !utf8.Valid(arguments) {
		return "", errors.New(`the arguments must be one JSON object, such as '{"query": "words"}'`)
	}
	tools, err := s.toolsOf(ctx, name)
	i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == tool })
	if i < 0 && err != nil { // the list may be cut short and still hold the tool
		return "", err
	}
	if i < 0 {
		return "", fmt.Errorf("%s has no tool named %q; `mull mcp list %[1]s` lists those it has", name, tool)
	}
	if tools[i].Read {
		return outputOf(tool, s.call(ctx, name, tool, compact.Bytes()))
	}
	target := url.PathEscape(tool)
	r := drafts.Request{
		Service: name, Method: method, URL: "mcp://" + name + "/" + target,
		Pattern: rules.ToolPattern(name, target),
	}
	answer, err := submit(drafts.Write{Request: r, Body: compact.Bytes()})
	switch {
	case err != nil:
		return "", err
	case answer.Result == nil:
		return "", errors.New(answer.Text)
	}
	return outputOf(tool, *answer.Result)
}

func outputOf(tool string, r drafts.Result) (string, error) {
	switch r.Outcome {
	case drafts.Done:
		return r.Text, nil
	case drafts.Unknown:
		return "", fmt.Errorf("%s has an unknown outcome: %s", tool, r.Text)
	}
	return "", fmt.Errorf("%s failed: %s", tool, r.Text)
}

// Takes reports whether a draft is for Send.
func Takes(r drafts.Request) bool { return strings.HasPrefix(r.URL, "mcp://") }

// Send makes the call of a draft, once.
func (s *Servers) Send(ctx context.Context, r drafts.Request, arguments []byte) drafts.Result {
	tool, err := url.PathUnescape(strings.TrimPrefix(r.URL, "mcp://"+r.Service+"/"))
	if err != nil {
		return drafts.Result{Outcome: drafts.Failed, Text: "Nothing was sent: " + err.Error()}
	}
	return s.call(ctx, r.Service, tool, arguments)
}

func (s *Servers) call(ctx context.Context, name, tool string, arguments json.RawMessage) drafts.Result {
	ctx, stop := context.WithTimeout(ctx, callTimeout)
	defer stop()
	ended := func(outcome drafts.Outcome, said string) drafts.Result {
		return drafts.Result{Outcome: outcome, Text: s.k.Scrub(said)}
	}
	server, session, err := s.open(ctx, name)
	if err != nil {
		return ended(drafts.Failed, "Nothing was sent: "+err.Error())
	}
	result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	switch {
	case refused(err):
		return ended(drafts.Failed, err.Error())
	case err != nil:
		return ended(drafts.Unknown, "No usable reply came: "+explain(server, err))
	case result.IsError:
		return ended(drafts.Failed, s.resultText(name, result))
	}
	return ended(drafts.Done, s.resultText(name, result))
}

// refused reports whether the server itself answered that it would not take a request.
func refused(err error) bool {
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && (answer.Code == jsonrpc.CodeMethodNotFound || answer.Code == jsonrpc.CodeInvalidParams)
}
