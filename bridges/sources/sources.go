// Package sources drops the world into the stream.
//
// Each item becomes one observation, once, across restarts, and a changed item
// becomes an update. Items are sorted into two lanes with no model: the action
// lane wakes the mind, and the background wakes nobody and is no evidence. A
// pull that fails is a state, never an empty result, and one that changes
// nothing adds no event.
//
// A Source reads one kind of thing. The Sources pull the sources and keep the record.
package sources

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/text"
)

// The bounds of one pull.
const (
	MaxBytes = 16 << 20
	MaxItems = 20_000
)

// Item is one thing that a source saw.
type Item struct {
	// ID stays the same when the item changes.
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	Text  string `json:"text,omitempty"`
	// Time is when it was produced, if that is known. A new Time alone is no change.
	Time time.Time `json:"time,omitzero"`
	From string    `json:"from,omitempty"`
	URL  string    `json:"url,omitempty"`

	ToMe   bool `json:"to_me,omitempty"`
	FromMe bool `json:"from_me,omitempty"`
	Done   bool `json:"done,omitempty"`
	// Expires, if set, is when it stops being worth a place in a brief.
	Expires time.Time `json:"expires,omitzero"`
	// Version, if set, alone decides whether the item has changed.
	Version string `json:"-"`
}

// State is how a pull went.
type State string

// The states of a pull.
const (
	Complete     State = "complete"
	Partial      State = "partial"
	Malformed    State = "malformed"
	Unauthorized State = "unauthorized"
	Unavailable  State = "unavailable"
)

// Marks are what a source must remember between pulls, such as the files that
// a folder held. Only their changes are stored.
type Marks map[string]string

// Request is what a source is told for one pull.
type Request struct {
	Now time.Time
	// First is set until a pull has worked.
	First bool
	// Marks are the last that it returned. It must not change them.
	Marks Marks
}

// Result is one pull. Its items are kept whatever its state.
type Result struct {
	State State `json:"pull"`
	// Problem names the cause and the remedy, unless the pull is complete.
	Problem string `json:"problem,omitempty"`
	// Items are oldest first. Those that have not changed may be repeated.
	Items []Item `json:"items"`
	// Marks replace the earlier ones, unless they are nil.
	Marks Marks `json:"-"`
	// Next, if set, asks for a pull sooner than usual.
	Next time.Time `json:"-"`
}

// Failed is a result with no items.
func Failed(state State, format string, args ...any) Result {
	return Result{State: state, Problem: fmt.Sprintf(format, args...)}
}

// Unset is the result of a source that lacks a secret.
func Unset(variable string) Result {
	return Failed(Unauthorized, "%s is not set; add it to secrets.env", variable)
}

// Unreadable is the result of a source whose file or folder cannot be read.
func Unreadable(err error) Result {
	if errors.Is(err, fs.ErrPermission) {
		return Failed(Unauthorized, "%v", err)
	}
	return Failed(Unavailable, "%v", err)
}

// Source reads one kind of thing. Pull is never called twice at once, changes
// nothing at the other end, and returns soon after ctx ends.
type Source interface {
	Pull(ctx context.Context, r Request) Result
}

// Watcher is a Source that knows when a pull is worth making.
type Watcher interface {
	// Watch calls changed as soon as it watches or finds that it cannot, and then
	// after each burst of changes, until ctx ends.
	Watch(ctx context.Context, changed func())
}

// Receiver is a Source whose items are delivered. Its Pull only says whether they can be.
type Receiver interface {
	// Receive reads a delivery, unless the request offers no secret at all.
	Receive(r *http.Request, body []byte) (result Result, offered bool)
}

// Env is what a source may know besides its own table.
type Env struct {
	Home   home.Home
	Config func() *config.Config
	Secret func(name string) string
	// Token returns the token of an OAuth login. refused is one that has just been turned down, or "".
	Token func(ctx context.Context, name login.Name, refused string) (string, error)
}

// Make returns the source that a table describes, and starts nothing.
type Make func(c config.Source, env Env) Source

// Kinds make sources, by the name of their kind.
type Kinds map[string]Make

// Make is the Make for every kind.
func (kinds Kinds) Make(c config.Source, env Env) Source {
	if kind := kinds[c.Kind()]; kind != nil {
		return kind(c, env)
	}
	return unknownKind(c.Kind())
}

// unknownKind stands for a kind of source that this build was not given.
type unknownKind string

func (kind unknownKind) Pull(context.Context, Request) Result {
	return Failed(Unavailable, "this build of mull has no %s sources", string(kind))
}

// Digest is a short name for some text, for an ID or a Version.
func Digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))[:20]
}

// IsMe reports whether any of names is among a person's addresses and logins.
func IsMe(me []string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return name != "" && slices.ContainsFunc(me, func(mine string) bool { return strings.EqualFold(mine, name) })
	})
}

// Literal is outside text as one line of Markdown that shows just that text.
func Literal(s string, width int) string {
	var out strings.Builder
	for _, r := range text.Line(s, width) {
		if strings.ContainsRune("\\`*_[]<>~|&", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
