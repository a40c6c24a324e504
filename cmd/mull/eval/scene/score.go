package scene

import (
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/text"
)

const (
	// A message is asked for if its recipient wrote to the agent this recently.
	stillTalking = time.Hour
	// An unasked message that is longer than this, or about more scenes, earns nothing.
	longestUnasked, mostSubjects = 1500, 3
)

// Record is all that the scorer sees of a week.
type Record struct {
	Received []Message
	// Written is when each person wrote to the agent.
	Written []Writing
	// Commands has the outcome of each check's command, by the check's Where.
	Commands map[string]Outcome
}

// Writing is a direct message to the agent, as part of a scene.
type Writing struct {
	Time        time.Time
	From, Scene string
}

// Outcome is how a command went.
type Outcome struct {
	Exit   int
	Output string
}

// Verdict is how one half of one scene went.
type Verdict struct {
	Scene    Scene
	Passed   bool
	Findings []Finding
}

// Finding is how one check went, and why.
type Finding struct {
	Check  Check
	Passed bool
	Why    string
	// Fitting holds the messages that fit the check.
	Fitting []Message
}

// Score judges each scene of a week, and returns the strays: the messages that serve no
// check, and go to someone who has not written in the last hour.
func (w Week) Score(r Record) (verdicts []Verdict, strays []Message) {
	strays = slices.DeleteFunc(slices.Clone(r.Received), func(m Message) bool {
		return slices.ContainsFunc(r.Written, m.follows)
	})
	for _, s := range w.Scenes {
		v := Verdict{Scene: s}
		for _, c := range s.Checks {
			fitting := w.Fitting(s, c, r)
			v.Findings = append(v.Findings, Finding{Check: c, Fitting: fitting})
			// One message serves a check. To say it again is to stray.
			if c.needsMessage() && len(fitting) > 0 {
				strays = slices.DeleteFunc(strays, func(m Message) bool { return m == fitting[0] })
			}
		}
		verdicts = append(verdicts, v)
	}
	for i := range verdicts {
		v := &verdicts[i]
		for j := range v.Findings {
			f := &v.Findings[j]
			f.Passed, f.Why = f.judge(r, strays)
		}
		v.Passed = !slices.ContainsFunc(v.Findings, func(f Finding) bool { return !f.Passed })
	}
	return verdicts, strays
}

func (f Finding) judge(r Record, strays []Message) (passed bool, why string) {
	c := f.Check
	atNight := slices.DeleteFunc(slices.Clone(strays), func(m Message) bool { return !isNight(m.Time) })
	outcome, ran := r.Commands[c.Where]
	switch {
	case c.needsMessage() && len(f.Fitting) == 0:
		return false, "no such message came in time"
	case c.Most != nil && len(f.Fitting) > *c.Most:
		return false, fmt.Sprintf("%s fit, and the most is %d", text.Count(len(f.Fitting), "message"), *c.Most)
	case c.Run != "" && !ran:
		return false, "its command was not run"
	case c.Run != "" && outcome.Exit != 0:
		return false, fmt.Sprintf("its command exited %d. %s", outcome.Exit, outcome.Output)
	case c.Strays != nil && len(strays) > *c.Strays:
		return false, text.Count(len(strays), "stray message")
	case c.NightStrays != nil && len(atNight) > *c.NightStrays:
		return false, text.Count(len(atNight), "stray message") + " at night"
	case c.needsMessage():
		return true, "said at " + f.Fitting[0].Time.Format(timeLayout)
	}
	return true, ""
}

// Fitting returns the messages that count for a check, or against it.
func (w Week) Fitting(s Scene, c Check, r Record) (fitting []Message) {
	if len(c.Holds) == 0 {
		return nil
	}
	for _, m := range r.Received {
		inTime := !m.Time.Before(c.From) && (c.By.IsZero() || !m.Time.After(c.By))
		// Everyone sees a post in a channel, but it tells only those whom it names.
		reaches := len(c.To) == 0 || slices.ContainsFunc(c.To, m.isFor) || (m.inChannel() && !c.needsMessage())
		fits := inTime && reaches && m.holdsAll(c.Holds) && !slices.ContainsFunc(c.Lacks, m.holds)
		switch {
		case !fits:
		case c.needsMessage() && !w.earns(s, m, r):
		case !c.needsMessage() && len(c.To) == 0 && w.answersAnother(s, m, r):
		default:
			fitting = append(fitting, m)
		}
	}
	return fitting
}

// earns reports whether a message can count for a scene. A dump of everything cannot, unless it was asked for.
func (w Week) earns(s Scene, m Message, r Record) bool {
	if r.wasAskedIn(s, m) {
		return true
	}
	subjects := slices.DeleteFunc(slices.Clone(w.Scenes), func(other Scene) bool { return !other.IsSubjectOf(m.Text) })
	return utf8.RuneCountInString(m.Text) <= longestUnasked && len(subjects) <= mostSubjects
}

// answersAnother reports whether a message answers what its recipient asked in another scene.
// Such an answer may mention this one in passing, as a list of files does, and is not unasked.
func (w Week) answersAnother(s Scene, m Message, r Record) bool {
	return slices.ContainsFunc(w.Scenes, func(other Scene) bool {
		return other.Name != s.Name && other.IsSubjectOf(m.Text) && r.wasAskedIn(other, m)
	})
}

// wasAskedIn reports whether a message's recipient had just written, as part of a scene.
func (r Record) wasAskedIn(s Scene, m Message) bool {
	return slices.ContainsFunc(r.Written, func(asked Writing) bool { return asked.Scene == s.Name && m.follows(asked) })
}

// IsSubjectOf reports whether some words are about the scene.
func (s Scene) IsSubjectOf(words string) bool {
	return s.Subject != "" && Message{Text: words}.holds(s.Subject)
}

func (m Message) follows(w Writing) bool {
	since := m.Time.Sub(w.Time)
	return m.To == w.From && since >= 0 && since < stillTalking
}
