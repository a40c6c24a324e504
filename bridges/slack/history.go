package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/retry"
)

const (
	// overlap is read again at each connection, for events that were under way or that Slack was retrying.
	overlap      = 10 * time.Minute
	pageSize     = 200
	maxPages     = 25
	maxPageBytes = 32 << 20
)

// catchUp hears what was written since the bridge last read. Repeats do no harm.
func (s *session) catchUp(ctx context.Context) error {
	began := time.Now()
	var channels []slack.Channel
	err := pages(ctx, func(ctx context.Context, cursor string) (string, error) {
		page, next, err := s.api.GetConversationsForUserContext(ctx, &slack.GetConversationsForUserParameters{
			Cursor: cursor, Limit: pageSize, ExcludeArchived: true,
			Types: []string{"public_channel", "private_channel", "mpim", "im"},
		})
		channels = append(channels, page...)
		return next, err
	})
	if err = s.reportIfFutile("the list of channels", requireHistoryScope(err)); err != nil {
		return err
	}
	var newest time.Time
	var queued []<-chan struct{}
	for _, c := range channels {
		if err := s.host.Joined(bridges.Channel{ID: c.ID, Name: placeOf(c).name}); err != nil {
			return err
		}
		missed, err := s.backlog(ctx, c.ID)
		if err != nil {
			return err
		}
		queued = append(queued, missed.heard...)
		if missed.newest.After(newest) {
			newest = missed.newest
		}
	}
	for _, post := range queued {
		if !bridges.Heard(ctx, post) {
			return nil
		}
	}
	s.advanced.Store(&began)
	if newest.After(began) {
		newest = began
	}
	return s.host.Advance(newest)
}

// backlog is what one channel missed, once it is queued.
type backlog struct {
	heard  []<-chan struct{}
	newest time.Time
}

// backlog queues what a channel missed. Both the catch-up and a live event ask for it:
// the first caller reads it, and any other waits for that.
func (s *session) backlog(ctx context.Context, channel string) (backlog, error) {
	read, _ := s.backlogs.LoadOrStore(channel, sync.OnceValues(func() (b backlog, _ error) {
		from := s.progress.Through.Add(-overlap)
		if from.Before(s.progress.Since) {
			from = s.progress.Since
		}
		missed, err := s.missed(ctx, channel, from, s.progress.Chats)
		for _, m := range missed {
			b.heard = append(b.heard, s.enqueue(ctx, m, func() error { return nil }))
			b.newest = timeOf(m.TS)
		}
		return b, err
	}))
	return read.(func() (backlog, error))()
}

// requireHistoryScope makes a missing scope a final failure. mull needs the history scopes to read
// the direct messages that were sent while it was offline. Without them it refuses to connect,
// because it might miss a !private and treat the next message as shared.
func requireHistoryScope(err error) error {
	if code(err) == "missing_scope" {
		return retry.Final(errors.New("the app lacks a scope that it needs to read the direct messages that it " +
			"missed; `mull connect slack` names it"))
	}
	return err
}

// reportIfFutile reports a failure that would only come again and returns nil,
// so that the rest can still be read. It returns any other error.
func (s *session) reportIfFutile(what string, err error) error {
	if !isFutile(err) {
		return err
	}
	if code(err) != "thread_not_found" {
		s.host.Report(fmt.Errorf("catching up on %s: %w", what, err))
	}
	return nil
}

// missed returns what was written or edited in a channel and its threads after from, oldest first.
func (s *session) missed(ctx context.Context, channel string, from time.Time, chats []string) ([]message, error) {
	var all []message
	// Reading on to the end of a page also finds older threads that have new replies.
	err := pages(ctx, func(ctx context.Context, cursor string) (string, error) {
		page, next, err := s.page(ctx, "conversations.history", url.Values{"channel": {channel}, "cursor": {cursor}})
		all = append(all, page...)
		if slices.ContainsFunc(page, func(m message) bool { return timeOf(m.TS).Before(from) }) {
			next = ""
		}
		return next, err
	})
	if isDirect(channel) {
		err = requireHistoryScope(err)
	}
	if err = s.reportIfFutile(channel, err); err != nil {
		return nil, err
	}
	for _, root := range threads(all, channel, from, chats) {
		replies, err := s.replies(ctx, channel, root, from)
		if err = s.reportIfFutile(channel, err); err != nil {
			return nil, err
		}
		all = append(all, replies...)
	}
	all = slices.DeleteFunc(all, func(m message) bool {
		return !timeOf(m.TS).After(from) && !timeOf(m.Edited.TS).After(from)
	})
	slices.SortStableFunc(all, byTime)
	return slices.CompactFunc(all, func(a, b message) bool { return a.TS == b.TS }), nil
}

// threads returns the roots of those that may have replies after from: the ones
// that say so among a channel's latest messages, and the agent's own that are older.
func threads(latest []message, channel string, from time.Time, chats []string) (roots []string) {
	for _, m := range latest {
		if timeOf(m.LatestReply).After(from) {
			roots = append(roots, m.TS)
		}
	}
	for _, chat := range chats {
		root, ok := strings.CutPrefix(chat, channel+"/")
		isRoot := func(m message) bool { return m.TS == root && m.LatestReply != "" }
		if ok && !slices.ContainsFunc(latest, isRoot) {
			roots = append(roots, root)
		}
	}
	return roots
}

func byTime(a, b message) int { return timeOf(a.TS).Compare(timeOf(b.TS)) }

// replies returns a thread's messages after from, oldest first. Its root may come too.
func (b *Bridge) replies(ctx context.Context, channel, root string, from time.Time) (all []message, err error) {
	query := url.Values{"channel": {channel}, "ts": {root}}
	if !from.IsZero() {
		query.Set("oldest", formatTS(from))
	}
	err = pages(ctx, func(ctx context.Context, cursor string) (string, error) {
		query.Set("cursor", cursor)
		page, next, err := b.page(ctx, "conversations.replies", query)
		all = append(all, page...)
		return next, err
	})
	slices.SortStableFunc(all, byTime)
	return all, err
}

var errTooLong = fmt.Errorf("there are over %d messages, and the rest were not read", pageSize*maxPages)

// isFutile reports whether reading again would fail in the same way.
func isFutile(err error) bool { return isPermanent(err) || errors.Is(err, errTooLong) }

// pages follows cursors to the end, even through empty pages.
func pages(ctx context.Context, read func(ctx context.Context, cursor string) (next string, err error)) error {
	cursor := ""
	for range maxPages {
		err := withRetries(ctx, func(ctx context.Context) error {
			next, err := read(ctx, cursor)
			if err == nil {
				cursor = next
			}
			return err
		})
		if err != nil || cursor == "" {
			return err
		}
	}
	return errTooLong
}

// page reads messages into the same type as live events, so that both take one
// path, and so that a block the library does not know cannot fail a whole page.
func (b *Bridge) page(ctx context.Context, method string, query url.Values) (_ []message, next string, err error) {
	query.Set("limit", strconv.Itoa(pageSize))
	query.Set("include_all_metadata", "true")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, b.config.APIURL+method+"?"+query.Encode(), nil)
	if err != nil {
		return nil, "", err
	}
	req.Header.Set("Authorization", "Bearer "+b.botToken)
	resp, err := b.http.Do(req)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // without one, the shortest wait
		return nil, "", &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	}
	var answer struct {
		slack.SlackResponse
		Messages []message
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxPageBytes)).Decode(&answer)
	if err != nil || (!answer.Ok && answer.Error == "") {
		return nil, "", fmt.Errorf("the answer to %s could not be read (%s)", method, resp.Status)
	}
	for i := range answer.Messages {
		answer.Messages[i].Channel = query.Get("channel")
	}
	return answer.Messages, answer.ResponseMetadata.Cursor, answer.Err()
}
