package private

import (
	"context"
	"strings"

	"github.com/mull-agent/mull/bridges"
)

// Mark starts everything that is sent from a private conversation.
const Mark = bridges.PrivateMark

// Carrier marks what a private outbox sends, and points its buttons back at the private stream.
type Carrier struct{ bridges.Carrier }

// Split implements bridges.Carrier.
func (c Carrier) Split(conversation, markdown string) []string {
	return c.Carrier.Split(conversation, Marked(markdown))
}

// Send implements bridges.Carrier.
func (c Carrier) Send(ctx context.Context, conversation string, out bridges.Outgoing) (post string, err error) {
	out.Private = true
	out.Buttons = Buttons(out.Buttons)
	return c.Carrier.Send(ctx, conversation, out)
}

// Buttons points a decision's buttons at the private stream.
func Buttons(shared []bridges.Button) (buttons []bridges.Button) {
	for _, b := range shared {
		b.Command = "/" + CommandPrefix + strings.TrimPrefix(b.Command, "/")
		buttons = append(buttons, b)
	}
	return buttons
}

// Marked is Markdown with the Mark before it, on a line of its own if need be.
func Marked(markdown string) string {
	if markdown != "" && strings.ContainsAny(markdown[:1], "`~#>-*|+0123456789") {
		return Mark + "\n\n" + markdown
	}
	return Mark + " " + markdown
}
