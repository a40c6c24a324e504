package dashboard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
)

const (
	// A page has usualPage events, unless the caller asks for up to maxPage.
	usualPage, maxPage = 100, 500
	// maxTypes bounds the types that one request can name.
	maxTypes = 50
)

// page is the answer to GET /api/events. Before and After are the cursors that lead on from it.
type page struct {
	Events []json.RawMessage `json:"events"`
	More   bool              `json:"more"`
	Before string            `json:"before"`
	After  string            `json:"after"`
	// Erased is that of a chatStatus, from before a chat's events were read.
	Erased string `json:"erased,omitempty"`
}

// eventsRequest is what GET /api/events asks for.
type eventsRequest struct {
	feed          feed
	from          cursor
	forward, live bool
	limit         int
}

func (s *server) parseEventsRequest(r *http.Request) (_ eventsRequest, err error) {
	q := r.URL.Query()
	device := deviceOf(r)
	req := eventsRequest{feed: s.chatFeed(device)}
	req.live = q.Has("follow") || strings.Contains(r.Header.Get("Accept"), "text/event-stream")
	if device.Person == event.Owner && !q.Has("chat") {
		req.feed = feed{
			homes: func() []chatHome { return []chatHome{{Home: s.home}} },
			query: index.Query{Branch: q.Get("branch"), Person: q.Get("person"), Conversation: q.Get("conversation")},
		}
	}
	if types := strings.FieldsFunc(q.Get("type"), func(r rune) bool { return r == ',' }); len(types) > 0 {
		outsideChat := func(t string) bool { return !slices.Contains(chatTypes(), t) }
		if len(types) > maxTypes || (req.feed.chat && slices.ContainsFunc(types, outsideChat)) {
			return req, fmt.Errorf("type takes up to %d names, and in a chat only these: %s", maxTypes,
				strings.Join(chatTypes(), ", "))
		}
		req.feed.query.Types = types
	}
	req.feed.query.Search = q.Get("search")
	req.limit, err = strconv.Atoi(cmp.Or(q.Get("limit"), strconv.Itoa(usualPage)))
	if err != nil || req.limit < 1 || req.limit > maxPage {
		return req, fmt.Errorf("limit must be a number from 1 to %d", maxPage)
	}
	after := cmp.Or(r.Header.Get("Last-Event-ID"), q.Get("after"))
	before := q.Get("before")
	switch {
	case before != "" && (after != "" || req.live):
		err = errors.New("before cannot be used with after or follow; leave one out")
	case after != "":
		req.forward = true
		req.from, err = parseCursor(after)
	case before != "":
		req.from, err = parseCursor(before)
	case req.live:
		req.from = req.feed.end()
	default:
		req.from = req.feed.end().shifted(+1)
	}
	return req, err
}

func (s *server) events(w http.ResponseWriter, r *http.Request) {
	req, err := s.parseEventsRequest(r)
	if err != nil {
		reply(w, http.StatusBadRequest, problem{err.Error()})
		return
	}
	if req.live {
		s.follow(w, r, req)
		return
	}
	var erased string
	if req.feed.chat {
		if erased, err = lastErasures(r.Context(), req.feed.homes()); err != nil {
			s.fail(w, r, err)
			return
		}
	}
	entries, more, err := req.feed.read(r.Context(), req.from, req.forward, req.limit)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	p := page{Events: []json.RawMessage{}, More: more, Erased: erased}
	reached := req.from
	for _, e := range entries {
		p.Events = append(p.Events, e.data)
		reached = e.next
	}
	if req.forward {
		p.Before, p.After = req.from.shifted(+1).String(), reached.String()
	} else {
		p.Before, p.After = reached.String(), req.from.shifted(-1).String()
		slices.Reverse(p.Events)
	}
	reply(w, http.StatusOK, p)
}
