package sources

import (
	"fmt"

	"github.com/mull-agent/mull/internal/config"
)

// The lanes. Background is also the branch that holds its observations.
const (
	Action     = "action"
	Background = "background"
)

// How an item stands to its source's person.
const (
	SentTo  = "to"
	SentBy  = "by"
	Visible = "visible"
)

// The reasons for a lane, besides those three.
const (
	byDone      = "done"
	byDismissal = "dismissed"
	byRule      = "rule"
	bySource    = "source"
	byBacklog   = "backlog"
	byFlood     = "flood"
	bySummary   = "summary"
)

// Sorting is where an item went, and why.
type Sorting struct {
	Person   string `json:"person"`
	Relation string `json:"relation"`
	Lane     string `json:"lane"`
	Reason   string `json:"reason"`
	// Rule counts from 1.
	Rule int `json:"rule,omitempty"`
	// Task is the task that the rule names, or 0.
	Task int64 `json:"task,omitempty"`
}

// sortItem gives an item its lane. What is handled stays out of the action lane whatever the rules say.
func sortItem(c config.Source, item Item) Sorting {
	s := Sorting{Person: c.Person, Relation: Visible, Lane: Background}
	if item.FromMe {
		s.Relation = SentBy
	} else if item.ToMe {
		s.Relation = SentTo
	}
	s.Reason = s.Relation
	if item.Done {
		s.Reason = byDone
		return s
	}
	for i, rule := range c.Rules {
		if rule.Fits(item.From, item.Title+"\n"+item.Text) {
			s.Lane, s.Reason, s.Rule = rule.Lane, byRule, i+1
			s.Task = rule.Task
			return s
		}
	}
	switch {
	case s.Relation == SentBy:
	case c.Lane == Action || c.Lane == Background:
		s.Lane, s.Reason = c.Lane, bySource
	case s.Relation == SentTo:
		s.Lane = Action
	}
	return s
}

// Because puts the reason into words.
func (s Sorting) Because() string {
	switch s.Reason {
	case SentTo:
		return fmt.Sprintf("it was sent to %s, and is not yet handled", s.Person)
	case SentBy:
		return fmt.Sprintf("%s sent it", s.Person)
	case byDone:
		return "its source says that it is already handled"
	case byDismissal:
		return fmt.Sprintf("%s marked it done", s.Person)
	case byRule:
		return fmt.Sprintf("it fits rule %d of its source", s.Rule)
	case bySource:
		return "the owner chose that for everything from its source"
	case byBacklog:
		return "it was in the backlog when its source was first read, and all of that became one summary"
	case byFlood:
		return fmt.Sprintf("more than %d items that needed attention came at once, so the rest became one summary",
			maxWakesPerPull)
	case bySummary:
		return "it sums up more items than are passed on one by one"
	}
	return fmt.Sprintf("it was merely visible to %s", s.Person)
}
