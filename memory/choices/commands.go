package choices

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

type commands struct {
	*cli.Call
	choices *Choices
}

// Commands returns ask and choices.
func Commands(call *cli.Call, choices *Choices) []*cobra.Command {
	c := commands{call, choices}
	return []*cobra.Command{c.askCommand(), c.choicesCommand()}
}

func (c commands) askCommand() *cobra.Command {
	var q Question
	var several bool
	const use, short = "ask [QUESTION]", "Put a question with options to a person, and learn what they choose"
	cmd := c.Command(use, short, cobra.ArbitraryArgs, func(ctx context.Context, args []string) (err error) {
		q.Text = strings.Join(args, " ")
		questions := []Question{q}
		if several {
			if questions, err = readQuestions(c.Stdin, q); err != nil {
				return err
			}
		}
		for _, q := range questions {
			if _, err := q.Tidy(); err != nil {
				return cli.Usage(err)
			}
		}
		puts, err := c.choices.PutQuestions(ctx, c.Caller, questions...)
		for _, p := range puts { // those that were put before an error are printed too
			err = errors.Join(err, c.printPut(p))
		}
		return err
	})
	cmd.Long = short + ".\n\nIt does not wait: the answer comes as an observation. A choice that the person has\n" +
		"settled on is made for them and printed at once. A choice is never an approval."
	cmd.Example = `  mull ask --topic report.format --to sam --option PDF --option Markdown ` +
		`--why "it prints well" "Which format?"`
	flags := cmd.Flags()
	flags.StringVar(&q.Topic, "topic", "", "a short name for this sort of question, the same each time")
	flags.StringVar(&q.To, "to", "", "the `PERSON` to ask (default whoever the work is for, or the owner)")
	flags.StringArrayVar(&q.Options, "option", nil, "an option; give 2 to 10, with the one that you recommend first")
	flags.StringVar(&q.Why, "why", "", "the reasons for your recommendation, which newcomers are shown")
	flags.StringVar(&q.Project, "project", "", "the project that the answer holds for")
	flags.BoolVar(&q.Always, "always", false, "ask even if the choice has settled")
	flags.BoolVar(&several, "several", false, "read questions from stdin as JSON Lines "+
		"(topic, text, options, why, to, project), and put the most uncertain first")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) printPut(p Put) error {
	if p.Automatic {
		return c.One(p, "%s: chose %q for %s (%s). They are told, and can overrule it.",
			p.Topic, p.Options[0], p.To, p.Grounds)
	}
	return c.One(p, "%s: question %d waits for %s. The answer will come as an observation.", p.Topic, p.ID, p.To)
}

// readQuestions reads JSON Lines. A field that a line leaves out is taken from base.
func readQuestions(in io.Reader, base Question) (questions []Question, err error) {
	const most = 1 << 20
	data, err := io.ReadAll(io.LimitReader(in, most))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(text.Decode(data)))
	decoder.DisallowUnknownFields()
	for {
		q := base
		q.Options = append([]string{}, base.Options...)
		err := decoder.Decode(&q)
		if errors.Is(err, io.EOF) {
			return questions, nil
		}
		if err != nil {
			const example = `{"topic":"lunch","options":["soup","salad"]}`
			return nil, cli.Usagef("question %d: %w; write one a line, such as %s", len(questions)+1, err, example)
		}
		questions = append(questions, q)
	}
}

func (c commands) choicesCommand() *cobra.Command {
	var person string
	// forPerson runs a body for the person that --person names, or else for fallback.
	forPerson := func(fallback string, run func(ctx context.Context, handle string, args []string) error) cli.Body {
		return func(ctx context.Context, args []string) error {
			if person == "" {
				return run(ctx, fallback, args)
			}
			handle, err := inbox.Handle(person)
			if err != nil {
				return cli.Usage(err)
			}
			if _, err := c.Kernel.Inbox.Address(handle); err != nil {
				return cli.Usage(err)
			}
			return run(ctx, handle, args)
		}
	}
	ruleCommand := func(verdict Verdict, short string) *cobra.Command {
		rule := func(ctx context.Context, handle string, args []string) error {
			done, err := c.choices.Rule(ctx, event.Owner, handle, verdict, strings.Join(args, ""))
			return c.Did(err, done)
		}
		return c.Command(string(verdict)+" [TOPIC]", short, cobra.MaximumNArgs(1), forPerson(event.Owner, rule))
	}
	cmd := c.Command("choices", "Show, reset or switch off what is learned of people's choices",
		cobra.NoArgs, forPerson("", c.listChoices))
	cmd.PersistentFlags().StringVar(&person, "person", "",
		"whose choices (default everyone's to show, and the owner's to change)")
	waiting := c.Command("waiting", "List the questions that wait, the most uncertain first",
		cobra.NoArgs, forPerson("", c.listQuestions))
	cmd.AddCommand(
		c.WithJSON(waiting),
		ruleCommand(Reset, "Drop the votes on a topic, or on all"),
		ruleCommand(Off, "Stop learning and choosing for a day"),
		ruleCommand(Never, "Stop learning and choosing for good"),
		ruleCommand(On, "Learn and choose again"),
	)
	return c.WithJSON(cmd)
}

func (c commands) listChoices(ctx context.Context, person string, _ []string) error {
	learned, err := c.choices.List(ctx, person)
	if err != nil {
		return err
	}
	const header = "PERSON\tTOPIC\tPROJECT\tSTAGE\tCHOICE\tGROUNDS"
	return cli.List(c.Call, learned, "No choices have been learned yet.", header, func(one Choice) []string {
		return []string{
			one.Person, cmp.Or(one.Topic, "(all)"), cmp.Or(one.Project, "-"),
			string(one.Stage), cmp.Or(one.Option, "-"), one.Grounds,
		}
	})
}

func (c commands) listQuestions(_ context.Context, person string, _ []string) error {
	waiting, err := c.choices.Waiting(person)
	if err != nil {
		return err
	}
	const header = "ID\tTO\tQUESTION\tOPTIONS"
	return cli.List(c.Call, waiting, "No questions are waiting.", header, func(w Waiting) []string {
		return []string{cli.Number(w.ID), w.To, w.Text, Numbered(w.Options)}
	})
}

func (c *Choices) chatChoices(ctx context.Context, m inbox.Incoming, args string) (string, error) {
	if words := strings.Fields(strings.ToLower(args)); len(words) > 0 {
		return c.Rule(ctx, m.From, m.From, Verdict(words[0]), strings.Join(words[1:], " "))
	}
	list, err := c.List(ctx, m.From)
	var lines []string
	for _, one := range list {
		line := cmp.Or(one.Topic, "every topic")
		if one.Project != "" {
			line += ", project " + one.Project
		}
		if one.Option != "" {
			line += ": " + one.Option
		}
		lines = append(lines, fmt.Sprintf("%s (%s)", line, one.Basis("you")))
	}
	return inbox.Bullets(lines, "I haven't learned any of your preferences yet."), err
}

func (c *Choices) chatQuestions(_ context.Context, m inbox.Incoming, _ string) (string, error) {
	const width = 200
	list, err := c.Waiting(m.From)
	var lines []string
	for _, w := range list {
		question := text.Line(w.Text, width)
		lines = append(lines, fmt.Sprintf("`/answer %d NUMBER`: %s %s", w.ID, question, Numbered(w.Options)))
	}
	return inbox.Bullets(lines, "I have no questions for you."), err
}
