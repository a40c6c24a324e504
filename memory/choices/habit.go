package choices

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/text"
)

const (
	day = 24 * time.Hour
	// A vote of a choice that has not settled counts for this long.
	voteLifetime = 28 * day
	// A vote weighs more while it is recent, and more again while its conversation is current.
	recentFor  = 3 * day
	currentFor = 6 * time.Hour
	// A choice settles with this many votes, and this share of their weight.
	matureVotes, nearCertain = 5, 0.9
	// A tally counts this many of the newest votes.
	tallied = 9
)

// Stage is how much is known of a choice.
type Stage string

// The stages of a choice.
const (
	Cold   Stage = "cold"
	Warm   Stage = "warm"
	Mature Stage = "mature"
)

// vote is one answer that a person gave.
type vote struct {
	ballot
	time         time.Time
	conversation string
}

// weight decays by a power law. The last few days count double, and the current conversation double again.
func (v vote) weight(now time.Time, conversation string) float64 {
	age := max(now.Sub(v.time), 0)
	w := math.Pow(1+age.Hours()/24, -0.5)
	if age < recentFor {
		w *= 2
	}
	if age < currentFor && v.conversation == conversation {
		w *= 2
	}
	return w
}

func same(a, b string) bool { return strings.EqualFold(a, b) }

func among(options []string, option string) bool {
	return slices.ContainsFunc(options, func(other string) bool { return same(other, option) })
}

// habit is the votes that still count, oldest first, and the option that they have settled on, if any.
type habit struct {
	votes   []vote
	settled string
}

// learn replays votes, since whether a choice has settled depends on how it stood when each was cast.
func learn(votes []vote, now time.Time) habit {
	var h habit
	for _, v := range votes {
		if !same(v.Option, h.settled) {
			h.settled = ""
		}
		h.expire(v.time)
		h.votes = append(h.votes, v)
		if len(h.votes) >= matureVotes && h.share(v.Option, v.time, v.conversation) >= nearCertain {
			h.settled = v.Option
		}
	}
	h.expire(now)
	return h
}

func (h *habit) expire(now time.Time) {
	if h.settled == "" {
		h.votes = slices.DeleteFunc(h.votes, func(v vote) bool { return now.Sub(v.time) >= voteLifetime })
	}
}

// within keeps the votes for these options.
func (h habit) within(options []string) habit {
	h.votes = slices.DeleteFunc(slices.Clone(h.votes), func(v vote) bool { return !among(options, v.Option) })
	if !among(options, h.settled) {
		h.settled = ""
	}
	return h
}

func (h habit) share(option string, now time.Time, conversation string) float64 {
	var part, whole float64
	for _, v := range h.votes {
		w := v.weight(now, conversation)
		whole += w
		if same(v.Option, option) {
			part += w
		}
	}
	if whole == 0 {
		return 0
	}
	return part / whole
}

// rank orders options by weight. Ties keep their order.
func (h habit) rank(options []string, now time.Time, conversation string) []string {
	return slices.SortedStableFunc(slices.Values(options), func(a, b string) int {
		return cmp.Compare(h.share(b, now, conversation), h.share(a, now, conversation))
	})
}

// doubt is the chance that the first of the ranked options is the wrong one. With no votes each is as likely.
func (h habit) doubt(ranked []string, now time.Time, conversation string) float64 {
	n := float64(len(h.votes))
	return 1 - (n*h.share(ranked[0], now, conversation)+1)/(n+float64(len(ranked)))
}

// offered reports whether the person has had this option before them.
func (h habit) offered(option string) bool {
	return slices.ContainsFunc(h.votes, func(v vote) bool { return among(v.Options, option) })
}

func (h habit) stage() Stage {
	switch {
	case len(h.votes) == 0:
		return Cold
	case len(h.votes) < matureVotes && h.settled == "":
		return Warm
	}
	return Mature
}

// tally is how often an option was chosen, out of the newest answers.
type tally struct{ chosen, of int }

func (h habit) tally(option string) tally {
	last := h.votes[max(len(h.votes)-tallied, 0):]
	t := tally{of: len(last)}
	for _, v := range last {
		if same(v.Option, option) {
			t.chosen++
		}
	}
	return t
}

func (t tally) isMajority() bool { return 2*t.chosen > t.of }

// inWords is the tally for a person to read. who is "you", or the name of the one who answered.
func (t tally) inWords(who, project string) string {
	words := fmt.Sprintf("%s chose it %d of the last %d times", who, t.chosen, t.of)
	switch t.of {
	case 0:
		return "there are no earlier answers to go by"
	case 1:
		words = who + " chose it last time"
	}
	if project != "" {
		words += " on this project"
	}
	if !t.isMajority() {
		words += ", and newer answers count for more"
	}
	return words
}

// grounds says why an option comes first, and how much is still to be learned, as commands print it.
func (h habit) grounds(option, project string) string {
	words := "a default"
	if len(h.votes) > 0 {
		t := h.tally(option)
		words = fmt.Sprintf("%d of your last %d", t.chosen, t.of)
		if !t.isMajority() {
			words += ", newer answers weighing more"
		}
		if project != "" {
			words += ", on this project"
		}
	}
	if h.stage() == Mature {
		return words
	}
	needed := matureVotes - len(h.votes)
	verb := "are"
	if needed == 1 {
		verb = "is"
	}
	return fmt.Sprintf("%s; %s %s needed to learn yours", words, text.Count(needed, "more answer"), verb)
}
