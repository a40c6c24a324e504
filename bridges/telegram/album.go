package telegram

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/inbox"
)

const (
	// albumGap is how long after one of an album's posts another may come. It is longer than lookAgain.
	albumGap   = 1500 * time.Millisecond
	keptAlbums = 50
)

// albums puts together the posts of an album, which Telegram sends one by one.
type albums struct {
	mu     sync.Mutex
	latest []*album
}

type album struct {
	id      string
	grew    time.Time
	waiting []bridges.Post
	// heard is all that has been taken of it, as one post.
	heard bridges.Post
}

func (as *albums) find(id string) *album {
	if i := slices.IndexFunc(as.latest, func(a *album) bool { return a.id == id }); i >= 0 {
		return as.latest[i]
	}
	return nil
}

func (as *albums) add(id string, p bridges.Post) *album {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.find(id)
	if a == nil {
		a = &album{id: id}
		as.latest = append(as.latest[max(len(as.latest)-keptAlbums+1, 0):], a)
	}
	a.grew = time.Now()
	a.waiting = append(a.waiting, p)
	return a
}

// take waits until an album has stopped growing, and returns what has not been taken of it, as one post.
func (as *albums) take(ctx context.Context, a *album) (bridges.Post, error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	for len(a.waiting) > 0 && time.Since(a.grew) < albumGap {
		wait := albumGap - time.Since(a.grew)
		as.mu.Unlock()
		clock.Wait(ctx, clock.System{}, wait, nil)
		as.mu.Lock()
		if ctx.Err() != nil {
			return bridges.Post{}, ctx.Err()
		}
	}
	if len(a.waiting) == 0 {
		return bridges.Post{}, nil
	}
	p := merge(a.waiting)
	all := merge([]bridges.Post{a.heard, p})
	if p.Mention && !a.heard.Mention { // the posts before its caption were only talk, so their files were not fetched
		p.Files, p.Shared = all.Files, all.Shared
	}
	p.Mention, p.Parts = all.Mention, a.waiting
	a.waiting, a.heard = nil, all
	return p, nil
}

// files returns all the files of an album, if it is one of the latest.
func (as *albums) files(id string) []inbox.Attachment {
	as.mu.Lock()
	defer as.mu.Unlock()
	if a := as.find(id); a != nil {
		return merge(append([]bridges.Post{a.heard}, a.waiting...)).Files
	}
	return nil
}

// merge makes one post of several. It has the id of the first with a caption.
func merge(posts []bridges.Post) bridges.Post {
	whole := posts[max(slices.IndexFunc(posts, func(p bridges.Post) bool { return p.Text != "" }), 0)]
	whole.Text, whole.Named, whole.Files, whole.Shared = "", nil, nil, nil
	for _, p := range posts {
		whole.Text = strings.TrimSpace(whole.Text + "\n" + p.Text)
		whole.Named = append(whole.Named, p.Named...)
		whole.Files = append(whole.Files, p.Files...)
		whole.Shared = append(whole.Shared, p.Shared...)
		whole.Mention = whole.Mention || p.Mention
	}
	return whole
}
