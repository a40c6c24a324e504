package bridges

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
)

// Part is the type of the event that stands for a post which is stored within another, as an album's posts are.
// It has the key that the post would have had alone, so that an edit finds it.
const Part = "part"

// partData is the Data of a Part.
type partData struct {
	// Of is the event that holds the post.
	Of int64 `json:"of"`
}

// noteParts records the other posts that p was put together from, if p is stored.
func (in intake) noteParts(ctx context.Context, m inbox.Incoming, p Post) error {
	if len(p.Parts) < 2 {
		return nil
	}
	asMessage := func(m inbox.Incoming) string { return m.Key }
	asTalk := func(m inbox.Incoming) string { return talkKey(m, "") }
	for _, keyOf := range []func(inbox.Incoming) string{asMessage, asTalk} {
		whole, err := in.first(ctx, index.Query{Key: keyOf(m)})
		if err != nil {
			return err
		}
		if whole.Seq == 0 || whole.Type == Part {
			continue
		}
		for _, part := range p.Parts {
			_, _, err := in.k.Index.Once(ctx, event.Event{
				Type: Part, Branch: inbox.Branch, Conversation: whole.Conversation,
				Key:  keyOf(in.conn.incoming(m.From, part)),
				Data: event.Pack(partData{Of: whole.Seq}), Detail: event.Pack(inbox.MessageDetail{Words: part.digests()}),
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// amend handles a post that is known: a repeat, an edit or a deletion. stored is its message, or its Part.
func (in intake) amend(ctx context.Context, m inbox.Incoming, p Post, stored event.Event) (err error) {
	original := stored
	if stored.Type == Part {
		if original, err = in.k.Stream.Get(event.Unpack[partData](stored.Data).Of); err != nil {
			return err
		}
	}
	switch {
	case original.Type != event.Message:
		return nil
	case p.Deleted:
		_, _, err := in.k.Index.Once(ctx, event.Event{
			Type: event.Observation, Origin: in.conn.link.Name, Key: m.Key + ":deleted", Re: []int64{original.Seq},
			Text: fmt.Sprintf("%s deleted message %d.", m.From, original.Seq),
		})
		return err
	case p.Edit == "" || p.Edit == event.Unpack[inbox.MessageData](stored.Data).Edit:
		return nil
	}
	changed, err := in.compare(ctx, m, stored, event.Message)
	if err != nil || changed == (change{}) {
		return err
	}
	if !changed.files {
		p.Files = nil
	}
	return in.correct(ctx, m, p, original)
}

// correct stores an edit as a message, with its files and the posts that it links to.
func (in intake) correct(ctx context.Context, m inbox.Incoming, p Post, original event.Event) error {
	m.Key += ":edit:" + p.Edit
	if seq, err := in.k.Inbox.Stored(ctx, m.Key); seq != 0 || err != nil {
		return err // a repeat must not fetch its files again
	}
	words, err := in.words(p)
	if err != nil {
		return err
	}
	what := fmt.Sprint("message ", original.Seq)
	if p.Partial {
		what = "one part of " + what
	}
	how := "and now reads"
	if len(p.Files) > 0 {
		how = "has a new file, and now reads"
	}
	m.Conversation = original.Conversation
	m.Overheard = event.Unpack[inbox.MessageData](original.Data).Overheard && !p.Mention
	m.Text = fmt.Sprintf("[A correction: %s was edited, %s]\n%s", what, how, words)
	p.Quoted, p.Earlier = nil, nil // no edit changes these, and they came with the original
	if err := in.complete(ctx, &m, p, original.Time); err != nil {
		return err
	}
	_, err = in.receive(ctx, m)
	return err
}

// change says whether an edit has other words than before, and whether it has a file that is new.
type change struct{ words, files bool }

// compare compares an edit with the latest version of its post: stored, or a later event of the type kind.
func (in intake) compare(ctx context.Context, m inbox.Incoming, stored event.Event, kind string) (change, error) {
	const lookBack = 200
	later, err := in.k.Index.Find(ctx, index.Query{
		Types: []string{kind}, Conversation: stored.Conversation, After: stored.Seq, Limit: lookBack,
	})
	latest := stored
	for _, e := range later {
		if event.Unpack[inbox.MessageData](e.Data).ID == m.ID {
			latest = e
		}
	}
	before := strings.Fields(event.Unpack[inbox.MessageDetail](latest.Detail).Words)
	if len(before) == 0 {
		// What was forgotten must not come back because someone reacted to it. An older home has no digests.
		same := latest.Erased || latest.Text == m.Text || strings.HasPrefix(latest.Text, m.Text+"\n\n[") ||
			(m.Text == "" && strings.HasPrefix(latest.Text, "[")) // only notes on its files
		return change{words: !same}, err
	}
	now := strings.Fields(m.Detail.Words)
	isNew := func(file string) bool { return !slices.Contains(before[1:], file) }
	return change{words: now[0] != before[0], files: slices.ContainsFunc(now[1:], isNew)}, err
}

// digests returns the digest of a post's words and then those of its files, with spaces between.
// For a post with Parts they are those of the part that has its ID, since an edit brings only that part.
func (p Post) digests() string {
	if i := slices.IndexFunc(p.Parts, func(part Post) bool { return part.ID == p.ID }); i >= 0 {
		p = p.Parts[i]
	}
	all := []string{digest(p.Text)}
	for _, id := range p.FileIDs {
		all = append(all, digest(id))
	}
	if len(p.FileIDs) == 0 {
		for _, f := range p.Files {
			all = append(all, digest(fmt.Sprint(f.Name, " ", f.Size)))
		}
	}
	return strings.Join(all, " ")
}

// digest is the same for two texts that have the same words. It is too short to give them away.
func digest(words string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(strings.Fields(words), " "))))
}
