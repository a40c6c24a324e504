package evidence

import (
	"net/url"
	"testing"

	"github.com/mull-agent/mull/memory"
)

func TestAnAddressIsCheckedOnlyAsFarAsTheGateSawIt(t *testing.T) {
	parse := func(address string) *url.URL {
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		return u
	}
	var f Fetches
	f.Saw(parse("http://example.com/a?b"), 200)
	f.Saw(parse("http://example.com/missing"), 404)
	f.Saw(parse("https://example.org"), 0)
	for address, want := range map[string]string{
		"http://EXAMPLE.com:80/a?b#top": memory.Checked,
		"http://example.com/other":      memory.Unverified,
		"http://example.com/missing":    memory.Unverified,
		"https://example.com/a?b":       memory.Unverified,
		"https://example.org/any/page":  memory.HostSeen,
	} {
		if got := f.check(parse(address)); got != want {
			t.Errorf("%s is %q, want %q", address, got, want)
		}
	}
}
