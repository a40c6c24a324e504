// Package agent holds the commands with which a block or a thinker's script speaks,
// adds an observation, or asks a model.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/reply"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools/reload"
)

const (
	maxSpoken      = 64 << 10
	maxAttachments = 10
	// maxAttachment is the largest file that a say carries.
	maxAttachment = 20 << 20
)

type commands struct {
	*cli.Call
	speaker  *loop.Speaker
	thinkers *thinkers.Runner
	reloader *reload.Reloader
}

// Commands returns say, observe and llm.
func Commands(
	call *cli.Call, speaker *loop.Speaker, runner *thinkers.Runner, reloader *reload.Reloader,
) []*cobra.Command {
	c := commands{call, speaker, runner, reloader}
	return []*cobra.Command{c.sayCommand(), c.observeCommand(), c.llmCommand()}
}

// thinker is the name of the thinker whose script is calling, or "".
func (c commands) thinker() string {
	name, _ := thinkers.Calling(c.Caller.Branch)
	return name
}

// origin labels what the caller adds. A script cannot pass for the kernel or a source.
func (c commands) origin() string {
	switch {
	case c.thinker() != "":
		return thinkers.Origin(c.thinker())
	case c.Caller.Owner:
		return event.Owner
	}
	return "script"
}

type addedJSON struct {
	Seq int64 `json:"seq"`
}

// spoken is the text of a say or an observation.
func (c commands) spoken(args []string) (string, error) {
	words, err := c.Text(args, maxSpoken)
	if err == nil && len(words) > maxSpoken {
		err = cli.Usagef("the text is over the limit of %d KiB; put it in a file", maxSpoken>>10)
	}
	return strings.TrimSpace(words), err
}

// rehearsing reports whether the caller is a thinker under test, which adds nothing to the stream.
func (c commands) rehearsing(would, words string) bool {
	name, testing := thinkers.Calling(c.Caller.Branch)
	if testing {
		c.thinkers.Withhold(name, fmt.Sprintf("[it would %s: %s]", would, words))
	}
	return testing
}

func (c commands) sayCommand() *cobra.Command {
	var say reply.Say
	var paths []string
	cmd := c.Command("say [TEXT]", "Send a person words or files, as the agent", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) (err error) {
			if len(args) > 0 || len(paths) == 0 {
				if say.Text, err = c.spoken(args); err != nil {
					return err
				}
			}
			switch {
			case (len(say.Re) == 0) == (say.To == ""):
				return cli.Usagef("say whom it is for, with either --re ID or --to NAME")
			case say.Text == "" && len(paths) == 0:
				return cli.Usagef("there is nothing to say; give a text or a --file")
			case len(paths) > maxAttachments:
				return cli.Usagef("one say carries at most %d files; put them in an archive", maxAttachments)
			case c.rehearsing("say", strings.TrimSpace(say.Text+" "+strings.Join(paths, " "))):
				return nil
			}
			attached := make([]event.File, len(paths))
			for i, name := range paths {
				content, err := c.Open(ctx, name)
				if err != nil {
					return err
				}
				attached[i], err = c.attach(name, content)
				if err = errors.Join(err, content.Close()); err != nil {
					return err
				}
			}
			e, err := c.say(say, attached)
			if err != nil {
				return err
			}
			if c.JSON {
				return c.PrintJSON(addedJSON{e.Seq})
			}
			c.Note("Said to %s (event %d).", e.To, e.Seq)
			return nil
		})
	cmd.Example = "  mull say --re 42 --file chart.png \"Here is the chart.\"\n" +
		"  make test 2>&1 | tail | mull say --to owner"
	cmd.Flags().Int64SliceVar(&say.Re, "re", nil, "answer the message with this `ID`")
	cmd.Flags().StringVar(&say.To, "to", "", "start a conversation with this person or channel")
	cmd.Flags().StringVar(&say.Urgent, "urgent", "", "the `REASON` that it cannot wait for quiet hours to end")
	cmd.Flags().StringVar(&say.Key, "key", "", "a `NAME` for this news, which is then told to them only once")
	cmd.Flags().StringArrayVar(&paths, "file", nil, "attach this file, of up to 20 MiB; may be repeated")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) observeCommand() *cobra.Command {
	var label string
	var wake bool
	var task int64
	cmd := c.Command("observe [TEXT]", "Put an observation in the stream, from a script", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) error {
			if len(label) > 40 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
				return cli.Usagef("--from takes a name of up to 40 lowercase letters, digits and hyphens")
			}
			words, err := c.spoken(args)
			if err != nil || c.rehearsing("observe", words) {
				return err
			}
			if words == "" {
				c.Note("There was no text, so nothing was added.")
				return nil
			}
			by, err := c.Kernel.ForTask(c.Caller, task)
			if err != nil {
				return err
			}
			seq, err := c.observe(ctx, by, label, words, wake)
			if err != nil || !c.JSON {
				return err // silent, since a thinker's stdout is an observation too
			}
			return c.PrintJSON(addedJSON{seq})
		})
	cmd.Example = "  df -h /desk | mull observe --from disk"
	cmd.Flags().StringVar(&label, "from", "", "a `NAME` for the script")
	cmd.Flags().Int64Var(&task, "task", 0, "what follows is work on the task with this `ID`")
	cmd.Flags().BoolVar(&wake, "wake", false, "end the mind's rest; without this it is read at the next turn")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) say(say reply.Say, attached []event.File) (event.Event, error) {
	by := c.Caller
	if c.thinker() != "" {
		by.Branch = event.Mind // the mind must know what was said in its name
	}
	return c.speaker.Say(by, c.origin(), say, attached)
}

// attach stores a file for a say. A known secret in it is refused, since its bytes leave the machine.
func (c commands) attach(name string, content io.Reader) (event.File, error) {
	data, err := io.ReadAll(io.LimitReader(content, maxAttachment+1))
	if err != nil {
		return event.File{}, err
	}
	if len(data) > maxAttachment {
		return event.File{}, fmt.Errorf("%s is over the limit of %d MiB; compress it, or send a part",
			name, maxAttachment>>20)
	}
	whole := string(data)
	if c.Kernel.Scrub(whole) != whole {
		return event.File{}, fmt.Errorf("%s holds one of the owner's keys, so it was not sent", name)
	}
	file := event.File{Name: text.Line(path.Base(name), 200), Type: "application/octet-stream"}
	if sniffed, _, err := mime.ParseMediaType(http.DetectContentType(data)); err == nil {
		file.Type = sniffed
	}
	file.Blob, file.Size, err = c.Kernel.Stream.PutBlob(strings.NewReader(whole))
	return file, err
}

// observe puts an observation in the mind's stream. label, if any, says which script it is from.
func (c commands) observe(ctx context.Context, by kernel.Caller, label, words string, wake bool) (int64, error) {
	c.reloader.Refresh(ctx) // so that a thinker that was saved a moment ago sees it
	origin := c.origin()
	if label != "" && c.thinker() == "" {
		origin += ":" + label
	}
	now := c.Kernel.Clock.Now().UTC()
	seq, _, err := c.Kernel.Index.Once(ctx, event.Event{
		Type: event.Observation, Actor: by.Actor(), Cause: by.Cause, Origin: origin,
		Produced: now, Observed: now, Wake: wake, Text: words,
	})
	return seq, err
}
