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
	"time"

	"github.com/slack-go/slack"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/supervise"
)

const (
	// overlap is read again at each connection, for events that were under way or that Slack was retrying.
	overlap = 10 * time.Minute
	// channelsTurn is how long the read-back of one channel delays the next.
	channelsTurn = 3 * time.Second
	pageSize     = 200
	maxPages     = 25
	maxPageBytes = 32 << 20
)

// catchUp hears what was written since the bridge last read. Repeats do no harm.
func (s *session) catchUp(ctx context.Context) error {
	began := time.Now()
	channels, err := s.channelList(ctx)
	if err != nil {
		return err
	}
	for _, c := range channels {
		if err := s.host.Joined(bridges.Channel{ID: c.ID, Name: placeOf(c).name}); err != nil {
			return err
		}
	}
	var backlogs []*backlog
	for _, c := range channels {
		b := s.backlog(ctx, c.ID)
		backlogs = append(backlogs, b)
		// One channel is read at a time, to spare the rate limit, but none holds up the next for long.
		clock.Wait(ctx, clock.System{}, channelsTurn, b.queued)
	}
	var newest time.Time
	for _, b := range backlogs {
		unheard := func(post <-chan struct{}) bool { return !bridges.Heard(ctx, post) }
		if unheard(b.queued) || slices.ContainsFunc(b.heard, unheard) {
			return nil
		}
		if b.newest.After(newest) {
			newest = b.newest
		}
	}
	s.advanced.Store(&began)
	if newest.After(began) {
		newest = began
	}
	return s.advance(newest)
}

// channelList returns the conversations that the agent is in, the direct chats first.
func (s *session) channelList(ctx context.Context) (channels []slack.Channel, err error) {
	const what = "the list of channels"
	err = s.untilRead(ctx, what, func() error {
		var direct, others []slack.Channel
		err := pages(ctx, func(ctx context.Context, cursor string) (string, error) {
			page, next, err := s.api.GetConversationsForUserContext(ctx, &slack.GetConversationsForUserParameters{
				Cursor: cursor, Limit: pageSize, ExcludeArchived: true,
				Types: []string{"public_channel", "private_channel", "mpim", "im"},
			})
			for _, c := range page {
				if c.IsIM {
					direct = append(direct, c)
				} else {
					others = append(others, c)
				}
			}
			return next, err
		})
		channels = slices.Concat(direct, others)
		return s.reportIfFutile(what, requireHistoryScope(err))
	})
	return channels, err
}

// untilRead calls read until it succeeds, or fails in a way that ends the session.
// Meanwhile only what depends on it waits, and the other channels go on.
func (s *session) untilRead(ctx context.Context, what string, read func() error) error {
	for failures := 0; ; failures++ {
		err := read()
		if err == nil || ctx.Err() != nil || retry.IsFinal(explain("the bot token", err)) {
			return err
		}
		if failures == 0 {
			s.host.Report(fmt.Errorf("reading %s, which will be tried again: %w", what, err))
		}
		if !clock.Wait(ctx, clock.System{}, clock.Backoff(time.Second, time.Minute, failures), nil) {
			return ctx.Err()
		}
	}
}

// backlog is what one channel missed. Its other fields are set once queued has closed.
type backlog struct {
	queued chan struct{}
	heard  []<-chan struct{}
	newest time.Time
}

// backlog starts to read and queue what a channel missed, unless that has been started.
func (s *session) backlog(ctx context.Context, channel string) *backlog {
	b := &backlog{queued: make(chan struct{})}
	if started, ok := s.backlogs.LoadOrStore(channel, b); ok {
		return started.(*backlog)
	}
	from := s.progress.Through.Add(-overlap)
	if from.Before(s.progress.Since) {
		from = s.progress.Since
	}
	queue := s.readBack
	if isDirect(channel) {
		queue = s.live
	}
	s.reading.Go(func() {
		var missed []message
		err := s.untilRead(ctx, channel, func() error {
			return supervise.Catch(func() (err error) {
				missed, err = s.missed(ctx, channel, from, s.progress.Chats)
				return err
			})
		})
		if err != nil {
			s.end(explain("the bot token", err))
			return
		}
		for _, m := range missed {
			b.heard = append(b.heard, s.enqueue(ctx, queue, m, func() error { return nil }))
			b.newest = timeOf(m.TS)
		}
		close(b.queued)
	})
	return b
}

// greeted returns when `mull connect` sent its greeting, if the agent has said nothing since. latest is newest first.
func (s *session) greeted(latest []message) (time.Time, bool) {
	i := slices.IndexFunc(latest, func(m message) bool { return m.User == s.me.UserID })
	if i < 0 || latest[i].Metadata.Payload.ID != any(bridges.Greeting) {
		return time.Time{}, false
	}
	return timeOf(latest[i].TS), true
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
	// The owner may have answered the greeting before mull first ran.
	if at, ok := s.greeted(all); ok && at.Before(from) && from.Equal(s.progress.Since) {
		from = at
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
