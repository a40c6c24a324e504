package model

import (
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// shortCache is the lifetime of a provider's cheaper cache.
	shortCache = 5 * time.Minute
	// imageTokens is about what a provider charges for a large picture.
	imageTokens = 2000
	imageNote   = "[An image is left out here, because this model cannot see it.]"
)

// LongCache reports whether the request needs the provider's longer cache lifetime.
func (r Request) LongCache() bool { return r.Gap > shortCache }

// OutputLimit is the most tokens that m may write for this request.
func (r Request) OutputLimit(m config.Model) int {
	switch {
	case r.MaxOutput == 0:
		return m.MaxOutputTokens
	case m.AutoOutput:
		return r.MaxOutput // the Router has sized it
	}
	return min(r.MaxOutput, m.MaxOutputTokens)
}

// Native reports whether m is shown this request's blocks as calls of tools.
func (r Request) Native(m config.Model) bool {
	return r.Program != nil || r.Bash && m.Tools == config.NativeTools
}

// Tokens estimates the size of the prompt.
func (r Request) Tokens() int { return r.measure(text.Tokens, imageTokens) }

// Bytes is the length of the prompt's text.
func (r Request) Bytes() (total int) {
	for _, m := range r.Messages {
		for _, p := range m.Parts {
			total += len(p.Text)
		}
	}
	return total
}

// worstTokens is a size that the prompt is very unlikely to exceed.
func (r Request) worstTokens() int {
	const framing = 8 // tokens around each message
	return r.measure(func(s string) int { return (len(s) + 1) / 2 }, 3*imageTokens) + framing*len(r.Messages)
}

func (r Request) measure(size func(string) int, image int) int {
	if r.Audio != nil {
		return r.Audio.tokens()
	}
	total := r.Program.measure(size)
	for _, m := range r.Messages {
		for _, p := range m.Parts {
			total += size(p.Text)
			if p.Image != nil {
				total += image
			}
			if hasReasoning(p) {
				total += p.Block.Reasoning.Tokens
			}
		}
	}
	return total
}

func (r Request) has(match func(Part) bool) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return slices.ContainsFunc(m.Parts, match) })
}

func isImage(p Part) bool { return p.Image != nil }

// withoutImages returns a copy of r with a note in place of each image.
func (r Request) withoutImages() Request {
	return r.replace(isImage, func(p Part) Part { return Part{Text: p.Text + imageNote, Cache: p.Cache} })
}

// replace returns a copy of r in which each part that matches is changed.
func (r Request) replace(match func(Part) bool, change func(Part) Part) Request {
	r.Messages = slices.Clone(r.Messages)
	for i, m := range r.Messages {
		parts := slices.Clone(m.Parts)
		for j, p := range parts {
			if match(p) {
				parts[j] = change(p)
			}
		}
		r.Messages[i].Parts = parts
	}
	return r
}

// Estimate is the usage of a call whose provider reported none.
func Estimate(req Request, written string) Usage {
	return Usage{Input: req.Tokens(), Output: text.Tokens(written), Estimated: true}
}
