package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

const (
	// MaxLimit is the highest daily limit, and maxWritten the most rules that the owner can write.
	MaxLimit   = 1000
	maxWritten = 100

	// PushPath ends the address of a push.
	PushPath = "/git-receive-pack"
	// ToRefs comes before the refs of a push, in a pattern.
	ToRefs = " to "
)

// Write is a write as rules see it.
type Write struct {
	// Pattern is its kind, or "" if no rule may cover it.
	Pattern string
	// URL is its address with nothing replaced by a *.
	URL string
}

// ToolPattern is the kind of write that calls a tool of an MCP server.
func ToolPattern(server, tool string) string { return "MCP server " + server + ": the tool " + tool }

// Pattern is the kind of write that sends one method to an address of a service.
func Pattern(service, method, address string) string { return service + ": " + method + " " + address }

// parsed is a Pattern, with any refs that follow it.
type parsed struct {
	service, method, query string
	segments, refs         []string
}

// parse reads a pattern, with address in place of its own unless that is empty.
func parse(pattern, address string) (p parsed, ok bool) {
	request, refs, _ := strings.Cut(pattern, ToRefs)
	words := strings.Fields(request)
	if len(words) != 3 {
		return p, false
	}
	if address == "" {
		address = words[2]
	}
	p = parsed{service: words[0], method: words[1], refs: strings.Fields(refs)}
	address, p.query, _ = strings.Cut(address, "?")
	if repository, isPush := strings.CutSuffix(address, PushPath); isPush {
		address = strings.TrimSuffix(repository, ".git") + PushPath // hosts take a repository's name either way
	}
	p.segments = strings.Split(address, "/")
	// Without its refs, nothing shows that a push takes nothing away.
	return p, len(p.refs) > 0 || !strings.Contains(strings.ToLower(address), PushPath)
}

// covers reports whether a pattern that the owner wrote covers a write.
func covers(written string, w Write) bool {
	if strings.HasPrefix(w.URL, "mcp://") {
		return written == w.Pattern
	}
	rule, ruleRead := parse(written, "")
	write, writeRead := parse(w.Pattern, w.URL)
	if !ruleRead || !writeRead || rule.service != write.service || rule.method != write.method {
		return false
	}
	outside := func(ref string) bool {
		return !slices.ContainsFunc(rule.refs, func(allowed string) bool { return refFits(allowed, ref) })
	}
	return rule.query == write.query && slices.EqualFunc(rule.segments, write.segments, segmentFits) &&
		!slices.ContainsFunc(write.refs, outside)
}

func segmentFits(pattern, segment string) bool {
	return pattern == segment || pattern == "*" && segment != ""
}

// refFits lets a last * stand for the rest of a name, slashes included, as git's own patterns do.
func refFits(pattern, ref string) bool {
	if prefix, open := strings.CutSuffix(pattern, "*"); open {
		return strings.HasPrefix(ref, prefix) && path.Clean(ref) == ref
	}
	return pattern == ref
}

// covering returns what is known of a write's own kind, and then the written rules that cover it.
func (rs *Rules) covering(w Write) (found []record) {
	if w.Pattern == "" {
		return nil
	}
	if own := rs.of(kindOf(w.Pattern)); own.Kind != "" {
		found = append(found, own)
	}
	for _, r := range stream.View(rs.state, func(records *[]record) []record { return slices.Clone(*records) }) {
		if !r.Written {
			continue
		}
		e, err := rs.k.Stream.Get(r.Rule)
		rs.k.Report(err) // a rule that cannot be read covers nothing
		if covers(e.Text, w) {
			found = append(found, r)
		}
	}
	return found
}

// Add makes a rule that the owner has written, and returns its id. It replaces one with the same pattern.
func (rs *Rules) Add(pattern string, limit int) (id int64, err error) {
	kind := kindOf("written " + pattern)
	_, err = rs.k.Stream.Update(func(next int64) ([]event.Event, error) {
		others := stream.View(rs.state, func(records *[]record) int {
			return len(slices.DeleteFunc(slices.Clone(*records), func(r record) bool { return !r.Written || r.Kind == kind }))
		})
		if others >= maxWritten {
			return nil, fmt.Errorf("there are %d written rules, which is the most; end one with `mull rules revoke`", others)
		}
		id = next
		return []event.Event{
			change{Kind: kind, Step: made, Limit: limit, Written: true}.event(pattern), madeNews(limit, pattern),
		}, nil
	})
	return id, err
}

// madeNews tells the mind of a new rule.
func madeNews(limit int, pattern string) event.Event {
	words := fmt.Sprintf("The owner made a rule: up to %d a day of these are now sent at once: %s", limit, pattern)
	return event.Event{Type: event.Observation, Origin: Origin, Text: words}
}
