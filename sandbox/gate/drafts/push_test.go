package drafts

import (
	"net/http"
	"testing"
)

func TestAQueryCannotMakeAPostPassForAPush(t *testing.T) {
	header := http.Header{"Content-Type": {"application/x-git-receive-pack-request"}}
	for address, want := range map[string]bool{"/app.git/git-receive-pack": true, "/graphql?x=/git-receive-pack": false} {
		if r := (Request{Method: http.MethodPost, URL: "https://example.com" + address, Header: header}); r.IsPush() != want {
			t.Errorf("%s: IsPush is not %v", address, want)
		}
	}
}
