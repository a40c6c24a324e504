package bridges

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// The mind is shown this many posts in an hour, from one channel and from all.
	talkPerChannel = 30
	talkInAll      = 90
	// keptPerChannel is how many of a channel's posts are stored in an hour, shown or not.
	keptPerChannel = 1000
)

// observe keeps a member's talk in a channel, or an admitted app's, as an observation that wakes nobody.
func (in intake) observe(ctx context.Context, m inbox.Incoming, p Post) error {
	if in.conn.link.mutes(p.Channel) {
		return nil
	}
	words, err := in.whole(p)
	if err != nil || words == "" {
		return err
	}
	if known, err := in.isKnownTalk(ctx, m); err != nil || known {
		return err // a repeat must not count against the limit
	}
	who := m.From
	if p.Edit != "" {
		who += " (a correction)"
	}
	channel := in.conn.link.Name + ":" + cmp.Or(p.Channel.ID, p.Chat)
	talk := event.Event{
		Type: event.Observation, Origin: in.conn.hub.people.channelName(channel),
		From: m.From, Conversation: m.Conversation, Produced: p.Time.UTC(), Key: talkKey(m, p.Edit),
		Text:   who + ": " + text.Clip(words, citedTokens),
		Data:   event.Pack(inbox.MessageData{ID: m.ID, Direct: m.Direct}),
		Detail: event.Pack(inbox.MessageDetail{Words: m.Detail.Words}),
	}
	shown, nth := in.conn.hub.talk.count(channel, in.k.Clock.Now())
	if !shown {
		talk.Branch = inbox.Branch
		if err := in.tellOfMore(ctx, channel, talk.Origin); err != nil || nth > keptPerChannel {
			return err
		}
	}
	_, _, err = in.k.Index.Once(ctx, talk)
	return err
}

func talkKey(m inbox.Incoming, edit string) string { return inbox.TalkKey + m.Key + ":" + edit }

// isKnownTalk reports whether a post is stored as talk already, with the same words.
func (in intake) isKnownTalk(ctx context.Context, m inbox.Incoming) (bool, error) {
	if seq, err := in.k.Inbox.Stored(ctx, talkKey(m, m.Edit)); err != nil || seq != 0 || m.Edit == "" {
		return seq != 0, err
	}
	original, err := in.first(ctx, index.Query{Key: talkKey(m, "")})
	if err != nil || original.Seq == 0 {
		return false, err
	}
	changed, err := in.compare(ctx, m, original, event.Observation)
	return changed == change{}, err
}

// tellOfMore tells the mind, once an hour, that it is not being shown all of a channel.
func (in intake) tellOfMore(ctx context.Context, channel, name string) error {
	_, _, err := in.k.Index.Once(ctx, event.Event{
		Type: event.Observation, Origin: name, Key: "more-talk:" + channel + ":" + in.k.Clock.Now().Format("2006-01-02T15"),
		Text: fmt.Sprintf("There is more talk here this hour than you are shown. `mull channel read %s` has it.",
			text.ShellQuote(name)),
	})
	return err
}

func (l Link) mutes(c Channel) bool {
	return slices.ContainsFunc(l.Mute, func(entry string) bool {
		return entry == "*" || entry == c.ID || (c.slug() != "" && slug(entry, channelWidth) == c.slug())
	})
}

// talkLimit counts this hour's talk.
type talkLimit struct {
	mu        sync.Mutex
	hour      time.Time
	shown     int
	byChannel map[string]int
}

// count counts one post. It reports whether the mind may be shown it, and which of its channel's it is this hour.
func (t *talkLimit) count(channel string, now time.Time) (shown bool, nth int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if hour := now.Truncate(time.Hour); !hour.Equal(t.hour) {
		t.hour = hour
		t.shown = 0
		t.byChannel = map[string]int{}
	}
	t.byChannel[channel]++
	shown = t.shown < talkInAll && t.byChannel[channel] <= talkPerChannel
	if shown {
		t.shown++
	}
	return shown, t.byChannel[channel]
}
