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
	"github.com/mull-agent/mull/internal/kernel"
)

const usualPage, maxPage = 100, 500

// page is the answer to GET /api/events. Before and After are the cursors that lead on from it.
type page struct {
	Events []json.RawMessage `json:"events"`
	More   bool              `json:"more"`
	Before string            `json:"before"`
	After  string            `json:"after"`
}

// reading is a request for events.
type reading struct {
	feed
	from          cursor
	forward, live bool
	limit         int
}

func (s *server) parseReading(r *http.Request) (_ reading, err error) {
	q, device := r.URL.Query(), deviceOf(r)
	rd := reading{feed: s.chatFeed(device), live: q.Has("follow") || strings.Contains(r.Header.Get("Accept"), "text/event-stream")}
	if device.Person == event.Owner && !q.Has("chat") {
		rd.feed = feed{
			kernels: func() []*kernel.Kernel { return []*kernel.Kernel{s.k} },
			query:   index.Query{Branch: q.Get("branch"), Person: q.Get("person"), Conversation: q.Get("conversation")},
		}
	}
	if types := strings.FieldsFunc(q.Get("type"), func(r rune) bool { return r == ',' }); len(types) > 0 {
		if len(types) > 50 || (rd.chat && slices.ContainsFunc(types, func(t string) bool { return !slices.Contains(chatTypes(), t) })) {
			return rd, fmt.Errorf("name up to 50 types; those of a chat are %s", strings.Join(chatTypes(), ", "))
		}
		rd.query.Types = types
	}
	rd.query.Search = q.Get("search")
	if rd.limit, err = strconv.Atoi(cmp.Or(q.Get("limit"), strconv.Itoa(usualPage))); err != nil || rd.limit < 1 || rd.limit > maxPage {
		return rd, fmt.Errorf("limit is a number from 1 to %d", maxPage)
	}
	switch after, before := cmp.Or(r.Header.Get("Last-Event-ID"), q.Get("after")), q.Get("before"); {
	case before != "" && (after != "" || rd.live):
		err = errors.New("before goes with neither after nor follow")
	case after != "":
		rd.forward = true
		rd.from, err = parseCursor(after)
	case before != "":
		rd.from, err = parseCursor(before)
	case rd.live:
		rd.from = rd.end()
	default:
		rd.from = rd.end().shifted(+1)
	}
	return rd, err
}

func (s *server) events(w http.ResponseWriter, r *http.Request) {
	rd, err := s.parseReading(r)
	if err != nil {
		reply(w, http.StatusBadRequest, problem{err.Error()})
		return
	} else if rd.live {
		s.follow(w, r, rd)
		return
	}
	entries, more, err := rd.read(r.Context(), rd.from, rd.forward, rd.limit)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	p, reached := page{Events: []json.RawMessage{}, More: more}, rd.from
	for _, e := range entries {
		p.Events = append(p.Events, e.data)
		reached = e.next
	}
	if rd.forward {
		p.Before, p.After = rd.from.shifted(+1).String(), reached.String()
	} else {
		p.Before, p.After = reached.String(), rd.from.shifted(-1).String()
		slices.Reverse(p.Events)
	}
	reply(w, http.StatusOK, p)
}
