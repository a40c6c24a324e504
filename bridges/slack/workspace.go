package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/mull-agent/mull/bridges"
)

// workspace knows the people and the channels that messages name.
type workspace struct {
	*Bridge
	me       Identity
	users    cache[bridges.Sender]
	channels cache[place]
}

// place is a conversation as Slack describes it.
type place struct {
	name   string
	direct bool
}

func (w *workspace) sender(ctx context.Context, m message) (bridges.Sender, error) {
	if m.BotID != "" || m.User == "" {
		name := cmp.Or(m.BotProfile.Name, m.Username)
		return bridges.Sender{ID: cmp.Or(m.User, m.BotID), Name: name, Bot: true, Self: m.User == w.me.UserID}, nil
	}
	return w.user(ctx, m.User)
}

func (w *workspace) user(ctx context.Context, id string) (bridges.Sender, error) {
	switch id {
	case w.me.UserID:
		return bridges.Sender{ID: id, Bot: true, Self: true}, nil
	case "USLACKBOT", "USLACK":
		return bridges.Sender{ID: id, Name: "Slack", Bot: true, Service: true}, nil
	}
	return w.users.get(ctx, id, func(ctx context.Context) (bridges.Sender, error) {
		u, err := w.api.GetUserInfoContext(ctx, id)
		if isPermanent(err) && code(err) != "missing_scope" { // a user whom the workspace cannot see is no member
			return bridges.Sender{ID: id}, nil
		} else if err != nil {
			return bridges.Sender{}, err
		}
		ours := u.TeamID == w.me.TeamID || slices.Contains(u.Enterprise.Teams, w.me.TeamID)
		full := !u.IsRestricted && !u.IsUltraRestricted && !u.IsStranger && !u.Deleted
		name := cmp.Or(u.Profile.DisplayName, u.RealName, u.Name)
		if realName := cmp.Or(u.RealName, u.Profile.RealName); realName != "" && realName != name {
			name += ", " + realName
		}
		return bridges.Sender{ID: id, Name: name, Zone: u.TZ, Member: ours && full, Bot: u.IsBot}, nil
	})
}

func isDirect(channel string) bool { return strings.HasPrefix(channel, "D") }

func placeOf(c slack.Channel) place {
	if c.IsIM || c.IsMpIM {
		return place{direct: c.IsIM}
	}
	return place{name: c.Name}
}

func (w *workspace) place(ctx context.Context, channel string) (place, error) {
	return w.channels.get(ctx, channel, func(ctx context.Context) (place, error) {
		c, err := w.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: channel})
		if isPermanent(err) {
			return place{direct: isDirect(channel)}, nil
		} else if err != nil {
			return place{}, err
		}
		return placeOf(*c), nil
	})
}

// CanSee implements bridges.Membership. It always asks, since a channel can be made private.
func (b *Bridge) CanSee(ctx context.Context, account, channel string) (in bool, err error) {
	if isDirect(channel) {
		return false, nil
	}
	var c *slack.Channel
	err = withRetries(ctx, func(ctx context.Context) (err error) {
		c, err = b.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: channel})
		return err
	})
	switch {
	case err != nil || c.IsIM || c.IsMpIM:
		return false, err
	case !c.IsPrivate && !c.IsGroup:
		return true, nil
	}
	err = pages(ctx, func(ctx context.Context, cursor string) (string, error) {
		members, next, err := b.api.GetUsersInConversationContext(ctx,
			&slack.GetUsersInConversationParameters{ChannelID: channel, Cursor: cursor, Limit: pageSize})
		if in = slices.Contains(members, account); in {
			next = ""
		}
		return next, err
	})
	return in, err
}

// cache remembers answers to spare the rate limit. It forgets them soon, since members can become guests or leave.
type cache[V any] struct {
	mu     sync.Mutex
	since  time.Time
	values map[string]V
}

func (c *cache[V]) get(ctx context.Context, key string, fetch func(context.Context) (V, error)) (V, error) {
	const (
		keepFor    = 10 * time.Minute
		keepAtMost = 5000
	)
	c.mu.Lock()
	if time.Since(c.since) > keepFor || len(c.values) >= keepAtMost {
		c.since = time.Now()
		c.values = map[string]V{}
	}
	value, ok := c.values[key]
	c.mu.Unlock()
	if ok {
		return value, nil
	}
	err := withRetries(ctx, func(ctx context.Context) (err error) {
		value, err = fetch(ctx)
		return err
	})
	if err == nil {
		c.mu.Lock()
		c.values[key] = value
		c.mu.Unlock()
	}
	return value, err
}
