package evidence

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/memory"
)

// Fetches are the addresses that were lately fetched through the gate. The zero value has none.
type Fetches struct {
	mu     sync.Mutex
	recent []string
}

// address is as much of a URL as the gate can see: for HTTPS, only its host.
func address(u *url.URL) string {
	if u.Scheme != "http" {
		return "https://" + strings.TrimSuffix(strings.ToLower(u.Host), ":443")
	}
	return "http://" + strings.TrimSuffix(strings.ToLower(u.Host), ":80") + u.RequestURI()
}

// Saw notes the status of an answer, or with 0 that a tunnel was opened.
func (f *Fetches) Saw(u *url.URL, status int) {
	const kept, longest = 500, 2000
	seen := address(u)
	if status >= http.StatusMultipleChoices || len(seen) > longest {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recent = append(f.recent, seen)
	if len(f.recent) > kept {
		f.recent = f.recent[1:]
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
