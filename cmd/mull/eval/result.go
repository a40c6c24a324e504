package eval

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mull-agent/mull/cmd/mull/eval/scene"
)

// Summary is a run's three figures. A scene counts once for each seed.
type Summary struct {
	Scenes       int     `json:"scenes"`
	Passed       int     `json:"passed"`
	USDPerDay    float64 `json:"usd_per_day"`
	StraysPerDay float64 `json:"strays_per_day"`
	// SpentUSD is the real money that the weeks took.
	SpentUSD float64   `json:"spent_usd"`
	Axes     []Axis    `json:"axes"`
	Outcomes []Outcome `json:"outcomes"`
	Report   string    `json:"report"`
}

// Axis counts the scenes of one kind.
type Axis struct {
	Name   string `json:"name"`
	Scenes int    `json:"scenes"`
	Passed int    `json:"passed"`
}

// Outcome says which halves of a scene passed on one seed.
type Outcome struct {
	Scene string `json:"scene"`
	Seed  int    `json:"seed"`
	Live  bool   `json:"live"`
	Twin  bool   `json:"twin"`
}

// result is a run, scored from its journals alone.
type result struct {
	Summary Summary
	Weeks   []scoredWeek
}

type scoredWeek struct {
	scene.Week
	Verdicts []scene.Verdict
	Strays   []scene.Message
	journal  entries
}

func (r *run) score() (result, error) {
	all := result{Summary: Summary{Report: filepath.Join(r.Out, "report.html")}}
	s := &all.Summary
	var days, usd, strays float64
	for _, pair := range r.weeks {
		var scored [2]scoredWeek
		for i, w := range pair {
			journal, _, err := readJournal(r.dirOf(w))
			if err != nil {
				return all, err
			}
			scored[i] = scoredWeek{Week: w, journal: journal}
			scored[i].Verdicts, scored[i].Strays = w.Score(journal.record())
			cost, spent := journal.cost()
			days += daysOf(w)
			usd += cost
			strays += float64(len(scored[i].Strays))
			s.SpentUSD += spent
		}
		for i, live := range scored[0].Verdicts {
			twin := scored[1].Verdicts[i]
			if live.Scene.Half == scene.Twin {
				live, twin = twin, live
			}
			s.count(live.Scene.Axis, Outcome{live.Scene.Name, pair[0].Seed, live.Passed, twin.Passed})
		}
		all.Weeks = append(all.Weeks, scored[:]...)
	}
	s.USDPerDay, s.StraysPerDay, s.SpentUSD = rounded(usd/days), rounded(strays/days), rounded(s.SpentUSD)
	return all, nil
}

func rounded(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func (s *Summary) count(axis string, o Outcome) {
	i := slices.IndexFunc(s.Axes, func(a Axis) bool { return a.Name == axis })
	if i < 0 {
		i = len(s.Axes)
		s.Axes = append(s.Axes, Axis{Name: axis})
	}
	s.Outcomes = append(s.Outcomes, o)
	s.Scenes++
	s.Axes[i].Scenes++
	if o.Live && o.Twin {
		s.Passed++
		s.Axes[i].Passed++
	}
}

func (s Summary) String() string {
	lines := []string{fmt.Sprintf("Scenes passed  %d of %d", s.Passed, s.Scenes)}
	for _, axis := range s.Axes {
		lines = append(lines, fmt.Sprintf("  %-12s %d of %d", axis.Name, axis.Passed, axis.Scenes))
	}
	return strings.Join(append(lines,
		fmt.Sprintf("Dollars a day  %.2f", s.USDPerDay),
		fmt.Sprintf("Strays a day   %.2f", s.StraysPerDay),
		fmt.Sprintf("\nThe run spent $%.2f. Its report is %s", s.SpentUSD, s.Report),
	), "\n")
}
