package model

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/text"
)

// This file has what a model's name says about it, wherever it is served.

var (
	// The major version has one digit, since Azure calls GPT-3.5 "gpt-35".
	gptVersion = text.Pattern(`(?i)gpt-?(\d)(?:\.(\d+)|-(\d)\b|\b)`)
	oSeries    = text.Pattern(`(?i)(^|/)o[134]\b`)
	// Claude's names put the family first from version 4 on.
	claudeThinks = text.Pattern(`(?i)claude-([a-z]+-\d|3.7)`)
	othersThink  = text.Pattern(`(?i)gemini-(2\.5|[3-9])|grok-([4-9]|3-mini)|deepseek-(r|v[4-9])|glm-(4\.[5-9]|[5-9])|` +
		`gpt-oss|qwen3|qwq|magistral|minimax-m|thinking|reason`)
	callsTools = text.Pattern(`(?i)gpt-oss|gemini|codex`)
)

// isGPTFrom reports whether name is GPT of this version or a later one.
func isGPTFrom(name string, major, minor int) bool {
	found := gptVersion().FindStringSubmatch(name)
	if found == nil {
		return false
	}
	// The pattern admits only digits, and a missing minor version is 0.
	hasMajor, _ := strconv.Atoi(found[1])
	hasMinor, _ := strconv.Atoi(cmp.Or(found[2], found[3]))
	return hasMajor > major || hasMajor == major && hasMinor >= minor
}

// HasBreakpoints reports whether a model reads its cache only at a prompt_cache_breakpoint, as GPT does from 5.6.
func HasBreakpoints(name string) bool { return isGPTFrom(name, 5, 6) }

// ReadsPastReasoning reports whether a model can be asked to read reasoning from before the user's last message.
func ReadsPastReasoning(name string) bool { return isGPTFrom(name, 5, 4) }

// IsOpenAIReasoner reports whether name is one of OpenAI's reasoning models.
func IsOpenAIReasoner(name string) bool { return isGPTFrom(name, 5, 0) || oSeries().MatchString(name) }

// NeedsNativeTools reports whether a model tries a native tool call even when none is declared.
func NeedsNativeTools(name string) bool { return callsTools().MatchString(name) }

// NeedsResponses reports whether one of OpenAI's models answers only on the Responses API.
func NeedsResponses(name string) bool {
	return strings.Contains(name, "codex") || IsOpenAIReasoner(name) && strings.Contains(name, "-pro")
}

// advisedOutput is the output limit that leaves a model room to think, or 0 if it is not known to think.
func advisedOutput(name, effort string) int {
	const openAIAdvises, anthropicAdvises = 25000, 64000
	switch {
	case effort == "none":
		return 0
	case claudeThinks().MatchString(name):
		return anthropicAdvises
	case effort != "", IsOpenAIReasoner(name), othersThink().MatchString(name):
		return openAIAdvises
	}
	return 0
}
