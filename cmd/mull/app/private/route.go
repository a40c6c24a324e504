package private

import (
	"context"
	"errors"
	"fmt"

	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/internal/inbox"
)

// CommandPrefix goes before a chat command that settles a private decision. Ids are
// not unique across streams, so a bare /approve is always for the shared one.
const CommandPrefix = "private "

// Route returns the private home that a message is for, or false if it is for the
// shared one. It may rewrite the message.
func (r *Router[H]) Route(ctx context.Context, m *inbox.Incoming) (h H, isPrivate bool, err error) {
	if !m.Direct {
		// In a group the command is refused, and nothing that came with it is stored.
		if hasCommandEarly(m.Text) {
			m.Text = "/private"
		}
		return h, false, nil
	}
	seq, isPrivate, err := r.Stored(ctx, m.From, m.Key)
	if err != nil {
		return h, false, err
	}
	if m.Edit != "" && !isPrivate {
		if err := r.mayEditShared(*m, seq); err != nil {
			return h, false, err
		}
	}
	// A repeat or an edit goes where the original went, whatever the mode is by now.
	if isNew := seq == 0; isNew {
		if isPrivate, err = r.decide(ctx, m); err != nil {
			return h, false, err
		}
		if isPrivate {
			m.Welcome = Welcome
		}
	}
	if !isPrivate {
		return h, false, nil
	}
	h, err = r.Open(ctx, *m)
	return h, true, err
}

// mayEditShared refuses an edit that would show the shared mind what was meant to be private.
// original is the message in the shared stream that it corrects, or 0.
func (r *Router[H]) mayEditShared(m inbox.Incoming, original int64) error {
	wish, _ := wayOf(m.Text)
	if original != 0 && (wish == enterWithText || (wish == enter && m.Attached)) {
		return fmt.Errorf("%w: an edit cannot make a message private, so the edit was not stored; "+
			"the earlier text is shared, and /forget asks the owner to erase it", inbox.ErrRefused)
	}
	if original == 0 {
		return r.failureOf(m.From) // the original may be in the stream that cannot be read
	}
	return nil
}

// decide reports whether a new direct message is private. It turns private mode on if the message asks for that.
func (r *Router[H]) decide(ctx context.Context, m *inbox.Incoming) (isPrivate bool, err error) {
	var wish way
	wish, m.Text = wayOf(m.Text)
	if wish == enter && m.Attached {
		wish, m.Text = enterWithText, ""
	}
	switch wish {
	case toShared:
		return false, nil
	case enter:
		// A command that is stored never runs again, so a kill just after that must find the mode already on.
		err := r.Enter(ctx, *m)
		if errors.Is(err, inbox.ErrRefused) {
			return false, nil // the command's reply explains the refusal
		}
		return false, err
	case enterWithText:
		return true, r.Enter(ctx, *m)
	case privateAnswer:
		return true, nil
	}
	if name, _ := inbox.SplitCommand(m.Text); name == brief.ChatCommand && r.hasSource(m.From) {
		return true, nil
	}
	return r.modes.Of(m.From).Covers(m.Written, r.k.Config().Private.Default), nil
}

// Stored returns the seq of a person's message that was stored under a key, or 0, and which stream has it.
func (r *Router[H]) Stored(ctx context.Context, person, key string) (seq int64, isPrivate bool, err error) {
	if key != "" && r.HasHome(person) {
		h, err := r.Open(ctx, inbox.Incoming{From: person})
		if err == nil {
			seq, err = h.Core().Inbox.Stored(ctx, key)
			err = r.Fault(ctx, person, err)
		}
		if err != nil && !errors.Is(err, inbox.ErrRefused) {
			return 0, false, err
		}
		if seq != 0 {
			return seq, true, nil
		}
	}
	seq, err = r.k.Inbox.Stored(ctx, key)
	return seq, false, err
}
