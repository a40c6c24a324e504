package feed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/config"
)

func read(t *testing.T, document string) sources.Result {
	path := filepath.Join(t.TempDir(), "feed")
	if err := os.WriteFile(path, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	return New(config.Source{Feed: path}, sources.Env{}).Pull(t.Context(), sources.Request{})
}

func feeds() map[string]string {
	const rss, end = `<rss version="2.0"><channel>`, "</channel></rss>"
	return map[string]string{
		`<?xml version="1.0" encoding="windows-1251"?>` + rss + "<item><title>\xe4\xe0</title></item>" + end:        "complete да",
		"\n" + rss + "<item><title>café & more&nbsp;!</title></item>" + end:                                         "complete café & more\u00a0!",
		rss + "<item><title>b</title><link>/</link></item><item><title>a</title><link>/</link></item>" + end:        "complete a b",
		rss + "<item><title>whole</title></item><item><title>ha":                                                    "partial whole",
		`<feed xmlns="http://www.w3.org/2005/Atom"><entry><title type="html">&lt;b>x&lt;/b></title></entry></feed>`: "complete x",
		"<html><body>Log in</body></html>":                                                                          "malformed",
		"":                                                                                                          "malformed",
	}
}

func TestFeedsAsTheyAreReallyWritten(t *testing.T) {
	for document, want := range feeds() {
		r := read(t, document)
		got, ids := string(r.State), map[string]bool{}
		for _, item := range r.Items {
			got, ids[item.ID] = fmt.Sprint(got, " ", item.Title), true
		}
		if got != want || len(ids) != len(r.Items) {
			t.Errorf("got %q, want %q: %+v", got, want, r)
		}
	}
}

func FuzzFeed(f *testing.F) {
	for document := range feeds() {
		f.Add(document)
	}
	f.Fuzz(func(t *testing.T, document string) {
		if r := read(t, document); (r.State == sources.Complete) != (r.Problem == "") {
			t.Fatalf("%+v", r)
		}
	})
}

func TestAFeedIsReadOnlyAsFarAsItsShapeIsBounded(t *testing.T) {
	const start = `<rss version="2.0" xmlns:x="u"><channel><item><title>whole</title></item><item>`
	for rest, want := range map[string]string{"<x:a>": "nest more than", "<x:a/>": "elements and attributes"} {
		r := read(t, start+strings.Repeat(rest, maxParts+1)+"</item></channel></rss>")
		if r.State != sources.Partial || len(r.Items) != 1 || !strings.Contains(r.Problem, want) {
			t.Errorf("with %s: %+v", rest, r)
		}
	}
}

func TestAnEntryIsReadAsItsFormatSays(t *testing.T) {
	atom := func(entry string) string {
		return `<feed xmlns="http://www.w3.org/2005/Atom" xmlns:m="http://search.yahoo.com/mrss/"><entry>` + entry + "</entry></feed>"
	}
	rss := func(item string) string {
		return `<rss version="2.0" xmlns:dcterms="http://purl.org/dc/terms/"><channel><item>` + item + "</item></channel></rss>"
	}
	for document, want := range map[string]string{
		atom(`<title>The &lt;br> tag</title><summary type="text">?a=1&amp;copy=2 &lt;p></summary>`):     "The <br> tag|?a=1&copy=2 <p>||",
		atom(`<m:group><m:description>Tiles &lt;3</m:description></m:group>`):                           "|Tiles <3||",
		atom(`<content type="text/html" mode="base64">PGI+aGk8L2I+</content>`):                          "|hi||",
		atom(`<content type="application/octet-stream">aGk=</content>`):                                 "|hi||",
		rss(`<guid>https://example.com/7</guid><description>?a&amp;region=1 &amp;amp; b</description>`): "|?a&region=1 & b|https://example.com/7|",
		rss(`<guid isPermaLink="false">https://example.com/7</guid><title>Use &lt;Outlet/></title>`):    "Use <Outlet/>|||",
		rss(`<dcterms:modified>2026-03-01T10:00:00+01:00</dcterms:modified>`):                           "|||09:00",
		rss(`<pubDate>Sun, 01 Mar 2026 10:00:00 JST</pubDate>`):                                         "|||01:00",
		`{"version":"https://jsonfeed.org/version/1.1","items":[{"id":"1","content_text":"a <br> b"}]}`: "|a <br> b||",
	} {
		item := read(t, document).Items[0]
		got := fmt.Sprint(item.Title, "|", item.Text, "|", item.URL, "|")
		if !item.Time.IsZero() {
			got += item.Time.UTC().Format("15:04")
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
