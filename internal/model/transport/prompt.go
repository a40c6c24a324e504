package transport

import (
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/model"
)

const (
	maxBreakpoints = 4
	// lookback is how many blocks Claude searches from a breakpoint for an earlier cache entry.
	lookback = 20
)

// Turns returns messages as strict servers want them: speakers alternate, no
// message is blank, and a user speaks first and last.
func Turns(messages []model.Message) []model.Message {
	filler := model.Message{Role: model.User, Parts: []model.Part{{Text: "Continue."}}}
	turns := make([]model.Message, 0, len(messages)+2)
	for _, m := range messages {
		last := len(turns) - 1
		switch {
		case !slices.ContainsFunc(m.Parts, func(p model.Part) bool { return !blank(p) }):
		case last >= 0 && turns[last].Role == m.Role:
			turns[last].Parts = slices.Concat(turns[last].Parts, []model.Part{{Text: "\n"}}, m.Parts)
		case m.Role == model.Assistant && (last < 0 || turns[last].Role == model.System):
			turns = append(turns, filler, m)
		default:
			turns = append(turns, m)
		}
	}
	if len(turns) == 0 || turns[len(turns)-1].Role != model.User {
		turns = append(turns, filler)
	}
	return turns
}

func blank(p model.Part) bool { return p.Image == nil && strings.TrimSpace(p.Text) == "" }

// Blocks is Turns for providers that take each part as a block. None is blank,
// and at most four are breakpoints. Parts are not merged otherwise, since a
// cache entry is found only where a block ends.
func Blocks(messages []model.Message) []model.Message {
	turns := Turns(messages)
	var all []*model.Part
	for i, m := range turns {
		parts := make([]model.Part, 0, len(m.Parts))
		space := "" // the text of blank parts, which joins the next part
		for _, p := range m.Parts {
			if blank(p) {
				space += p.Text
				if p.Cache && len(all) > 0 {
					all[len(all)-1].Cache = true
				}
				continue
			}
			p.Text = space + p.Text
			space = ""
			parts = append(parts, p)
			all = append(all, &parts[len(parts)-1])
		}
		turns[i].Parts = parts
	}
	placeBreakpoints(all)
	return turns
}

// placeBreakpoints keeps the last four marks, and spends any that are left on
// stepping back from the last one, so a burst of events still finds the cache.
func placeBreakpoints(all []*model.Part) {
	spare := maxBreakpoints
	last := -1
	for i, p := range slices.Backward(all) {
		p.Cache = p.Cache && spare > 0
		if p.Cache {
			spare--
			last = max(last, i)
		}
	}
	for i := last - lookback; i >= 0 && spare > 0 && !all[i].Cache; i -= lookback {
		all[i].Cache = true
		spare--
	}
}

// Breakpoints is Blocks for GPT, which takes no breakpoint on its own words. A short line of the
// user's follows them wherever a request has ended or will end, so that a run of idle turns is cached too.
func Breakpoints(messages []model.Message) []model.Message {
	const pause = "(Time passes.)\n"
	var spaced []model.Message
	for _, m := range messages {
		if m.Role != model.Assistant {
			spaced = append(spaced, m)
			continue
		}
		for i, p := range m.Parts {
			marked := p.Cache
			p.Cache = false
			spaced = append(spaced, model.Message{Role: model.Assistant, Parts: []model.Part{p}})
			if marked || i < len(m.Parts)-1 {
				spaced = append(spaced, model.Message{Role: model.User, Parts: []model.Part{{Text: pause, Cache: marked}}})
			}
		}
	}
	turns := Blocks(spaced)
	for _, m := range turns {
		for i := range m.Parts { // a spare breakpoint may have landed anywhere
			m.Parts[i].Cache = m.Parts[i].Cache && m.Role != model.Assistant
		}
	}
	return turns
}
