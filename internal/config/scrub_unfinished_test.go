package config_test

import (
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/config"
)

func TestNoPartOfASecretShowsWhileItArrives(t *testing.T) {
	// One secret ends as it starts, and the other holds it.
	scrubber := config.Scrubber{}.With("XK-12345X", "Y:XK-12345X@Z")
	const written = "use XK-12345X or Y:XK-12345X@Z now"
	for n := range len(written) + 1 {
		if got := scrubber.ScrubUnfinished(written[:n]); strings.ContainsAny(got, "XYZ1") {
			t.Errorf("%q shows %q", written[:n], got)
		}
	}
	if got := scrubber.ScrubUnfinished(written); got != "use [secret] or [secret] now" {
		t.Errorf("got %q", got)
	}
}
