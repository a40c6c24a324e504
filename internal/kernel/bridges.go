package kernel

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/private"
)

func (k *Kernel) wireBridges() {
	k.People = bridges.NewPeople(k.Stream, k.Inbox, k.Decisions, k.links)
	if k.Shared != nil {
		k.Outbox = bridges.NewOutbox(k.Stream, private.Carrier{Carrier: k.Shared.Hub})
		return
	}
	k.Modes = private.NewModes(k.Stream)
	k.Hub = &bridges.Hub{
		Inbox: k.Inbox, People: k.People, Door: k.doorOfPost, Links: k.links,
		Log: func(line string) { k.Log(k.Scrub(line)) },
	}
	k.Outbox = bridges.NewOutbox(k.Stream, k.Hub)
}

func (k *Kernel) files() bridges.Files {
	return bridges.Files{Stream: k.Stream, Desk: k.Desk, DeskPath: k.Box.Info().Desk, Transcribe: k.transcribe}
}

// links are the bridges that the config names now.
func (k *Kernel) links() (links []bridges.Link) {
	if k.Shared != nil {
		return nil
	}
	cfg := k.Config()
	if k.Bridges != nil {
		links = slices.Clone(k.Bridges(cfg, k.Secret))
	}
	if c := cfg.Web; c != nil && k.ServeWeb != nil {
		links = append(links, bridges.Link{Name: web.Name, Settings: fmt.Sprintln(c.Listen, c.CertFile, c.KeyFile), Bridge: k.Web})
	}
	return links
}

// Receipt says where a message was stored.
type Receipt struct {
	Seq int64 `json:"seq"`
	// Private is set when Seq is of the sender's private stream.
	Private bool `json:"private,omitempty"`
}

// Take stores a message from the terminal, once: with all of its files, or not
// at all. Call it on the kernel that Door returns.
func (k *Kernel) Take(ctx context.Context, m bridges.Incoming, files []bridges.Attachment) (seq int64, err error) {
	if seq, err := k.Inbox.Stored(ctx, m.Key); seq != 0 || err != nil {
		return seq, err
	}
	problems, err := k.files().Attach(ctx, &m, files)
	if err != nil {
		return 0, err
	}
	if len(problems) > 0 {
		return 0, fmt.Errorf("%w. %s", bridges.ErrRefused, strings.Join(problems, " "))
	}
	return k.Inbox.Receive(ctx, m)
}
