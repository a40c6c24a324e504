package evidence

import (
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/memory"
)

// Fetches are the addresses that the gate has lately let answers in from. The zero value has none.
type Fetches struct {
	mu     sync.Mutex
	recent []string
}

func address(u *url.URL) string {
	if u.Scheme != "http" {
		return "https://" + strings.TrimSuffix(strings.ToLower(u.Host), ":443")
	}
	return "http://" + strings.TrimSuffix(strings.ToLower(u.Host), ":80") + u.RequestURI()
}

// Saw notes the status of an answer, or with 0 that a tunnel was opened.
func (f *Fetches) Saw(u *url.URL, status int) {
	const kept, longest = 500, 2000
	if seen := address(u); status < 300 && len(seen) <= longest {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.recent = append(f.recent[max(len(f.recent)-kept+1, 0):], seen)
	}
}

func (f *Fetches) check(u *url.URL) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case !slices.Contains(f.recent, address(u)):
		return memory.Unverified
	case u.Scheme == "https":
		return memory.HostSeen
	}
	return memory.Checked
}
