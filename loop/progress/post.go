package progress

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/jobs"
)

// Posted is the type of the event that records a conversation's line being posted, or deleted.
const Posted = "progress-line"

type postedData struct {
	// Post is the service's id for the line, and is empty once it is deleted.
	Post string `json:"post,omitempty"`
}

const (
	mark = "⏳ "
	// editEvery keeps a line within the 20 posts a minute that a Telegram group takes, with room for the answers.
	editEvery   = 6 * time.Second
	callTimeout = 10 * time.Second
	longestWait = 10 * time.Minute
)

func (s *state) posted(e event.Event) {
	if s.Posts == nil {
		s.Posts = map[string]string{}
	}
	delete(s.Posts, e.Conversation)
	if post := event.Unpack[postedData](e.Data).Post; post != "" {
		s.Posts[e.Conversation] = post
	}
}

// shown is how a conversation's line stands, as far as this process knows.
type shown struct {
	text      string
	notBefore time.Time
	failures  int
}

// run makes the chats show what Lines returns, until ctx ends.
func (p *Progress) run(ctx context.Context) {
	chats := map[string]*shown{}
	p.k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) {
		lines, next, err := p.Lines()
		if err != nil {
			return next, err
		}
		posts := stream.View(p.state, func(s *state) map[string]string { return maps.Clone(s.Posts) })
		wanted := slices.Concat(slices.Collect(maps.Keys(lines)), slices.Collect(maps.Keys(posts)))
		slices.Sort(wanted)
		maps.DeleteFunc(chats, func(conversation string, _ *shown) bool { return !slices.Contains(wanted, conversation) })
		for _, conversation := range slices.Compact(wanted) {
			if chats[conversation] == nil {
				chats[conversation] = &shown{}
			}
			line := lines[conversation]
			line.Conversation = conversation
			again, failure := p.show(ctx, chats[conversation], line, posts[conversation])
			next, err = clock.Earliest(next, again), errors.Join(err, failure)
		}
		return next, err
	}, event.Command, event.Output, event.Say, event.Pass, jobs.Started, jobs.Ended)
}

// show posts or edits a line, or deletes it if it has no text. It returns when to try again, if it must.
func (p *Progress) show(ctx context.Context, chat *shown, line Line, post string) (again time.Time, _ error) {
	now := p.k.Clock.Now()
	deletes := line.Text == ""
	switch {
	case post == "" && !p.carrier.CanEdit(line.Conversation), !deletes && line.Text == chat.text:
		return time.Time{}, nil
	case now.Before(chat.notBefore) && (!deletes || chat.failures > 0):
		return chat.notBefore, nil
	}
	out := bridges.Outgoing{
		ID: fmt.Sprintf("progress-%x", line.Since.UnixMicro()), Written: line.Since,
		Replaces: post, Quiet: true, Unsure: chat.failures > 0,
	}
	if post != "" {
		out.ID = fmt.Sprintf("progress-edit-%x", now.UnixMicro())
	}
	if !deletes {
		out.Text = p.carrier.Split(line.Conversation, mark+line.Text)[0]
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	id, err := p.carrier.Send(call, line.Conversation, out)
	if err != nil && !retry.IsFinal(err) {
		asked, _ := retry.After(err)
		chat.notBefore = now.Add(max(asked, clock.Backoff(editEvery, longestWait, chat.failures)))
		chat.failures++
		return chat.notBefore, nil
	}
	if err != nil {
		p.k.Report(fmt.Errorf("a line of progress in %s was refused: %w", line.Conversation, err))
	}
	*chat = shown{text: line.Text, notBefore: now.Add(editEvery)}
	switch {
	case deletes:
		return time.Time{}, p.record(line.Conversation, "")
	case post == "" && id != "":
		return time.Time{}, p.record(line.Conversation, id)
	}
	return time.Time{}, nil
}

func (p *Progress) record(conversation, post string) error {
	return p.k.Stream.Record(event.Event{
		Type: Posted, Branch: inbox.Branch, Conversation: conversation, Data: event.Pack(postedData{post}),
	})
}
