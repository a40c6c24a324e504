package choices

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/mull-agent/mull/internal/event"
)

// Verdict is what a person can do about what is learned of them.
type Verdict string

// The verdicts. Off lasts a day, and Never until On.
const (
	Reset Verdict = "reset"
	Off   Verdict = "off"
	Never Verdict = "never"
	On    Verdict = "on"
)

// ruling is the Data of a Ruled event, whose Text is the topic. All is kept
// apart from that, so that erasing a topic cannot widen the ruling.
type ruling struct {
	Verdict Verdict `json:"verdict"`
	All     bool    `json:"all,omitempty"`
}

// Rule applies a verdict to one of a person's topics, or with "" to all, and says what now holds.
func (c *Choices) Rule(ctx context.Context, by, person string, verdict Verdict, topic string) (string, error) {
	topic = name(topic)
	what := fmt.Sprintf("%q", topic)
	if topic == "" {
		what = "every topic"
	}
	done, known := map[Verdict]string{
		Reset: "What was learned on %s is cleared.",
		Off:   "Learning is off for a day on %s: each question is asked, and no answer counts.",
		Never: "Learning is off on %s until it is switched on: each question is asked, and no answer counts.",
		On:    "Learning is on for %s.",
	}[verdict]
	if !known {
		return "", fmt.Errorf("write reset, off, never or on, not %q", verdict)
	}
	if err := c.mayRule(ctx, person, verdict, topic); err != nil {
		return "", err
	}
	e := event.Event{
		Type: Ruled, Actor: by, Branch: branch, To: person, Text: topic,
		Data: event.Pack(ruling{Verdict: verdict, All: topic == ""}),
	}
	return fmt.Sprintf(done, what), c.k.Stream.Record(e)
}

// mayRule refuses a ruling on one topic that would change nothing.
func (c *Choices) mayRule(ctx context.Context, person string, verdict Verdict, topic string) error {
	if topic == "" {
		return nil
	}
	if len(topic) > maxName {
		return fmt.Errorf("a topic has at most %d bytes", maxName)
	}
	return c.k.Index.Read(ctx, func(db *sql.DB) error {
		var until, votes int64
		if err := db.QueryRowContext(ctx, offUntil, person, "").Scan(&until); err != nil {
			return err
		}
		const countVotes = "SELECT count(*) FROM votes WHERE person = ? AND topic = ?"
		if err := db.QueryRowContext(ctx, countVotes, person, topic).Scan(&votes); err != nil {
			return err
		}
		switch {
		case verdict == Reset && votes == 0:
			return fmt.Errorf("nothing has been learned of %s on %q; the list of choices names the topics",
				person, topic)
		case verdict == On && until > c.now().UnixMilli():
			return errors.New("learning is off on every topic; leave the topic out to switch it on")
		}
		return nil
	})
}
