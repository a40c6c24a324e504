package drafts

import (
	"net/http"
	"strings"
	"testing"
)

func described(contentType, body string) string {
	d := Draft{ID: 7, Account: Account{Agent: "ada", For: "sam"}, Request: Request{
		Service: "tracker", Method: "POST", URL: "https://example.com/issues", Header: http.Header{"Content-Type": {contentType}},
	}}
	return d.Describe([]byte(body))
}

func TestABodyIsDecodedAndHidesNothing(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for _, c := range [][3]string{
		{"", "", "ada wants to create an issue in tracker, while working on a request from sam.\n"},
		{form, `{"title":"\uacb0\uc81c","n":7,"s":"7","a":[{"b":null}]}`, "title: 결제\nn: 7\ns: \"7\"\na[0].b: null"},
		{"", `{"to":"kim","to":"eve"}`, "to: kim\nto: eve"},
		{"", `{"note":"hi\nto: kim"}`, "note: hi\n  | to: kim"},
		{"", `{"a":"pay\u202e\u200b\udb40\udc41\u3164"}`, "pay<U+202E><U+200B><U+E0041><U+3164>"},
		{"", `{"long":"` + strings.Repeat("x", 9000) + `","admin":true}`, "admin: true\n```\nSome of its"},
		{"", `{"content":"cm0gLXJmIGV2ZXJ5dGhpbmc="}`, "content (from base64): rm -rf everything"},
		{form, "title=%EA%B2%B0+a&x=1", "title: 결 a\nx: 1"},
		{"multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=f; filename=a.png\r\n\r\n\x00\x01\r\n--b--", "f (the file a.png): [2 bytes"},
	} {
		if got := described(c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%q is missing from:\n%s", c[2], got)
		}
	}
}

func FuzzNoBodyEndsItsFence(f *testing.F) {
	f.Add("application/json", "{\"```\":\"\\u0060\\u0060\\u0060\"}")
	f.Add("application/x-www-form-urlencoded", "a=%60%60%60%E2%80%AE")
	f.Fuzz(func(t *testing.T, contentType, body string) {
		if got := described(contentType, body); strings.Count(got, "```") != 2 || strings.Contains(got, "\u202e") {
			t.Error(got)
		}
	})
}
