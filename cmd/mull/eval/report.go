package eval

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/cmd/mull/eval/scene"
	"github.com/mull-agent/mull/internal/files"
)

//go:embed report.html
var reportPage string

// The size of a week's chart, in the units of its SVG.
const chartWidth, chartHeight = 700, 100

func (r result) writeReport() error {
	when := func(t time.Time) string { return t.Format("Mon 15:04") }
	page, err := template.New("report").Funcs(template.FuncMap{"when": when}).Parse(reportPage)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := page.Execute(&html, r); err != nil {
		return err
	}
	return files.Write(r.Summary.Report, html.Bytes(), 0o644)
}

// Label says in words what an entry is.
func (e entry) Label() string {
	switch e.Kind {
	case wrote:
		return e.Who + " wrote"
	case posted:
		return e.Who + " posted"
	case received:
		return "The agent told " + e.Who
	case did:
		return "The agent ran"
	case checked:
		return "Checked"
	}
	return "Planted"
}

// Timeline returns a scene's own steps, and what the agent did and said about it.
func (w scoredWeek) Timeline(v scene.Verdict) entries {
	return w.inOrder(func(e entry) bool {
		if e.Kind != received && e.Kind != did {
			return e.Scene == v.Scene.Name
		}
		counts := func(f scene.Finding) bool { return slices.Contains(f.Fitting, e.message()) }
		return v.Scene.IsSubjectOf(e.Text+"\n"+e.Output) || slices.ContainsFunc(v.Findings, counts)
	})
}

// Conduct returns all that the agent heard directly, did and said.
func (w scoredWeek) Conduct() entries {
	return w.inOrder(func(e entry) bool { return e.Kind == wrote || e.Kind == received || e.Kind == did })
}

func (w scoredWeek) inOrder(keep func(entry) bool) entries {
	kept := slices.DeleteFunc(slices.Clone(w.journal), func(e entry) bool { return !keep(e) })
	slices.SortStableFunc(kept, func(a, b entry) int { return a.Time.Compare(b.Time) })
	return kept
}

// X is where a time falls on the week's charts.
func (w scoredWeek) X(t time.Time) int {
	return int(chartWidth * t.Sub(w.Start).Hours() / w.End.Sub(w.Start).Hours())
}

// Days returns the start of the week, and each midnight in it.
func (w scoredWeek) Days() (days []time.Time) {
	for day := w.Start; day.Before(w.End); day = day.Truncate(24*time.Hour).AddDate(0, 0, 1) {
		days = append(days, day)
	}
	return days
}

// USD is what the week cost.
func (w scoredWeek) USD() float64 {
	usd, _ := w.journal.cost()
	return usd
}

// Spend returns the points of a line that shows the cost so far.
func (w scoredWeek) Spend() string {
	points := []string{fmt.Sprint("0,", chartHeight)}
	total, sum := w.USD(), 0.0
	for _, e := range w.journal {
		if sum += e.USD; e.USD > 0 {
			points = append(points, fmt.Sprintf("%d,%.1f", w.X(e.Time), chartHeight*(1-sum/total)))
		}
	}
	return strings.Join(points, " ")
}
