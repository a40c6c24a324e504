package kernel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/private"
)

// Door returns the kernel that a message is for: this one, or its sender's
// private one. It may rewrite the message. Call it before anything of the
// message is stored, its files included.
func (k *Kernel) Door(ctx context.Context, m *bridges.Incoming) (*Kernel, error) {
	if !m.Direct {
		return k, nil
	}
	// A repeat or an edit goes where the original went, whatever the mode is by now.
	if holder, _, err := k.holderOf(ctx, m.From, m.Key); holder != nil || err != nil {
		return holder, err
	}
	var way private.Way
	way, m.Text = private.Route(m.Text)
	switch way {
	case private.Shared:
		return k, nil
	case private.Enter:
		// A command that is stored is never run again, so a kill just after that must find the mode already on.
		if err := k.goPrivate(ctx, *m); err != nil && !errors.Is(err, bridges.ErrRefused) { // the command explains a refusal
			return nil, err
		}
		return k, nil
	case private.EnterWith:
		if err := k.goPrivate(ctx, *m); err != nil {
			return nil, err
		}
	case private.ByMode:
		if !k.Modes.Of(m.From).Covers(m.Written, k.Config().Private.Default) && !k.asksForPrivateBrief(*m) {
			return k, nil
		}
	case private.Answer:
	}
	m.Welcome = private.Welcome
	return k.OpenPrivate(ctx, *m)
}

func (k *Kernel) doorOfPost(ctx context.Context, m *bridges.Incoming) (bridges.Door, error) {
	to, err := k.Door(ctx, m)
	if err != nil {
		return bridges.Door{}, err
	}
	mayQuotePrivate := to == k && m.Direct && k.Modes.Of(m.From).First != 0
	return bridges.Door{Inbox: to.Inbox, Files: to.files(), NoQuotes: mayQuotePrivate}, nil
}

// holderOf returns the kernel in which a person's message is stored under a key, or nil, and its seq there.
func (k *Kernel) holderOf(ctx context.Context, person, key string) (*Kernel, int64, error) {
	kernels := []*Kernel{k}
	if key != "" && k.Modes.Of(person).First != 0 {
		p, err := k.OpenPrivate(ctx, bridges.Incoming{From: person})
		if err == nil {
			kernels = []*Kernel{p, k}
		} else if !errors.Is(err, bridges.ErrRefused) {
			return nil, 0, err
		}
	}
	for _, in := range kernels {
		if seq, err := in.Inbox.Stored(ctx, key); seq != 0 || err != nil {
			return in, seq, err
		}
	}
	return nil, 0, nil
}

func (k *Kernel) asksForPrivateBrief(m bridges.Incoming) bool {
	name, _ := bridges.SplitCommand(m.Text)
	return name == "brief" && slices.Contains(k.privateAudiences(), m.From)
}

// InPrivate reports whether what a person now writes directly goes to their private conversation.
func (k *Kernel) InPrivate(person string) bool {
	return k.Modes.Of(person).Covers(time.Time{}, k.Config().Private.Default)
}

func (k *Kernel) chatPrivate(ctx context.Context, m bridges.Incoming, args string) (string, error) {
	switch {
	case !m.Direct:
		return "", errors.New("others can read this chat; write that to me directly")
	case k.Shared != nil:
		return "This conversation is private. `/private off` ends that.", nil
	case strings.EqualFold(args, "off"):
		return private.Farewell, k.Modes.Switch(m, new(false))
	}
	if err := k.goPrivate(ctx, m); err != nil {
		return "", fmt.Errorf("%w; what you write here is still shared", err)
	}
	return private.Welcome, nil
}

func (k *Kernel) goPrivate(ctx context.Context, m bridges.Incoming) error {
	if _, err := k.OpenPrivate(ctx, m); err != nil {
		return err
	}
	if k.Modes.Of(m.From).IsOn() {
		return nil
	}
	return k.Modes.Switch(m, new(true))
}
