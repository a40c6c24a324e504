package app

import (
	"context"
	"fmt"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/terminal/send"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/inbox"
)

// Route returns where a message is stored: in this home, or in its sender's private
// one. It may rewrite the message. Call it before anything of the message is stored,
// its files included.
func (h *Home) Route(ctx context.Context, m *inbox.Incoming) (send.Destination, error) {
	theirs, isPrivate, err := h.Private.Route(ctx, m)
	if err != nil {
		return send.Destination{}, err
	}
	if isPrivate {
		door := theirs.Door(theirs.Box.Info().Desk)
		return send.Destination{Kernel: theirs.Kernel, Door: door, Private: true, Mark: private.Marked}, nil
	}
	door := h.Door(h.Box.Info().Desk)
	// The other posts of a direct chat may have been written in private.
	door.NoQuotes = m.Direct && h.Private.HasHome(m.From)
	return send.Destination{Kernel: h.Kernel, Door: door}, nil
}

// doorOf is Route for a bridge.
func (h *Home) doorOf(ctx context.Context, m *inbox.Incoming) (bridges.Destination, error) {
	to, err := h.Route(ctx, m)
	destination := bridges.Destination{Kernel: to.Kernel, Door: to.Door}
	if to.Private {
		destination.Fault = func(cause error) error { return h.Private.Fault(ctx, m.From, cause) }
	}
	return destination, err
}

// PostFromWeb stores a device's message, once. One that was written in private
// never reaches the shared mind, even if another device has left private since.
func (h *Home) PostFromWeb(ctx context.Context, person string, m web.Message, inPrivate bool) (send.Receipt, error) {
	if r, err := h.receipt(ctx, person, m); err != nil || r.Seq != 0 {
		return r, err
	}
	if inPrivate && !h.Private.IsOn(person) && !h.Inbox.IsCommand(m.Text) {
		from := inbox.Incoming{From: person, Conversation: web.Conversation(m.Account), Direct: true}
		if err := h.Private.Enter(ctx, from); err != nil {
			return send.Receipt{}, err
		}
	}
	if err := h.Web.Post(ctx, m); err != nil {
		return send.Receipt{}, err
	}
	r, err := h.receipt(ctx, person, m)
	if err == nil && r.Seq == 0 {
		err = fmt.Errorf("%w; the latest notice in the chat says why", inbox.ErrRefused)
	}
	return r, err
}

func (h *Home) receipt(ctx context.Context, person string, m web.Message) (send.Receipt, error) {
	seq, isPrivate, err := h.Private.Stored(ctx, person, m.EventKey())
	return send.Receipt{Seq: seq, Private: isPrivate}, err
}
