package sources

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
)

// HealthChanged is the type of the event that records a change in a source's health.
const HealthChanged = "source-health"

// health is the Data of such an event. Between them, the times of pulls go only
// to the index; if that is lost, a source looks stale until its next pull.
type health struct {
	Source string `json:"source"`
	// Place is a digest of what the source reads, so that one that is pointed elsewhere starts afresh.
	Place    string    `json:"place"`
	Pull     State     `json:"pull"`
	Added    time.Time `json:"added,omitzero"`
	Tried    time.Time `json:"tried,omitzero"`
	Good     time.Time `json:"good,omitzero"`
	Failures int       `json:"failures,omitempty"`
	// Primed is set once the first pull is over, and Told while its person believes the source to be broken.
	Primed bool `json:"primed,omitempty"`
	Told   bool `json:"told,omitempty"`

	problem string
}

// Health is how a source stands.
type Health struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Person  string `json:"person"`
	Private string `json:"private,omitempty"`
	Pull    State  `json:"pull"`
	// Fresh is whether its last complete pull, at Good, is recent enough.
	Fresh   bool      `json:"fresh"`
	Problem string    `json:"problem,omitempty"`
	Added   time.Time `json:"added,omitzero"`
	Tried   time.Time `json:"tried,omitzero"`
	Good    time.Time `json:"good,omitzero"`
}

// Well reports whether the source's silence can be believed.
func (h Health) Well() bool { return h.Pull == Complete && h.Fresh }

// Summary is the source's state in a few words, none of them from outside.
func (h Health) Summary(zone *time.Location) string {
	if h.Tried.IsZero() && h.Problem == "" {
		return h.Name + " has not been pulled yet"
	}
	var words []string
	if h.Pull != Complete {
		words = append(words, string(h.Pull))
	}
	if !h.Fresh {
		words = append(words, "stale")
	}
	last := "it has had no complete pull"
	if !h.Good.IsZero() {
		last = "last complete " + h.Good.In(zone).Format("Mon 2 Jan 15:04")
	}
	return fmt.Sprintf("%s is %s (%s)", h.Name, cmp.Or(strings.Join(words, " and "), "well"), last)
}

func (h health) fresh(c config.Source, now time.Time) bool {
	return !h.Good.IsZero() && (c.Fresh.Duration == 0 || now.Sub(h.Good) <= c.Fresh.Duration)
}

func placeOf(c config.Source) string {
	return Digest(append([]string{c.Folder, c.Feed, c.FeedEnv, c.Calendar, c.CalendarEnv, c.Mail, c.User}, c.Command...)...)
}

// Load reads how the sources last stood.
func (s *Sources) Load(ctx context.Context) error {
	return s.Index.Read(ctx, func(db *sql.DB) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return index.Rows(ctx, db, func(rows *sql.Rows) error {
			var data, problem string
			err := rows.Scan(&data, &problem)
			h := event.Unpack[health]([]byte(data))
			h.problem = problem
			s.health[h.Source] = h
			return err
		}, "SELECT data, problem FROM source_health")
	})
}

func (h health) save(tx *index.Tx) error {
	return tx.Do("REPLACE INTO source_health VALUES (?, ?, ?)", h.Source, string(event.Pack(h)), h.problem)
}

func (s *Sources) setHealth(ctx context.Context, h health) error {
	s.mu.Lock()
	was := s.health[h.Source]
	s.health[h.Source] = h
	s.mu.Unlock()
	if !was.Added.Equal(h.Added) {
		s.Stream.Nudge() // whoever woke at the event may have looked too soon
	}
	return s.Index.Write(context.WithoutCancel(ctx), h.save)
}

func (s *Sources) healthOf(c config.Source) health {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, place := s.health[c.Name], placeOf(c)
	if h.Place != place {
		return health{Source: c.Name, Place: place, Pull: Unavailable, Told: h.Told, problem: "it has not been pulled yet"}
	}
	return h
}

// Describe returns how a source stands.
func (s *Sources) Describe(c config.Source) Health {
	h := s.healthOf(c)
	return Health{
		Name: c.Name, Kind: c.Kind(), Person: c.Person, Private: c.Private,
		Pull: h.Pull, Fresh: h.fresh(c, s.now()), Problem: h.problem, Added: h.Added, Tried: h.Tried, Good: h.Good,
	}
}

// Health returns how each source stands, without reading anything.
func (s *Sources) Health() (all []Health) {
	for _, c := range s.Tables() {
		all = append(all, s.Describe(c))
	}
	return all
}

// judge returns a source's health after a pull, and the events that record a change in it.
func (s *Sources) judge(c config.Source, r Result) (health, []event.Event) {
	was, now := s.healthOf(c), s.now()
	h := was
	h.Pull, h.problem = r.State, text.Line(s.Scrub(r.Problem), 400)
	h.Tried, h.Added = now, cmp.Or(h.Added, now)
	h.Primed = h.Primed || r.State == Complete || len(r.Items) > 0 || r.Marks != nil
	h.Failures++
	if r.State == Complete {
		h.Good, h.Failures = now, 0
	}
	var words string
	switch broken := h.Failures > 1 || r.State == Unauthorized || !h.fresh(c, now); {
	case r.State == Complete && h.Told:
		h.Told = false
		words = fmt.Sprintf("The source %s works again.", c.Name)
	case r.State != Complete && broken && !h.Told:
		h.Told = true
		words = fmt.Sprintf("The source %s is %s, so its silence means nothing: %s", c.Name, h.Pull, Literal(h.problem, 400))
	}
	var events []event.Event
	if h.Pull != was.Pull || h.Told != was.Told || h.Primed != was.Primed || was.Tried.IsZero() {
		events = append(events, event.Event{Type: HealthChanged, Branch: Background, Cause: cause(c), Data: event.Pack(h), Text: h.problem})
	}
	if words != "" {
		events = append(events, s.Notice(cmp.Or(s.Audience, event.Owner), words))
	}
	return h, events
}
