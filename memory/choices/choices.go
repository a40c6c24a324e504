// Package choices puts questions to people, and learns what each of them picks.
//
// Only a person's own answer is a vote. A choice that has settled is made for
// them, who are told and can overrule it. No choice is ever an approval: the
// package settles no decision, and puts only decisions of its own kinds.
package choices

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
)

// The types of event that this package writes, on a branch of their own.
const (
	// Asked has a Question as its Detail.
	Asked = "question"
	// Voted is a person's answer.
	Voted = "vote"
	// Ruled resets or switches what is learned of a person.
	Ruled = "learning"

	branch = "choices"
)

// The most votes that are weighed for one choice, and the most choices that are listed.
const maxVotes, maxListed = 60, 200

// Jobs says whom work beside the mind is for.
type Jobs interface {
	// Requester returns the person that a branch works for, and whether it is a job that is still running.
	Requester(branch string) (person string, running bool)
}

// Choices asks and learns. It is safe for concurrent use.
type Choices struct {
	k    *kernel.Kernel
	jobs Jobs
}

// New adds the votes to the index.
func New(k *kernel.Kernel, jobs Jobs) *Choices {
	c := &Choices{k: k, jobs: jobs}
	k.Index.Add(index.Table{Schema: schema, Add: indexEvent})
	k.Decisions.Handle(kindQuestion, c.answered)
	k.Decisions.Handle(kindAutomatic, c.answered)
	return c
}

// Part adds /choices and /questions, and lets a number alone answer a question.
func (c *Choices) Part() kernel.Part {
	return kernel.Part{
		Name:   "choices",
		Intake: c.readBareAnswer,
		Chat: []inbox.Command{
			{
				Name: "choices", Run: c.chatChoices,
				Help: "see what I have learned of your preferences; to clear that, send `/choices reset`",
			},
			{
				Name: "questions", Run: c.chatQuestions,
				Help: "see the questions of mine that you have yet to answer",
			},
		},
	}
}

// ballot is the Detail of a vote.
type ballot struct {
	Topic   string   `json:"topic"`
	Project string   `json:"project,omitempty"`
	Option  string   `json:"option"`
	Options []string `json:"options"`
}

const schema = `
CREATE TABLE votes (seq INTEGER PRIMARY KEY, person TEXT, topic TEXT, project TEXT, time INTEGER, conversation TEXT,` +
	` ballot BLOB);
CREATE INDEX votes_by_choice ON votes (person, topic, project);
CREATE TABLE not_learning (person TEXT, topic TEXT, until INTEGER, PRIMARY KEY (person, topic))`

// offUntil gives the time until which learning is off for a person and a topic, or 0.
const offUntil = "SELECT coalesce(max(until), 0) FROM not_learning WHERE person = ? AND topic IN ('', ?)"

func indexEvent(tx *index.Tx, e event.Event) error {
	switch e.Type {
	case Voted:
		b := event.Unpack[ballot](e.Detail)
		var until int64
		if err := tx.Get(&until, offUntil, e.From, b.Topic); err != nil {
			return err
		}
		if b.Topic == "" || until > e.Time.UnixMilli() {
			return nil // the vote was erased, or learning was off
		}
		return tx.Do("INSERT INTO votes VALUES (?, ?, ?, ?, ?, ?, ?)",
			e.Seq, e.From, b.Topic, b.Project, e.Time.UnixMilli(), e.Conversation, []byte(e.Detail))
	case Ruled:
		r := event.Unpack[ruling](e.Data)
		until := e.Time.Add(day).UnixMilli()
		switch {
		case e.Text == "" && !r.All:
			return nil // its topic was erased
		case r.Verdict == Reset:
			return tx.Do("DELETE FROM votes WHERE person = ? AND (? OR topic = ?)", e.To, r.All, e.Text)
		case r.Verdict == On:
			return tx.Do("DELETE FROM not_learning WHERE person = ? AND (? OR topic = ?)", e.To, r.All, e.Text)
		case r.Verdict == Never:
			until = math.MaxInt64
		}
		return tx.Do("INSERT OR REPLACE INTO not_learning VALUES (?, ?, ?)", e.To, e.Text, until)
	}
	return nil
}

// name is a topic or a project in the form that votes are kept under.
func name(s string) string { return strings.ToLower(oneLine(s)) }

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// record is what the index holds on one person's choice.
type record struct {
	habit    habit
	offUntil int64
	answers  int // on any topic, up to experienced
}

func (r record) off(now time.Time) bool { return r.offUntil > now.UnixMilli() }

func (c *Choices) now() time.Time { return c.k.Clock.Now() }

func (c *Choices) read(ctx context.Context, person, topic, project string) (r record, err error) {
	const countAnswers = "SELECT count(*) FROM (SELECT 1 FROM votes WHERE person = ? LIMIT ?)"
	err = c.k.Index.Read(ctx, func(db *sql.DB) error {
		votes, err := readVotes(ctx, db, person, topic, project)
		if err != nil {
			return err
		}
		r.habit = learn(votes, c.now())
		if err := db.QueryRowContext(ctx, offUntil, person, topic).Scan(&r.offUntil); err != nil {
			return err
		}
		return db.QueryRowContext(ctx, countAnswers, person, experienced).Scan(&r.answers)
	})
	return r, err
}

// readVotes returns the newest votes on one choice, oldest first.
func readVotes(ctx context.Context, db *sql.DB, person, topic, project string) (votes []vote, err error) {
	const query = `SELECT time, conversation, ballot FROM votes
		WHERE person = ? AND topic = ? AND project = ? ORDER BY seq DESC LIMIT ?`
	err = index.Rows(ctx, db, func(rows *sql.Rows) error {
		var v vote
		var millis int64
		var raw []byte
		err := rows.Scan(&millis, &v.conversation, &raw)
		v.time = time.UnixMilli(millis)
		v.ballot = event.Unpack[ballot](raw)
		votes = append(votes, v)
		return err
	}, query, person, topic, project, maxVotes)
	slices.Reverse(votes)
	return votes, err
}

// Settled returns the option that a person has settled on outside any project, or "".
func (c *Choices) Settled(ctx context.Context, person, topic string) (string, error) {
	r, err := c.read(ctx, person, name(topic), "")
	if err != nil || r.off(c.now()) {
		return "", err
	}
	return r.habit.settled, nil
}

// Choice is what has been learned of one person on one topic and project. One
// with no Topic only says that learning is off for all of theirs.
type Choice struct {
	Person  string `json:"person"`
	Topic   string `json:"topic"`
	Project string `json:"project,omitempty"`
	Stage   Stage  `json:"stage"`
	// Option is the one that ranks first, and Grounds says why. If it is Settled, it is chosen without asking.
	Option  string `json:"option,omitempty"`
	Grounds string `json:"grounds"`
	Settled bool   `json:"settled"`
	// Learning is On, Off or Never.
	Learning Verdict `json:"learning"`

	tally tally
}

// Basis says in plain words why the option ranks first, such as "you chose it 3 of the last 4 times".
// who is "you" if the reader is the one who answered, and otherwise their name.
func (one Choice) Basis(who string) string {
	if one.Learning != On {
		return one.Grounds
	}
	words := one.tally.inWords(who, one.Project)
	if one.Settled {
		words += ", so it is now chosen without asking"
	}
	return words
}

// List returns the choices of a person, or with "" of everyone, the latest first.
func (c *Choices) List(ctx context.Context, person string) (list []Choice, err error) {
	const query = `SELECT person, topic, project FROM (
		SELECT person, topic, project, seq FROM votes UNION ALL
		SELECT person, topic, '', 1 << 62 FROM not_learning AS n WHERE until > ?1
			AND NOT EXISTS (SELECT 1 FROM votes WHERE person = n.person AND topic = n.topic))
		WHERE ?2 IN ('', person) GROUP BY 1, 2, 3 ORDER BY max(seq) DESC LIMIT ?3`
	now := c.now()
	err = c.k.Index.Read(ctx, func(db *sql.DB) error {
		list = nil
		return index.Rows(ctx, db, func(rows *sql.Rows) error {
			var one Choice
			err := rows.Scan(&one.Person, &one.Topic, &one.Project)
			list = append(list, one)
			return err
		}, query, now.UnixMilli(), person, maxListed)
	})
	if err != nil {
		return nil, err
	}
	for i, one := range list {
		r, err := c.read(ctx, one.Person, one.Topic, one.Project)
		if err != nil {
			return nil, err
		}
		list[i].fill(r, now)
	}
	return list, nil
}

func (one *Choice) fill(r record, now time.Time) {
	var chosen []string
	for _, v := range r.habit.votes {
		chosen = append(chosen, v.Option)
	}
	if len(chosen) > 0 {
		one.Option = cmp.Or(r.habit.settled, r.habit.rank(chosen, now, "")[0])
	}
	one.Stage = r.habit.stage()
	one.Grounds = r.habit.grounds(one.Option, one.Project)
	one.tally = r.habit.tally(one.Option)
	one.Learning = On
	switch {
	case r.offUntil == math.MaxInt64:
		one.Learning = Never
		one.Grounds = "learning is off for good"
	case r.off(now):
		one.Learning = Off
		one.Grounds = "learning is off for now"
	case r.habit.settled != "":
		one.Settled = true
		one.Grounds += "; chosen without asking"
	}
}
