package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// chatTokens bounds what /draft shows at a time.
const chatTokens = 2500

func (g *Gate) draftChatCommand() inbox.Command {
	return inbox.Command{
		Name: "draft", Help: "see exactly what I would send if you approved, as in `/draft 12`", Run: g.showInChat,
	}
}

// showInChat is /draft ID [PAGE], for approvers, who have no terminal.
func (g *Gate) showInChat(ctx context.Context, m inbox.Incoming, args string) (string, error) {
	words := append(strings.Fields(args), "1", "1")
	id, badID := strconv.ParseInt(words[0], 10, 64)
	page, badPage := strconv.Atoi(words[1])
	if strings.TrimSpace(args) == "" || badID != nil || badPage != nil || page < 1 {
		return "", errors.New("add the number that came with the request, such as 42")
	}
	d, err := g.Drafts.Get(id)
	if errors.Is(err, drafts.ErrNotFound) {
		return "", fmt.Errorf("no request has the number %d", id)
	}
	if err != nil {
		return "", err
	}
	if m.From != event.Owner && !slices.Contains(g.Drafts.Approvers(d), m.From) {
		return "", fmt.Errorf("only the owner and the approvers of %s can see that", d.Service)
	}
	rest, err := g.Content(ctx, d)
	if err != nil {
		return "", err
	}
	shown := text.Head(rest, chatTokens)
	for n := 1; n < page && shown != ""; n++ {
		rest = rest[len(shown):]
		shown = text.Head(rest, chatTokens)
	}
	switch more := len(rest) - len(shown); {
	case shown == "":
		return "There is nothing more to show.", nil
	case more > 0:
		return fmt.Sprintf("%s\nFor the next of %d more bytes, write `/draft %d %d`.",
			drafts.Fenced(shown), more, id, page+1), nil
	}
	return drafts.Fenced(shown), nil
}

// Content is all of a draft that its description may leave out: the body, or for a push the diff.
func (g *Gate) Content(ctx context.Context, d drafts.Draft) (string, error) {
	body, err := g.Drafts.Body(d)
	if err != nil {
		return "", err
	}
	content := string(body)
	if d.IsPush() {
		if content, err = g.services.Diff(ctx, d.Request, body); err != nil {
			return "", err
		}
	}
	if unshown := d.Unshown(); len(unshown) > 0 {
		content = strings.Join(unshown, "\n") + "\n\n" + content
	}
	return content, nil
}
