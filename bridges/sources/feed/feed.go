// Package feed is the source that reads RSS, Atom and JSON Feed.
//
// The whole entries of a feed that breaks off are kept.
package feed

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/mmcdole/gofeed"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/fetch"
	"github.com/mull-agent/mull/bridges/sources/internal/plain"
	"github.com/mull-agent/mull/internal/config"
)

type source struct{ fetch.Document }

// New returns the source for a table with a feed.
func New(c config.Source, env sources.Env) sources.Source {
	return &source{fetch.Document{Address: c.Feed, Variable: c.FeedEnv, Table: c, Env: env}}
}

func (s *source) Pull(ctx context.Context, _ sources.Request) sources.Result {
	result, ok := s.Fetch(ctx)
	if !ok {
		return result
	}
	document, tooMuch := bounded(decode(s.Body, s.Charset))
	if tooMuch != "" {
		result.State, result.Problem = sources.Partial, tooMuch
	}
	feed, err := parse(document)
	if err != nil {
		if feed = salvage(document); feed == nil {
			notAFeed := "it is not an RSS or Atom feed (" + err.Error() + "); check its address"
			return sources.Failed(sources.Malformed, "%s", cmp.Or(result.Problem, notAFeed))
		}
		result.State = sources.Partial
		result.Problem = cmp.Or(result.Problem, "only its first entries could be read: "+err.Error())
	}
	result.Items = s.items(feed, document)
	return result
}

// decode returns the document in UTF-8, without the declaration that says otherwise.
func decode(body []byte, claimed string) string {
	const longestDeclaration = 200
	start := body[:min(len(body), longestDeclaration)]
	if declaration, _, ok := bytes.Cut(start, []byte("?>")); ok {
		_, rest, _ := strings.Cut(string(declaration), "encoding")
		words := strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune(`= "'`, r) })
		if len(words) > 0 {
			claimed = words[0]
		}
	}
	document := strings.TrimSpace(plain.Decode(body, claimed))
	if strings.HasPrefix(document, "<?xml ") {
		_, document, _ = strings.Cut(document, "?>")
	}
	return document
}

func parse(document string) (*gofeed.Feed, error) {
	parser := gofeed.NewParser()
	parser.KeepOriginalFeed = true
	return parser.ParseString(document)
}

// salvage closes a broken feed after its last entry that can be read, which it finds by bisection.
func salvage(document string) (best *gofeed.Feed) {
	end, closing := "</item>", "</channel></rss>"
	if strings.Contains(document, "<rdf:RDF") {
		closing = "</rdf:RDF>"
	} else if !strings.Contains(document, end) {
		end, closing = "</entry>", "</feed>"
	}
	pieces := strings.SplitAfterN(document, end, sources.MaxItems)
	for good, bad := 0, len(pieces); bad-good > 1; {
		middle := (good + bad) / 2
		feed, err := parse(strings.Join(pieces[:middle], "") + closing)
		if err == nil {
			best, good = feed, middle
		} else {
			bad = middle
		}
	}
	return best
}

func (s *source) items(feed *gofeed.Feed, document string) (items []sources.Item) {
	said := wordsOf(feed, document)
	uses := map[string]int{}
	for _, e := range feed.Items {
		uses[cmp.Or(e.GUID, e.Link)]++
	}
	for i, e := range slices.Backward(feed.Items) {
		item := sources.Item{
			ID: cmp.Or(e.GUID, e.Link), Title: said[i].title, Text: cmp.Or(said[i].text, mediaText(e.Extensions["media"])),
			URL: absolute(cmp.Or(e.Link, said[i].link), s.Address, feed.Link), Time: timeOf(e),
		}
		if item.ID == "" || uses[item.ID] > 1 {
			item.ID = sources.Digest(item.ID, cmp.Or(item.Title, item.Text), e.Published)
		}
		if len(e.Authors) > 0 && e.Authors[0] != nil {
			author := e.Authors[0]
			item.From = cmp.Or(author.Name, author.Email)
			item.FromMe = sources.IsMe(s.Table.Me, author.Name, author.Email)
		}
		items = append(items, item)
	}
	slices.SortStableFunc(items, func(a, b sources.Item) int { return a.Time.Compare(b.Time) })
	return items
}

// absolute completes a link from the first of the bases that is a URL.
func absolute(link string, bases ...string) string {
	for _, address := range bases {
		base, err := url.Parse(address)
		if err != nil || base.Host == "" || link == "" {
			continue
		}
		if whole, err := base.Parse(link); err == nil {
			return whole.String()
		}
	}
	return link
}
