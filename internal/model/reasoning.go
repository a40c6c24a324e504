package model

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/event"
)

const (
	// mostReasoningTokens bounds the kept reasoning in one request, and mostKept the blocks that have any.
	mostReasoningTokens = 32000
	mostKept            = 256
	// mostKeptBytes bounds the memory that a model's kept reasoning takes.
	mostKeptBytes = 8 << 20
	// A provider that refuses its own reasoning this many times in a row is sent no more of it.
	mostRefusals = 3
)

// Reasoning is what a provider thought before a native call, which it wants back unchanged.
type Reasoning struct {
	// Data is in a form of the Client's own.
	Data json.RawMessage
	// Tokens is the most that it adds to a prompt.
	Tokens int
}

func hasReasoning(p Part) bool { return p.Block != nil && p.Block.Reasoning != nil }

// keptReasoning carries one model's reasoning from a reply to the requests that show its block.
// It is held in memory only: a request without it is still valid.
type keptReasoning struct {
	mu       sync.Mutex
	entries  []keptEntry // oldest first
	refusals int
}

type keptEntry struct {
	command string
	// block is the ID of the command's block, or "" until a request has shown it.
	block     string
	reasoning *Reasoning
}

// keep holds the reasoning of a reply, if it came with a call.
func (k *keptReasoning) keep(reply Reply) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if reply.Reasoning == nil || len(reply.Calls) == 0 || k.refusals >= mostRefusals {
		return
	}
	arguments := event.Unpack[struct{ Command string }]([]byte(reply.Calls[0].Arguments))
	k.entries = append(k.entries, keptEntry{
		command: strings.TrimSpace(arguments.Command), block: reply.Calls[0].ID, reasoning: reply.Reasoning,
	})
	size := 0
	for i, entry := range slices.Backward(k.entries) {
		size += len(entry.command) + len(entry.reasoning.Data)
		if size > mostKeptBytes || len(k.entries)-i > mostKept {
			k.entries = slices.Delete(k.entries, 0, i+1)
			return
		}
	}
}

// attach returns req with the reasoning of its blocks, in at most room tokens. A block keeps
// its reasoning from one request to the next, so the prefix holds, until the room runs out.
func (k *keptReasoning) attach(req Request, room int) Request {
	k.mu.Lock()
	defer k.mu.Unlock()
	var blocks []*Block
	for _, m := range req.Messages {
		for _, p := range m.Parts {
			if p.Block != nil {
				blocks = append(blocks, p.Block)
			}
		}
	}
	if len(blocks) == 0 {
		return req
	}
	newest := blocks[len(blocks)-1]
	k.match(newest)
	if k.tokensOf(blocks) > room {
		// All the older ones go at once, since each change to the prefix costs a cache miss.
		k.drop(blocks[:len(blocks)-1])
	}
	if k.tokensOf(blocks) > room {
		k.drop(blocks)
	}
	return req.replace(func(p Part) bool { return p.Block != nil }, func(p Part) Part {
		p.Block = new(*p.Block)
		p.Block.Reasoning = k.of(p.Block)
		return p
	})
}

// match gives a block the reasoning of the latest reply that asked for its command.
func (k *keptReasoning) match(block *Block) {
	if k.of(block) != nil {
		return
	}
	for i, entry := range slices.Backward(k.entries) {
		if entry.block == "" && entry.command == strings.TrimSpace(block.Command) {
			k.entries[i].block = block.ID
			return
		}
	}
}

func (k *keptReasoning) of(block *Block) *Reasoning {
	if i := slices.IndexFunc(k.entries, func(e keptEntry) bool { return e.block == block.ID }); i >= 0 {
		return k.entries[i].reasoning
	}
	return nil
}

func (k *keptReasoning) tokensOf(blocks []*Block) (tokens int) {
	for _, block := range blocks {
		if reasoning := k.of(block); reasoning != nil {
			tokens += reasoning.Tokens
		}
	}
	return tokens
}

func (k *keptReasoning) drop(blocks []*Block) {
	k.entries = slices.DeleteFunc(k.entries, func(e keptEntry) bool {
		return slices.ContainsFunc(blocks, func(b *Block) bool { return b.ID == e.block })
	})
}

// accepted notes that the provider took a request with reasoning in it.
func (k *keptReasoning) accepted() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refusals = 0
}

// refused notes that the provider took a request only without its reasoning.
func (k *keptReasoning) refused() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refusals++
}

func (k *keptReasoning) clear() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.entries = nil
}

// withoutReasoning returns a copy of r that has none.
func (r Request) withoutReasoning() Request {
	return r.replace(hasReasoning, func(p Part) Part {
		p.Block = new(*p.Block)
		p.Block.Reasoning = nil
		return p
	})
}

// ForgetReasoning drops all the reasoning that is kept, since it may quote text that has been erased.
func (r *Router) ForgetReasoning() {
	for _, to := range r.routes {
		to.reasoning.clear()
	}
}
