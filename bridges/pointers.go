package bridges

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// earlierPosts is how many of a thread's latest posts a mention brings, besides its first.
	earlierPosts = 30
	// Other posts add at most this much text to a message, this many files, and this many linked posts.
	citedTokens = 100_000
	citedFiles  = inbox.MaxFiles
	linkedPosts = 5
	// wholeThread is as far as a thread is read, in search of a linked post.
	wholeThread = 5000
	nameWidth   = 60
)

const leftOut = "(a stranger's post, left out)"

// citer adds to a message the posts that it points at, as quoted data.
type citer struct {
	intake
	m *inbox.Incoming
	// tokens and room are what is left for their text and their files.
	tokens, room int
	// problems are those that the sender should hear of.
	problems []string
}

// complete gives a message its files, and the posts that it points at. The mind has
// already seen the posts of its thread up to the time seen, unless that is zero.
func (in intake) complete(ctx context.Context, m *inbox.Incoming, p Post, seen time.Time) (err error) {
	c := &citer{intake: in, m: m, tokens: citedTokens, room: citedFiles}
	if c.problems, err = in.door.Files.Attach(ctx, m, p.Files); err != nil {
		return err
	}
	if err := errors.Join(c.pointers(ctx, p), c.links(ctx, p), c.thread(ctx, p, seen)); err != nil {
		return err
	}
	m.Text = strings.TrimLeft(m.Text, "\n")
	if err := ctx.Err(); err != nil || len(c.problems) == 0 || m.Overheard {
		return err // if ctx has ended, the message may lack some of its thread
	}
	return in.notify(ctx, *m, m.Key+":files", strings.Join(c.problems, "\n"))
}

func (c *citer) note(format string, args ...any) {
	c.m.Text += "\n\n[" + fmt.Sprintf(format, args...) + "]"
}

const withheld = "It points at a post that is left out, since that may have been written in private."

// pointers adds the post that p replies to, and those that it forwards.
func (c *citer) pointers(ctx context.Context, p Post) error {
	add := func(title string, pointed Post) error {
		if c.mayBePrivate(p, pointed) {
			c.note(withheld)
			return nil
		}
		c.note("%s:", title)
		if err := c.cite(ctx, pointed, true); err != nil {
			return err
		}
		if p.Excerpt != "" && p.Excerpt != pointed.Text {
			c.m.Text += "\n[The part that they picked out:]" + quoted(p.Excerpt)
		}
		return nil
	}
	if p.Quoted != nil {
		p.Quoted.Chat = p.Chat
		if err := add("In reply to", *p.Quoted); err != nil {
			return err
		}
	}
	for _, shared := range p.Shared {
		if err := add(sharedTitle(shared), shared); err != nil {
			return err
		}
	}
	return nil
}

func sharedTitle(p Post) string {
	title := "Forwarded or quoted"
	if name := p.Channel.slug(); name != "" {
		title += " from #" + name
	}
	if p.Time.Unix() > 0 {
		title += ", written " + p.Time.UTC().Format("2006-01-02 15:04 MST")
	}
	return title
}

// links adds the posts that p links to, as far as its sender may read them.
func (c *citer) links(ctx context.Context, p Post) error {
	for i, linked := range p.Linked {
		if i == linkedPosts {
			c.note("Only the first %d links to other posts were followed.", linkedPosts)
			break
		}
		post, err := follow(ctx, c.conn.link.Bridge, p.Sender.ID, linked)
		if err != nil {
			c.note("A linked post was not read: %s.", text.Line(err.Error(), 200))
			continue
		}
		c.note("A linked post, in %s:%s:", c.conn.link.Name, linked.Chat)
		if err := c.cite(ctx, post, true); err != nil {
			return err
		}
	}
	return nil
}

var errUnseen = errors.New("it is a direct chat, or a private channel that whoever asked is not in")

// follow fetches a linked post for an account.
func follow(ctx context.Context, bridge Bridge, account string, linked Post) (Post, error) {
	reader, reads := bridge.(Reader)
	membership, knows := bridge.(Membership)
	if !reads || !knows {
		return Post{}, errors.New("this service has no way to fetch it")
	}
	if ok, err := membership.CanSee(ctx, account, linked.Channel.ID); !ok {
		return Post{}, cmp.Or(err, errUnseen)
	}
	posts, err := reader.Read(ctx, linked.Chat, wholeThread)
	if i := slices.IndexFunc(posts, func(p Post) bool { return p.ID == linked.ID }); i >= 0 {
		return posts[i], nil
	}
	return Post{}, cmp.Or(err, errors.New("it is not there"))
}

// thread adds the posts before p in its thread. p replies to the first, and so points at it.
func (c *citer) thread(ctx context.Context, p Post, seen time.Time) error {
	if p.Earlier == nil {
		return nil
	}
	if c.door.NoQuotes {
		if seen.IsZero() {
			c.note(withheld)
		}
		return nil
	}
	posts, err := p.Earlier(ctx)
	if err != nil {
		c.conn.Report(err)
		c.note("The earlier posts of this thread could not be read.")
	}
	if !seen.IsZero() {
		posts = slices.DeleteFunc(posts, func(p Post) bool { return p.Sender.Self || !p.Time.After(seen) })
	}
	if len(posts) == 0 {
		return nil
	}
	c.note("Earlier in this thread:")
	if seen.IsZero() {
		if err := c.cite(ctx, posts[0], true); err != nil {
			return err
		}
		posts = posts[1:]
	}
	if more := len(posts) - earlierPosts; more > 0 {
		c.m.Text += fmt.Sprintf("\n[%s not shown; `mull channel read %s` has them.]",
			text.Count(more, "post"), c.m.Conversation)
	}
	for _, earlier := range last(posts, earlierPosts) {
		if err := c.cite(ctx, earlier, false); err != nil {
			return err
		}
	}
	return nil
}

// cite adds one post, with its files. A stranger's is added only if the message points at it.
func (c *citer) cite(ctx context.Context, p Post, pointedAt bool) error {
	author, known, err := c.author(p.Sender)
	if err != nil {
		return err
	}
	if !known && !pointedAt {
		c.m.Text += quoted(leftOut)
		return nil
	}
	var post inbox.Incoming
	if post.Text, err = c.words(p); err != nil {
		return err
	}
	fetched := p.Files[:min(len(p.Files), c.room)]
	c.room -= len(fetched)
	problems, err := c.door.Files.Attach(ctx, &post, fetched)
	if err != nil {
		return err
	}
	if pointedAt {
		c.problems = append(c.problems, problems...)
	}
	for _, f := range post.Files {
		post.Text += "\n[The file " + f.Name + " is attached below.]"
	}
	post.Text += unfetched(p.Files[len(fetched):])
	c.m.Files = append(c.m.Files, post.Files...)

	whole := author + ": " + strings.TrimSpace(post.Text)
	shown := text.Clip(whole, max(c.tokens, nameWidth))
	c.tokens -= text.Tokens(shown)
	c.m.Text += quoted(shown)
	return c.pointers(ctx, Post{Shared: p.Shared})
}

// quoted marks every line as someone else's, so that none can pass for the sender's own.
func quoted(words string) string {
	return "\n> " + strings.ReplaceAll(text.Harmless(words), "\n", "\n> ")
}

// unfetched names files that were left where they are.
func unfetched(files []inbox.Attachment) (list string) {
	for _, f := range files {
		list += "\n[The file " + text.Line(f.Name, nameWidth) + " was not fetched. It comes with a reply to its post.]"
	}
	return list
}
