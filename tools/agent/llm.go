package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

const (
	maxModelInput = 4 << 20
	// maxModelImage keeps a picture under every provider's limit once it is encoded.
	maxModelImage = 3_700_000
)

func (c commands) llmCommand() *cobra.Command {
	var role, system string
	var images []string
	cmd := c.Command("llm [PROMPT]", "Make one model call, from stdin to stdout, under the budget", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) (err error) {
			var piped string
			if !c.StdinTerminal {
				if piped, err = c.Text(nil, maxModelInput); err != nil {
					return err
				}
			}
			words := strings.TrimSpace(piped + "\n\n" + strings.Join(args, " "))
			if words == "" || len(images) > maxAttachments {
				return cli.Usagef("give a prompt, as an argument or on stdin, and at most %d images", maxAttachments)
			}
			var input []model.Part
			for _, name := range images {
				image, err := c.readImage(ctx, name)
				if err != nil {
					return err
				}
				input = append(input, model.Part{Image: image})
			}
			if role != event.Mind && !c.Kernel.Models().Has(role) {
				c.Note("No model has the role %q, so the mind's is used.", role)
			}
			answer, err := c.complete(ctx, role, system, append(input, model.Part{Text: words}))
			if err != nil {
				return err
			}
			return c.Printf("%s", strings.TrimSpace(answer))
		})
	cmd.Long = cmd.Short +
		".\n\nThe model is sent stdin and then PROMPT, and nothing else: no persona, no history and no tools."
	cmd.Example = "  page https://example.com | mull llm \"Sum this up in a line.\"\n" +
		"  mull llm --image chart.png \"What does this show?\""
	cmd.Flags().StringVar(&role, "role", event.Mind, "use the model that has this role")
	cmd.Flags().StringVar(&system, "system", "", "instructions for the model")
	cmd.Flags().StringArrayVar(&images, "image", nil, "show it this PNG, JPEG, GIF or WebP `FILE`; may be repeated")
	return cli.ForAgent(cmd)
}

func (c commands) readImage(ctx context.Context, name string) (*model.Image, error) {
	file, err := c.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxModelImage+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	kind := http.DetectContentType(data)
	imageTypes := []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	if len(data) > maxModelImage || !slices.Contains(imageTypes, kind) {
		return nil, cli.Usagef("%s is not a PNG, JPEG, GIF or WebP picture of up to 3.7 MB; convert or shrink it", name)
	}
	return &model.Image{MediaType: kind, Data: data}, nil
}

// complete makes one model call for the caller, under the budget.
func (c commands) complete(ctx context.Context, role, instructions string, input []model.Part) (string, error) {
	k := c.Kernel
	charge, err := k.Charge(c.Caller, "llm")
	if err != nil {
		return "", err
	}
	tokens := text.Tokens(instructions)
	for i := range input {
		if input[i].Image != nil && !k.Models().Limits(role).Vision {
			return "", fmt.Errorf("the model for the role %q cannot see images; name another with --role", role)
		}
		input[i].Text = k.Scrub(input[i].Text)
		tokens += text.Tokens(input[i].Text)
	}
	if most := k.Window(role); tokens > most {
		return "", fmt.Errorf("the input is about %d tokens, and this model takes %d; send it in parts", tokens, most)
	}
	return k.Ask(ctx, role, charge, k.Scrub(instructions), input...)
}
