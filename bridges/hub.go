package bridges

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/internal/text"
)

// The states of a bridge.
const (
	Stopped    = "stopped"
	Connecting = "connecting"
	Connected  = "connected"
	Retrying   = "retrying"
	Failed     = "failed"
)

// Hub keeps the configured bridges running, decides what becomes of each post,
// and carries replies. A bridge that fails affects no other.
type Hub struct {
	k       *kernel.Kernel
	people  *People
	links   *Links
	route   Route
	workers *supervise.Set
	talk    talkLimit
	excuses excuses

	mu      sync.Mutex
	running map[string]*connection
}

// Route picks the home in which a post is stored, and may rewrite the post.
type Route func(ctx context.Context, m *inbox.Incoming) (Destination, error)

// Destination is the home that takes a post, and its door.
type Destination struct {
	Kernel *kernel.Kernel
	Door   inbox.Door
	// Fault is set for a home that is one person's. It turns a failure there into a refusal of their post.
	Fault func(error) error
}

// Status is how one bridge stands.
type Status struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Cause  string `json:"cause,omitempty"`
	Unsent int    `json:"unsent"`
}

// NewHub returns the hub for these links. It starts nothing.
func NewHub(k *kernel.Kernel, people *People, links *Links, route Route) *Hub {
	h := &Hub{k: k, people: people, links: links, route: route, running: map[string]*connection{}}
	h.excuses.told = map[string]time.Time{}
	h.workers = supervise.New(h.wanted)
	return h
}

// Part runs the bridges, and starts, stops and restarts them as the settings change.
func (h *Hub) Part() kernel.Part {
	showTyping := func(ctx context.Context) { h.ShowTyping(ctx, h.k) }
	return kernel.Part{
		Name:        "bridges",
		Run:         []func(context.Context){h.workers.Run, showTyping},
		Reloaded:    h.workers.Refresh,
		Bookkeeping: []string{Read},
	}
}

// wanted returns a worker for each link.
func (h *Hub) wanted() (workers []supervise.Worker) {
	for _, link := range h.links.All() {
		run := func(ctx context.Context) { h.connect(ctx, link) }
		workers = append(workers, supervise.Worker{Name: link.Name, Version: link.Settings, Run: run})
	}
	return workers
}

// connect runs one bridge until ctx ends.
func (h *Hub) connect(ctx context.Context, link Link) {
	c := &connection{k: h.k, hub: h, link: link, state: Connecting}
	h.mu.Lock()
	h.running[link.Name] = c
	h.mu.Unlock()

	c.keepRunning(ctx)

	h.mu.Lock()
	delete(h.running, link.Name)
	h.mu.Unlock()
}

// linkOf returns the link that a conversation is on, whose Bridge is nil if there is none, and its chat there.
func (h *Hub) linkOf(conversation string) (Link, string) {
	name, chat, _ := strings.Cut(conversation, ":")
	h.mu.Lock()
	c := h.running[name]
	h.mu.Unlock()
	if c != nil {
		return c.link, chat
	}
	for _, link := range h.links.All() { // it is about to start
		if link.Name == name {
			return link, chat
		}
	}
	return Link{}, chat
}

// Split implements Carrier.
func (h *Hub) Split(conversation, markdown string) []string {
	link, _ := h.linkOf(conversation)
	if splitter, ok := link.Bridge.(Splitter); ok {
		return splitter.Split(markdown)
	}
	return []string{markdown}
}

// Send implements Carrier.
func (h *Hub) Send(ctx context.Context, conversation string, out Outgoing) (post string, err error) {
	link, chat := h.linkOf(conversation)
	if link.Bridge == nil {
		return "", fmt.Errorf("config.toml has no bridge named %s", inbox.BridgeOf(conversation))
	}
	deletes := out.Replaces != "" && out.Text == ""
	if !deletes && h.people.isRemovedFrom(link.Name, out.To) {
		return "", retry.Final(fmt.Errorf("the owner has removed %s", out.To))
	}
	out.Chat = chat
	if !out.Quiet {
		out.Names = func(name string) string { return h.people.idOn(link.Name, name) }
	}
	if editor, ok := link.Bridge.(Editor); ok {
		return editor.Post(ctx, out)
	}
	if out.Replaces != "" {
		return "", retry.Final(fmt.Errorf("a post in %s cannot be changed", link.Name))
	}
	return "", link.Bridge.Send(ctx, out)
}

// CanEdit implements Carrier.
func (h *Hub) CanEdit(conversation string) bool {
	link, _ := h.linkOf(conversation)
	editor, ok := link.Bridge.(Editor)
	return ok && editor.CanEdit()
}

// Statuses returns how each bridge stands, given what an outbox has yet to send.
func (h *Hub) Statuses(backlogs map[string]Backlog) []Status {
	all := map[string]Status{}
	for name := range backlogs {
		all[name] = Status{State: Failed, Cause: "it is not in config.toml"}
	}
	links := h.links.All()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, link := range links {
		all[link.Name] = Status{State: Stopped}
		if c := h.running[link.Name]; c != nil {
			all[link.Name] = Status{State: c.state, Cause: c.cause}
		}
	}
	statuses := []Status{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		backlog := backlogs[name]
		s := all[name]
		s.Name = name
		s.Unsent = backlog.Unsent
		if s.Cause == "" && backlog.Cause != nil {
			s.Cause = "sending: " + text.Line(backlog.Cause.Error(), causeWidth)
		}
		statuses = append(statuses, s)
	}
	return statuses
}

const (
	// typeEvery renews a typing indicator, which lasts five seconds.
	typeEvery = 4 * time.Second
	// typeFor is how long after a message the indicator is kept up.
	typeFor = 2 * time.Minute
)

// ShowTyping shows, until ctx ends, that a home's open messages are being answered.
// The hub's Part does so for the hub's own home.
func (h *Hub) ShowTyping(ctx context.Context, k *kernel.Kernel) {
	step := func(ctx context.Context) (time.Time, error) { return h.typeOnce(ctx, k), nil }
	k.Stream.OnEvents(ctx, step, event.Message)
}

func (h *Hub) typeOnce(ctx context.Context, k *kernel.Kernel) (next time.Time) {
	open, _ := k.Inbox.Open()
	now := k.Clock.Now()
	shown := map[string]bool{}
	for _, m := range open {
		old := now.Sub(m.Time).Abs() > typeFor
		if old || m.Overheard || shown[m.Conversation] || inbox.BridgeOf(m.Conversation) == inbox.Terminal {
			continue
		}
		shown[m.Conversation] = true
		link, chat := h.linkOf(m.Conversation)
		if typist, ok := link.Bridge.(Typist); ok {
			attempt, cancel := context.WithTimeout(ctx, typeEvery)
			_ = typist.Typing(attempt, chat) // if the chat cannot be reached, sending the reply reports it
			cancel()
			next = now.Add(typeEvery)
		}
	}
	if !next.IsZero() {
		clock.Wait(ctx, k.Clock, time.Second, nil) // so that a flood of messages does not flood the service
	}
	return next
}
