package bridges

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/text"
)

// Revised is the type of the event that corrects the say in its Re to its Text, or deletes it.
const Revised = "revise"

type revisedData struct {
	Delete bool `json:"delete,omitempty"`
}

// Revise queues a correction of a say, or its deletion if words is empty.
func (o *Outbox) Revise(by kernel.Caller, seq int64, words string) error {
	say, err := o.k.Stream.Get(seq)
	switch {
	case err != nil || say.Type != event.Say:
		return fmt.Errorf("event %d is not a say; `mull post list` shows the latest", seq)
	case !by.Owner && by.Branch != event.Mind && by.Branch != say.Branch:
		return fmt.Errorf("say %d is not one of yours", seq)
	case !o.carrier.CanEdit(say.Conversation):
		return fmt.Errorf("a post in %s cannot be changed; say what was wrong in a new one", inbox.BridgeOf(say.Conversation))
	case words != "" && len(o.carrier.Split(say.Conversation, words)) > 1:
		return errors.New("a correction must fit in one post; shorten it, or delete this one and say it anew")
	case o.Waiting(by.Cause) >= MaxWaiting:
		return ErrTooManyWaiting
	}
	return o.k.Stream.Record(event.Event{
		Type: Revised, Actor: by.Actor(), Branch: inbox.Branch, Cause: by.Cause, To: say.To,
		Conversation: say.Conversation, Re: []int64{seq}, Text: words, Data: event.Pack(revisedData{Delete: words == ""}),
	})
}

// revise changes post n of a say. A correction takes the place of the first, and the rest of the text is deleted.
func (d *delivery) revise(ctx context.Context, e event.Event, n int) (result, error) {
	deletes := event.Unpack[revisedData](e.Data).Delete
	if !deletes && e.Text == "" {
		return result{}, nil // it was erased while it waited
	}
	receipts, err := d.k.Index.Find(ctx, index.Query{
		Types: []string{Sent}, Conversation: d.conversation, After: e.Re[0], Oldest: true, Limit: index.MaxLimit,
	})
	if err != nil {
		return result{}, err
	}
	var posts []string
	for _, receipt := range receipts {
		data := event.Unpack[sentData](receipt.Data)
		if slices.Contains(receipt.Re, e.Re[0]) && data.Post != "" && (deletes || !data.File) {
			posts = append(posts, data.Post)
		}
	}
	if n >= len(posts) {
		return result{}, retry.Final(fmt.Errorf("no post of say %d is known that could be changed", e.Re[0]))
	}
	out := d.outgoing(e, n)
	out.Replaces = posts[n]
	if n == 0 && !deletes {
		out.Text = d.outbox.carrier.Split(d.conversation, e.Text)[0]
	}
	_, err = d.attempt(ctx, out, textTimeout)
	return result{More: n+1 < len(posts)}, err
}

// showAnswer puts what was decided in place of the buttons under a question.
func (d *delivery) showAnswer(ctx context.Context, decided event.Event, q question) error {
	notice, err := d.k.Stream.Get(q.Notice)
	if err != nil {
		return err
	}
	asked, err := d.k.Stream.Get(q.Decision)
	if err != nil {
		return err
	}
	answer := answerInWords(decision.From(asked), decided)
	out := d.outgoing(decided, 0)
	out.Replaces = q.Post
	if texts := d.texts(notice); len(texts) > 0 {
		out.Text = texts[len(texts)-1]
	}
	if hint := strings.LastIndex(out.Text, "Press a button"); hint >= 0 {
		out.Text = out.Text[:hint]
	}
	out.Text = strings.TrimSpace(strings.TrimSpace(out.Text) + "\n\n**" + answer + "**")
	_, err = d.attempt(ctx, out, textTimeout)
	return err
}

func answerInWords(asked decision.Decision, decided event.Event) string {
	choice := event.Unpack[decision.Data](decided.Data).Choice
	answered := choice != nil && *choice >= 0 && *choice < len(asked.Labels())
	switch {
	case !answered && decided.Time.Before(asked.Expires):
		return "This no longer needs an answer."
	case !answered:
		return "No answer came in time."
	case len(asked.Options) > 0:
		return "Answered: " + text.Line(asked.Options[*choice], labelWidth)
	case *choice == decision.Approve:
		return "✅ Approved by " + event.Person(decided.Actor)
	}
	return "❌ Denied by " + event.Person(decided.Actor)
}

// PostCommand returns `mull post`.
func PostCommand(c *cli.Call, outbox *Outbox) *cobra.Command {
	revise := func(id, words string) error {
		seq, err := cli.ParseID(id)
		if err != nil {
			return err
		}
		return c.Did(outbox.Revise(c.Caller, seq, words), "It is on its way. You will be told if it fails.")
	}
	edit := c.Command("edit ID TEXT", "Correct something that the agent said", cobra.MinimumNArgs(1),
		func(_ context.Context, args []string) error {
			words, err := c.Text(args[1:], cli.MaxText)
			if err != nil {
				return err
			}
			if strings.TrimSpace(words) == "" {
				return cli.Usagef("give the new text; `mull post delete` takes a post away")
			}
			return revise(args[0], words)
		})
	remove := c.Command("delete ID", "Delete something that the agent said", cobra.ExactArgs(1),
		func(_ context.Context, args []string) error { return revise(args[0], "") })
	list := c.Command("list", "List the latest things that the agent said, with their ids", cobra.NoArgs,
		func(ctx context.Context, _ []string) error {
			const latest = 20
			says, err := c.Kernel.Index.Find(ctx, index.Query{Types: []string{event.Say}, Limit: latest})
			if err != nil {
				return err
			}
			return cli.List(c, says, "It has said nothing.", "ID\tTIME\tTO\tTEXT", func(e event.Event) []string {
				return []string{cli.Number(e.Seq), c.When(e.Time), e.To, text.Line(e.Text, 80)}
			})
		})
	return cli.Parent("post", "Correct or delete the agent's own posts",
		cli.ForAgent(list), cli.ForAgent(edit), cli.ForAgent(remove))
}
