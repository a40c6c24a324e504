package model

import (
	"fmt"
	"strings"

	"github.com/mull-agent/mull/internal/text"
)

// cachedEverywhere is a prompt size, in estimated tokens, that is safely above every provider's minimum for caching.
const cachedEverywhere = 5500

// Padding is text that makes a prompt of this size long enough to be cached, if the room for it allows.
func Padding(tokens, room int) string {
	const line = "This line only makes a test long enough for the provider's cache. Ignore it.\n"
	if room < 2*cachedEverywhere {
		return ""
	}
	return strings.Repeat(line, max(cachedEverywhere-tokens, 0)/text.Tokens(line))
}

// CacheUse judges the bill of a call that repeated the start of the one before it.
// It says what happened, and whether that costs the owner money.
func CacheUse(second Bill) (words string, costly bool) {
	switch {
	case second.Cached > 0:
		return fmt.Sprintf("it caches: %d of the second call's %d input tokens came from the cache",
			second.Cached, second.Input), false
	case second.Estimated:
		return "it reports no usage, so neither its cache nor its cost can be measured", second.USD > 0
	case second.ShouldCache:
		return "it should cache, but the second call had no hit, so turns may cost eight times as much", second.USD > 0
	}
	return "it reported no cache hit on the second call, as is usual at some providers", second.USD > 0
}
