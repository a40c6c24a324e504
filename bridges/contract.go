// Package bridges links the mind to people on chat services: who they are, what
// they write, and how replies reach them.
//
// A message is durable before it is acknowledged. A reply is delivered at least
// once, or the mind is told that it was not. A stranger's text is never stored.
//
// A Bridge speaks to one service. The Hub runs the bridges and hands what they
// hear to the inbox. The Outbox sends through the Hub.
package bridges

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
)

// Bridge is a two-way link to one service. Its methods are called concurrently.
//
// An error marked with retry.Final gives a reply up if it comes from Send. From Run, it shows
// the bridge as failed, and the owner is told. One marked with retry.Limited delays the next attempt.
type Bridge interface {
	// Run hands what people write to host, until ctx ends or the connection
	// fails. It acknowledges a post to the service only after Hear has returned nil.
	// Hear can take minutes over a post with files; a Queue keeps that from delaying others.
	Run(ctx context.Context, host Host) error
	// Send makes one attempt to deliver one part of a reply.
	Send(ctx context.Context, out Outgoing) error
}

// Splitter is a Bridge whose service limits a post's length. The same text must always give the same parts.
type Splitter interface {
	Split(markdown string) []string
}

// Typist is a Bridge that can show for a few seconds that an answer is coming.
type Typist interface {
	Typing(ctx context.Context, chat string) error
}

// Editor is a Bridge that can change and delete its own posts.
type Editor interface {
	// CanEdit reports whether the service, as it is connected now, can.
	CanEdit() bool
	// Post is Send, but it also acts on out.Replaces, and returns the service's id for the post.
	Post(ctx context.Context, out Outgoing) (id string, err error)
}

// Reader is a Bridge that can fetch a channel's or a thread's latest posts, oldest first.
type Reader interface {
	Read(ctx context.Context, chat string, limit int) ([]Post, error)
}

// Membership is a Bridge that knows who may read a channel.
type Membership interface {
	// CanSee reports whether a channel is public, or has this account in it. Nobody can see a direct chat.
	CanSee(ctx context.Context, account, channel string) (bool, error)
}

// Checker is a Bridge that can test its settings without taking or sending a post. Its error names the remedy.
type Checker interface {
	Check(ctx context.Context) error
}

// Link is a bridge as the config sets it up.
type Link struct {
	// Name starts the ids of its conversations and accounts.
	Name string
	// Owner is the service's id for the owner. As a chat, it must reach them directly.
	Owner string
	// Mute lists the channels, by id or name, whose talk is not observed.
	Mute []string
	// Bang is set if the service keeps / for its own commands, so that people must be shown !.
	Bang bool
	// NeverFirst is set if the agent cannot open a direct chat with someone who has not written in it.
	NeverFirst bool
	// Settings differs whenever the bridge must be restarted. It may hold secrets.
	Settings string
	Bridge   Bridge
}

// Links holds the bridges that the config names. It builds them once for each config.
type Links struct {
	k     *kernel.Kernel
	build func(cfg *config.Config, secret func(name string) string) []Link

	mu       sync.Mutex
	builtFor *config.Config
	all      []Link
}

// NewLinks returns the links that build makes. build must start nothing.
func NewLinks(k *kernel.Kernel, build func(cfg *config.Config, secret func(name string) string) []Link) *Links {
	return &Links{k: k, build: build}
}

// All returns the links for the config in force. The caller must not change the slice.
func (l *Links) All() []Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cfg := l.k.Config(); cfg != l.builtFor {
		l.all = l.build(cfg, l.k.Secret)
		l.builtFor = cfg
	}
	return l.all
}

// BadTokenError means that a service refused a bridge's token.
type BadTokenError struct {
	// Service is the NAME in `mull connect NAME`.
	Service string
	// Problem is all that needs saying to someone who is running that command already.
	Problem error
}

func (e BadTokenError) Error() string {
	return fmt.Sprintf("%v, and run `mull connect %s`", e.Problem, e.Service)
}

func (e BadTokenError) Unwrap() error { return e.Problem }

// Host is the kernel, as a running bridge sees it.
type Host interface {
	// Connected says that posts can now arrive.
	Connected()
	// Hear deals with a post, and reports whether it was a new message or
	// command. A repeat does no harm. After an error the post must come again.
	Hear(ctx context.Context, p Post) (fresh bool, err error)
	// Urgent reports whether a post is a command that may overtake those before it.
	Urgent(p Post) bool
	// Commands lists the chat commands, for a service that has a menu of them.
	Commands() []inbox.Command
	// Joined lets the mind address a channel by its name.
	Joined(c Channel) error
	// Progress returns how far the bridge has read. The first call ever starts it at now.
	Progress() (Progress, error)
	// Advance records that every post before t has been heard.
	Advance(t time.Time) error
	// Report shows a problem that does not end the run. The agent can read it.
	Report(err error)
	// Log writes a line that only the owner can read.
	Log(line string)
}

// Progress is what a bridge needs to catch up, if its service does not keep posts for it.
type Progress struct {
	// Since is the first connection, and Through the latest Advance.
	Since   time.Time `json:"since"`
	Through time.Time `json:"through"`
	// Chats are those in which the agent lately talked.
	Chats []string `json:"-"`
}
