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

// problemWidth bounds the description of a failed pull.
const problemWidth = 400

// health is the Data of a HealthChanged event. Between such events, the times of pulls go only
// to the index. If that is lost, a source looks stale until its next pull.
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

// Well reports whether the source works, so that no news from it means that there is none.
func (h Health) Well() bool { return h.Pull == Complete && h.Fresh }

// Summary is the source's state for the prompt, in a few words of which none is from outside.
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

// InWords is Summary for a person to read.
func (h Health) InWords(now time.Time, zone *time.Location) string {
	if h.Tried.IsZero() && h.Problem == "" {
		return h.Name + " has not been read yet"
	}
	how := h.Pull.inWords()
	if h.Pull == Complete && !h.Fresh {
		how = "is out of date"
	}
	if h.Good.IsZero() {
		return fmt.Sprintf("%s %s (never read in full)", h.Name, how)
	}
	return fmt.Sprintf("%s %s (last read in full: %s)", h.Name, how, text.When(h.Good, now, zone))
}

// inWords says how a pull went, after the source's name.
func (s State) inWords() string {
	switch s {
	case Complete:
		return "is working"
	case Partial:
		return "could be read only in part"
	case Malformed:
		return "sent something unreadable"
	case Unauthorized:
		return "does not accept the login"
	}
	return "is unavailable"
}

func (h health) fresh(c config.Source, now time.Time) bool {
	return !h.Good.IsZero() && (c.Fresh.Duration == 0 || now.Sub(h.Good) <= c.Fresh.Duration)
}

func placeOf(c config.Source) string {
	place := []string{c.Folder, c.Feed, c.FeedEnv, c.Calendar, c.CalendarEnv, c.Mail, c.User}
	return Digest(append(place, c.Command...)...)
}

// loadHealth reads how the sources last stood.
func (s *Sources) loadHealth(ctx context.Context) error {
	return s.k.Index.Read(ctx, func(db *sql.DB) error {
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
		s.k.Stream.Nudge() // a worker that the event woke may have read the health before it was set
	}
	return s.k.Index.Write(context.WithoutCancel(ctx), h.save)
}

func (s *Sources) healthOf(c config.Source) health {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.health[c.Name]
	place := placeOf(c)
	if h.Place != place {
		return health{
			Source: c.Name, Place: place, Pull: Unavailable, Told: h.Told, problem: "it has not been pulled yet",
		}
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

// healthAfter returns a source's health after a pull, and the events that record a change in it.
func (s *Sources) healthAfter(c config.Source, r Result) (health, []event.Event) {
	was := s.healthOf(c)
	now := s.now()
	h := was
	h.Pull = r.State
	h.problem = text.Line(s.k.Scrub(r.Problem), problemWidth)
	h.Tried = now
	h.Added = cmp.Or(h.Added, now)
	h.Primed = h.Primed || r.State == Complete || len(r.Items) > 0 || r.Marks != nil
	h.Failures++
	if r.State == Complete {
		h.Good = now
		h.Failures = 0
	}
	var words string
	broken := h.Failures > 1 || r.State == Unauthorized || !h.fresh(c, now)
	switch {
	case r.State == Complete && h.Told:
		h.Told = false
		words = fmt.Sprintf("I can read %s again.", c.Name)
	case r.State != Complete && broken && !h.Told:
		h.Told = true
		words = fmt.Sprintf("%s %s, so I may be missing things from it: %s",
			c.Name, h.Pull.inWords(), Literal(h.problem, problemWidth))
	}
	var events []event.Event
	if h.Pull != was.Pull || h.Told != was.Told || h.Primed != was.Primed || was.Tried.IsZero() {
		events = append(events, event.Event{
			Type: HealthChanged, Branch: Background, Cause: cause(c), Data: event.Pack(h), Text: h.problem,
		})
	}
	if words != "" {
		events = append(events, s.k.Inbox.Notice(cmp.Or(s.opts.Audience, event.Owner), words))
	}
	return h, events
}

func (s *Sources) warnings() (warnings []string) {
	for _, h := range s.Health() {
		warning := WarningPrefix + h.InWords(s.now(), s.k.Zone())
		if h.Problem != "" {
			warnings = append(warnings, warning+": "+h.Problem)
		} else if !h.Well() {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// WarningPrefix starts each warning about a source, so that a page can link it to the list of sources.
const WarningPrefix = "the source "
