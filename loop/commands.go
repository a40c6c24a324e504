package loop

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/loop/prompt"
)

type promptJSON struct {
	Messages []promptMessage `json:"messages"`
	Sizes    []prompt.Size   `json:"sizes"`
	Limit    int             `json:"limit_tokens"`
}

type promptMessage struct {
	Role   string `json:"role"`
	Text   string `json:"text"`
	Images int    `json:"images,omitempty"`
}

// PromptCommand returns `mull prompt`.
func PromptCommand(c *cli.Call, mind *Mind) *cobra.Command {
	var sizesOnly bool
	const short = "Print exactly what the model would be sent now, and the size of each part"
	cmd := c.Command("prompt", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		p, err := mind.Prompt(ctx)
		if err != nil {
			return err
		}
		shown := promptJSON{Messages: flatten(p), Sizes: p.Sizes(), Limit: mind.PromptTokens()}
		if sizesOnly || c.JSON {
			return c.One(shown, "%s", shown.summary())
		}
		var whole []string
		for _, m := range shown.Messages {
			whole = append(whole, "["+m.Role+"]\n"+m.Text)
		}
		defer c.Note("\n%s", shown.summary())
		return c.Printf("%s", strings.Join(whole, "\n"))
	})
	cmd.Flags().BoolVar(&sizesOnly, "sizes", false, "print only the sizes")
	return c.WithJSON(cli.ForAgent(cmd))
}

// flatten joins the text of each message's parts, and counts its pictures.
func flatten(p prompt.Prompt) (messages []promptMessage) {
	for _, m := range p.Messages() {
		message := promptMessage{Role: m.Role}
		for _, part := range m.Parts {
			message.Text += part.Text
			if part.Image != nil {
				message.Images++
			}
		}
		messages = append(messages, message)
	}
	return messages
}

func (p promptJSON) summary() string {
	var lines []string
	total := 0
	for _, size := range p.Sizes {
		lines = append(lines, fmt.Sprintf("%-13s%7d bytes %7d tokens", size.Part, size.Bytes, size.Tokens))
		total += size.Tokens
	}
	return fmt.Sprintf("%s\nabout %d tokens, of at most %d", strings.Join(lines, "\n"), total, p.Limit)
}
