package choices_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mull-agent/mull/memory/choices"
)

const (
	peopleOfASort, days, changeDay = 3, 90, 45
	// noticed is the share of wrong automatic choices that a person overrules.
	noticed = 0.8
)

// temper is a sort of person, and what became of their questions.
type temper struct {
	name string
	// faithful is how often they want their favourite option.
	faithful float64
	changes  bool
	// The bounds that the test holds them to, as shares of all questions.
	leastSaved, mostWrong float64

	saved, wrong int
	// relearned is the days from the change to the first automatic choice of the new favourite.
	relearned map[string]int
}

func (s *temper) live(t *testing.T, w world, random *rand.Rand, person string, today int) {
	options, favourite := []string{"PDF", "text", "slides"}, 1
	if s.changes && today >= changeDay {
		favourite = 2
	}
	wants := options[favourite]
	if random.Float64() >= s.faithful {
		wants = options[(favourite+1+random.IntN(2))%3]
	}
	puts, err := w.App.Choices.Ask(t.Context(), choices.Asker{}, choices.Question{To: person, Topic: "format", Options: options})
	w.Must(err)
	p := puts[0]
	if !p.Automatic {
		w.answer(p, wants)
		return
	}
	if _, known := s.relearned[person]; !known && favourite == 2 && p.Options[0] == options[2] {
		s.relearned[person] = today - changeDay
	}
	if p.Options[0] == wants {
		s.saved++
	} else if s.wrong++; random.Float64() < noticed {
		w.answer(p, wants)
	}
}

// TestSimulation asks each person one question a day. Run it with -v for the figures.
func TestSimulation(t *testing.T) {
	sorts := []*temper{
		{name: "steady", faithful: 1, leastSaved: 0.9},
		{name: "nearly steady", faithful: 0.95, leastSaved: 0.5, mostWrong: 0.06},
		{name: "mixed", faithful: 0.6, mostWrong: 0.03},
		{name: "changing", faithful: 1, changes: true, leastSaved: 0.8, mostWrong: 0.03, relearned: map[string]int{}},
	}
	run(t, "", func(t *testing.T, w world) {
		go w.Decisions.Expire(t.Context())
		random := rand.New(rand.NewPCG(7, 9))
		for today := range days {
			for i := range peopleOfASort * len(sorts) {
				sorts[i%len(sorts)].live(t, w, random, fmt.Sprint("p", i), today)
			}
			w.Pass(day)
		}
	})
	for _, s := range sorts {
		const all = peopleOfASort * days
		saved, wrong := float64(s.saved)/all, float64(s.wrong)/all
		t.Logf("%s: of %d questions, %d saved (%.0f%%) and %d wrong automatic choices (%.1f%%)", s.name, all, s.saved, 100*saved, s.wrong, 100*wrong)
		if saved < s.leastSaved || wrong > s.mostWrong {
			t.Errorf("%s: want at least %v saved and at most %v wrong", s.name, s.leastSaved, s.mostWrong)
		}
		if s.changes {
			slowest := 0
			for _, took := range s.relearned {
				slowest = max(slowest, took)
			}
			if t.Logf("%d learned the change, the slowest in %d days", len(s.relearned), slowest); len(s.relearned) < peopleOfASort || slowest > 10 {
				t.Error("a changed preference was not learned in 10 days")
			}
		}
	}
}
