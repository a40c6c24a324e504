package services

import (
	"net/http"
	"testing"
)

func TestAMutationInDisguiseIsNoRead(t *testing.T) {
	for _, test := range []struct {
		body, kind string
		mutates    bool
	}{
		{`{"query":"{ viewer }"}`, "application/json; charset=UTF-8", false},
		{`{"query":"mut\ation { x }"}`, "application/json", true},
		{"m\x00u\x00t\x00a\x00t\x00i\x00o\x00n\x00", "application/json", true},
		{`{"query":"+AG0-utation { x }"}`, "application/json; charset=utf-7", true},
	} {
		c := call{path: "/graphql", body: []byte(test.body), header: http.Header{"Content-Type": {test.kind}}}
		if c.mutates() != test.mutates {
			t.Errorf("%q as %s: mutates is not %v", test.body, test.kind, test.mutates)
		}
	}
}
