package bridges

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
)

// amend handles a post that is known: a repeat, an edit or a deletion.
func (in intake) amend(ctx context.Context, m inbox.Incoming, p Post, original event.Event) error {
	switch {
	case original.Type != event.Message:
		return nil
	case p.Deleted:
		_, _, err := in.k.Index.Once(ctx, event.Event{
			Type: event.Observation, Origin: in.conn.link.Name, Key: m.Key + ":deleted", Re: []int64{original.Seq},
			Text: fmt.Sprintf("%s deleted message %d.", m.From, original.Seq),
		})
		return err
	case p.Edit == "" || p.Edit == event.Unpack[inbox.MessageData](original.Data).Edit:
		return nil
	}
	if same, err := in.isUnchanged(ctx, m, original); same || err != nil {
		return err
	}
	words, err := in.words(p)
	if err != nil {
		return err
	}
	m.Key += ":edit:" + p.Edit
	m.Conversation = original.Conversation
	m.Overheard = event.Unpack[inbox.MessageData](original.Data).Overheard && !p.Mention
	m.Text = fmt.Sprintf("[A correction: message %d was edited, and now reads]\n%s", original.Seq, words)
	_, err = in.receive(ctx, m)
	return err
}

// isUnchanged reports whether an edit has the same words as the latest version of its post that is stored.
func (in intake) isUnchanged(ctx context.Context, m inbox.Incoming, original event.Event) (bool, error) {
	const lookBack = 200
	later, err := in.k.Index.Find(ctx, index.Query{
		Types: []string{original.Type}, Conversation: original.Conversation, After: original.Seq, Limit: lookBack,
	})
	latest := original
	for _, e := range later {
		if event.Unpack[inbox.MessageData](e.Data).ID == m.ID {
			latest = e
		}
	}
	if words := event.Unpack[inbox.MessageDetail](latest.Detail).Words; words != "" {
		return words == m.Detail.Words, err
	}
	// What was forgotten must not come back because someone reacted to it. An older home has no digests.
	return latest.Erased || latest.Text == m.Text || strings.HasPrefix(latest.Text, m.Text+"\n\n["), err
}

// digest is the same for two texts that have the same words. It is too short to give them away.
func digest(words string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(strings.Fields(words), " "))))
}
