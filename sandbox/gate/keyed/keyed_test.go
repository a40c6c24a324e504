package keyed

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

const secret = "abab-key/0123"

func FuzzTheKeyIsRemovedHoweverTheReplyIsCut(f *testing.F) {
	f.Add("", "")
	f.Add("ab", "abab-k")
	f.Add(`abab-key\/0123 `, " abab-key%2F0123")
	f.Fuzz(func(t *testing.T, before, after string) {
		forms, whole := Key{Value: secret}.forms(), before+secret+after
		got, err := io.ReadAll(&hider{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(whole))), forms: forms})
		if err != nil || strings.Contains(string(got), secret) {
			t.Errorf("%q became %q: %v", whole, got, err)
		}
		if !strings.Contains(before+after, "key") && !strings.Contains(before+after, "Y") && string(got) != before+mask+after {
			t.Errorf("%q became %q", whole, got)
		}
	})
}

func TestTheKeyGoesOnlyToItsOwnOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was asked") }))
	defer other.Close()
	own := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer own.Close()
	client := http.Client{Transport: Key{Origin: own.URL, Value: secret, Via: NewTransport(false)}}
	if reply, err := client.Get(own.URL); err == nil {
		t.Error("the redirect was followed", reply.Body.Close())
	}
}
