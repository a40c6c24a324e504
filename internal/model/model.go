// Package model is the contract with language models, and the router that
// picks one for a role.
//
// A Reply that comes with a nil error is whole: the provider finished it, or
// the caller's Stop ended it. Every other outcome is an *Error.
package model

import (
	"context"
	"time"
)

// Client is one model at one provider. It makes one attempt and never retries.
type Client interface {
	// Complete returns what the call used even when it fails.
	Complete(ctx context.Context, req Request) (Reply, error)
}

// The speakers of a Message.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
)

// Request is a prompt. It has at most one System message, first, and ends with a User one.
type Request struct {
	// Thinker is sent as the X-Mull-Thinker header.
	Thinker string
	// Session is the same for requests that share a prefix; it routes them to one cache.
	Session  string
	Messages []Message
	// Bash is set for a turn. A model with native tools is then offered bash as its one tool.
	Bash bool
	// MayBeEmpty is set if an empty reply is an answer, and no reason to try another model.
	MayBeEmpty bool
	// Program is set if the request is another program's, which brings its own tools.
	Program *Program
	// Audio, in place of Messages, asks for its transcript.
	Audio *Audio
	// MaxOutput lowers the model's output limit when it is not 0.
	MaxOutput int
	// Effort replaces the model's effort when it is not empty.
	Effort string
	// Gap is the longest expected wait for the next request with this prefix.
	// It picks the provider's cache lifetime.
	Gap time.Duration
	// Stop, if set, is shown the text so far every few hundred bytes, and ends
	// a runaway reply by returning true.
	Stop func(text string) bool
	// Watch, if set, is shown the text so far each time that it grows, and the name of the model
	// that writes it. When an attempt fails it is shown no text. It must return at once.
	Watch func(model, text string)
}

// Message is one speaker's turn. Its parts are joined with nothing between them.
type Message struct {
	Role  string
	Parts []Part
}

// Part is text or an image.
type Part struct {
	Text  string
	Image *Image
	// Cache marks the end of a prefix worth caching. A request has at most four.
	Cache bool
	// Block is set on an Assistant part that ends in a block. Text holds the whole turn in its written form.
	Block *Block
	// OutputOf is the ID of the Block whose output this User part is, or "".
	OutputOf string
}

// Block is a past block, for a model that is shown blocks as calls of a native tool.
type Block struct {
	// ID is the same in every request that holds the block.
	ID string
	// Prose is the turn without its block, and Command is the block's bash.
	Prose, Command string
	// Call, in place of Command, is a call of one of a Program's tools.
	Call *ToolCall
	// Reasoning is what the provider thought before the block. The Router fills it in, if it has it.
	Reasoning *Reasoning
}

// Image is a PNG, JPEG, GIF or WebP picture.
type Image struct {
	MediaType string
	Data      []byte
}

// Reply is what a model wrote. Reasoning that the provider sent apart is not in its Text.
type Reply struct {
	Text string
	// Calls are native tool calls. Some models make them though none was offered.
	Calls []ToolCall
	// Reasoning is set if the provider wants its reasoning back, with the result of the first call.
	Reasoning *Reasoning
	// Reminded is set if earlier reasoning went with the request, so that Usage counts more than the prompt.
	Reminded bool
	Usage    Usage
}

// ToolCall is a native tool call. Arguments is JSON.
type ToolCall struct {
	// ID is set only in the reply to a Program, whose next request shows the call as a Block with this ID.
	ID              string
	Name, Arguments string
}

// Failure is the kind of an Error, which decides what to do next.
type Failure string

// The kinds of failure.
const (
	Unavailable Failure = "unavailable" // network, 429, 5xx, a broken or silent stream
	Empty       Failure = "empty"       // a finished reply with nothing in it
	Cut         Failure = "cut"         // the output limit ended the reply
	Overflow    Failure = "overflow"    // the prompt is larger than the window
	Rejected    Failure = "rejected"    // the provider refuses this request's form or content
	Declined    Failure = "declined"    // the model or an output filter refused to answer
	NativeCall  Failure = "native-call" // the model tried a tool call that the provider could not pass on
	Key         Failure = "key"         // the key is missing or refused
	Money       Failure = "money"       // the account is out of credit
)

// Error is a failed call. Message names the cause and the remedy, and never holds a key.
type Error struct {
	Kind       Failure
	Model      string
	Message    string
	RetryAfter time.Duration
	// Adapted is set when the provider refused an optional field, which the
	// client leaves out from now on: the same request is worth sending again.
	Adapted bool
	// Hopeless is set on a Cut that came before any text, when no higher limit or lower
	// effort is left to try. The same request is not worth sending again.
	Hopeless bool
	// OwnLimit is set on a Cut at the max_output_tokens that the owner wrote.
	OwnLimit bool
}

func (e *Error) Error() string { return e.Model + ": " + e.Message }

// Meter pays for calls. The router asks it before each attempt.
type Meter interface {
	// Reserve sets worstUSD aside, or refuses. settle is called exactly once.
	Reserve(ctx context.Context, model string, worstUSD float64) (settle func(Bill), err error)
}

// Bill is what one attempt cost.
type Bill struct {
	Usage
	USD float64 `json:"usd"`
	// ShouldCache is set when the provider caches a prompt of this size and reports its hits.
	ShouldCache bool `json:"should_cache,omitempty"`
}
