package bridges

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// Entry is a post, as `mull channel read` gives it.
type Entry struct {
	Time time.Time
	From string
	Text string
	// Thread names the thread under it, if it has Replies.
	Thread  string
	Replies int
}

// Read returns the latest posts of a channel or a thread, oldest first, for a person or for the mind itself ("").
// name is "#channel" or its conversation, with "/THREAD" after either for a thread.
func (h *Hub) Read(ctx context.Context, asker, name string, limit int) ([]Entry, error) {
	channel, thread, _ := strings.Cut(name, "/")
	if !strings.Contains(channel, ":") {
		channel = h.people.locate("#" + slug(channel, channelWidth))
	}
	known := stream.View(h.people.roster, func(r *roster) channelData { return r.Channels[channel] })
	link, id := h.linkOf(channel)
	switch {
	case known.Name == "" || link.Bridge == nil:
		return nil, fmt.Errorf("%q is no channel that I am in; `mull channel list` names those, "+
			"and a direct chat cannot be read", name)
	case link.mutes(Channel{ID: id, Name: known.Suggested}):
		return nil, fmt.Errorf("#%s is muted, so it cannot be read; the owner can change mute in config.toml", known.Name)
	}
	conversation := strings.TrimSuffix(channel+"/"+thread, "/")
	reader, reads := link.Bridge.(Reader)
	if err := h.mayRead(ctx, link, asker, id); err != nil {
		return nil, fmt.Errorf("#%s was not read: %w", known.Name, err)
	}
	if !reads {
		return h.readStored(ctx, conversation, limit)
	}
	posts, err := reader.Read(ctx, strings.TrimPrefix(conversation, link.Name+":"), limit)
	if err != nil {
		return nil, fmt.Errorf("#%s could not be read: %w", known.Name, err)
	}
	return entriesOf(namer{people: h.people, link: link}, posts)
}

// mayRead refuses a private channel that the asker is not in.
func (h *Hub) mayRead(ctx context.Context, link Link, asker, channel string) error {
	_, reads := link.Bridge.(Reader)
	if !reads && asker == "" {
		return nil // the mind is only looking again at what it heard
	}
	if membership, knows := link.Bridge.(Membership); knows {
		ok, err := membership.CanSee(ctx, h.people.idOn(link.Name, "@"+asker), channel)
		switch {
		case ok:
			return nil
		case err == nil || reads:
			return cmp.Or(err, errUnseen)
		}
	}
	// Where the service cannot say, having written there shows that someone is in it.
	wrote, err := h.k.Index.Seqs(ctx, index.Query{
		Types: []string{event.Message, event.Observation}, Person: asker, Conversation: link.Name + ":" + channel, Limit: 1,
	})
	if err == nil && len(wrote) == 0 && asker != event.Owner {
		return fmt.Errorf("nothing shows that %s is in it", asker)
	}
	return err
}

func entriesOf(n namer, posts []Post) (entries []Entry, _ error) {
	for _, p := range posts {
		author, known, err := n.author(p.Sender)
		if err != nil {
			return nil, err
		}
		entry := Entry{Time: p.Time, From: nameless, Text: leftOut, Replies: p.Replies}
		if p.Replies > 0 {
			entry.Thread = n.link.Name + ":" + p.Chat
		}
		if known {
			entry.From = author
			if entry.Text, err = n.whole(p); err != nil {
				return nil, err
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// readStored reads a channel from the stream, for a service that keeps no history for bots.
func (h *Hub) readStored(ctx context.Context, conversation string, limit int) (entries []Entry, _ error) {
	const pages = 20
	q := index.Query{Types: []string{event.Message, event.Observation, event.Say}, Limit: index.MaxLimit}
	for range pages {
		events, err := h.k.Index.Find(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, e := range slices.Backward(events) {
			here := e.Conversation == conversation || strings.HasPrefix(e.Conversation, conversation+"/")
			if here && !event.Unpack[inbox.MessageData](e.Data).Direct && len(entries) < limit {
				entries = append(entries, storedEntry(e))
			}
		}
		if len(events) < q.Limit || len(entries) == limit {
			break
		}
		q.Before = events[0].Seq
	}
	slices.Reverse(entries)
	return entries, nil
}

func storedEntry(e event.Event) Entry {
	entry := Entry{Time: e.Time, From: cmp.Or(e.From, "you"), Text: e.Text}
	if e.Type == event.Observation {
		entry.Text = strings.TrimPrefix(e.Text, e.From+": ")
	}
	return entry
}

// ChannelCommand returns `mull channel`. asker returns whom a caller acts for, or "".
func ChannelCommand(c *cli.Call, hub *Hub, asker func(kernel.Caller) (string, error)) *cobra.Command {
	const usual, most = 50, 1000
	var limit int
	read := c.Command("read CHANNEL", "Print the latest posts of a channel or a thread", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error {
			if limit < 1 || limit > most {
				return cli.Usagef("--limit is from 1 to %d", most)
			}
			person, err := asker(c.Caller)
			if err != nil {
				return err
			}
			entries, err := hub.Read(ctx, person, args[0], limit)
			if err != nil {
				return err
			}
			return printEntries(c, entries, limit)
		})
	read.Example = "  mull channel read general\n  mull channel read slack:C01/1700000000.000100"
	read.Flags().IntVarP(&limit, "limit", "n", usual, "how many posts")
	list := c.Command("list", "List the channels that the agent is in", cobra.NoArgs,
		func(context.Context, []string) error {
			return cli.List(c, hub.people.Channels(), "It is in no channel.", "CHANNEL",
				func(name string) []string { return []string{name} })
		})
	return cli.Parent("channel", "Read what people have said in a channel",
		cli.ForAgent(list), cli.ForAgent(read))
}

func printEntries(c *cli.Call, entries []Entry, limit int) error {
	for _, e := range entries {
		words := strings.ReplaceAll(text.Harmless(e.Text), "\n", "\n    ")
		if e.Replies > 0 {
			words += fmt.Sprintf("\n    [Its thread has %d more: `mull channel read %s`]", e.Replies, e.Thread)
		}
		if err := c.One(e, "%s %s: %s", c.When(e.Time), e.From, words); err != nil {
			return err
		}
	}
	switch len(entries) {
	case 0:
		c.Note("Nothing has been said there.")
	case limit:
		c.Note("Those are the latest %d; --limit shows more.", limit)
	}
	return nil
}
