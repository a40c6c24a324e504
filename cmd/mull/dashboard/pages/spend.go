package pages

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/budget"
)

// cost is today's spend against its cap.
type cost struct {
	budget.Today
	Paused bool
	// Used is the share of the cap that is gone.
	Used string
}

func (v *request) cost() cost {
	today := v.home.Budget.Today()
	return cost{today, v.home.Budget.IsPaused(), percent(today.Spent / max(today.Cap, 1e-9))}
}

func rate(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// cause is one colour of the chart.
type cause struct {
	Kind, Name string
	USD        float64
}

// causes go from the bottom of a bar to its top. The last takes in every other kind.
func causes() []cause {
	return []cause{
		{Kind: "message", Name: "Messages"},
		{Kind: "task", Name: "Tasks"},
		{Kind: "order", Name: "Standing orders"},
		{Kind: "schedule", Name: "Schedules"},
		{Kind: "source", Name: "What it watches"},
		{Kind: "self", Name: "Its own thinking"},
		{Kind: budget.Private, Name: "Private chats"},
		{Kind: "upkeep", Name: "Housekeeping"},
	}
}

// day is one column of both charts. Places are percentages, so that the charts fit any width.
type day struct {
	budget.Usage
	Date, Tick string
	// X and Width place its bar, and Middle its tick and its dot.
	X, Width, Middle string
	Bars             []bar
	// Rate is the hit rate and Y its height. FromX and FromY are those of the day before, if that had calls.
	Rate, Y, FromX, FromY string
}

type bar struct {
	cause
	Y, Height string
}

type spendPage struct {
	Cost      cost
	Span      int
	Spans     []int
	Days      []day
	Causes    []cause
	Total     budget.Usage
	Rate      string
	Top, Half float64
	// People and Tasks divide the period's spend in two more ways.
	People, Tasks listing[share]
}

func (v *request) spend() (any, error) {
	p := spendPage{Span: 7, Spans: []int{7, 30, 90}, Causes: causes()}
	if asked := int(v.number("days")); slices.Contains(p.Spans, asked) {
		p.Span = asked
	}
	p.Cost = v.cost()
	groups, err := v.home.Budget.Usage(v.ctx, p.Span, "day", "cause")
	p.plot(groups, v.now.In(v.Zone))
	var peopleErr, tasksErr error
	p.People, peopleErr = v.spendByPerson(p.Span, p.Total.USD)
	p.Tasks, tasksErr = v.spendByTask(p.Span, p.Total.USD)
	return p, errors.Join(err, peopleErr, tasksErr)
}

func (p *spendPage) plot(groups []budget.Usage, today time.Time) {
	sums := map[string]budget.Usage{} // by day
	parts := map[string][]float64{}   // by day, and then by cause
	for _, u := range groups {
		i := slices.IndexFunc(p.Causes, func(c cause) bool { return c.Kind == u.Cause })
		if i < 0 {
			i = len(p.Causes) - 1
		}
		if parts[u.Day] == nil {
			parts[u.Day] = make([]float64, len(p.Causes))
		}
		parts[u.Day][i] += u.USD
		p.Causes[i].USD += u.USD
		sums[u.Day] = plus(sums[u.Day], u)
		p.Total = plus(p.Total, u)
		p.Top = max(p.Top, sums[u.Day].USD)
	}
	p.Rate = rate(p.Total.HitRate)
	p.Top = roundUp(p.Top)
	p.Half = p.Top / 2
	width := 1 / float64(p.Span)
	for n := range p.Span {
		date := today.AddDate(0, 0, n+1-p.Span)
		x := float64(n) * width
		key := date.Format(time.DateOnly)
		d := day{
			Usage: sums[key], Date: date.Format("2 Jan"), X: percent(x + width*0.2),
			Width: percent(width * 0.6), Middle: percent(x + width/2),
		}
		if p.Span == 7 {
			d.Tick = date.Format("Mon")
		} else if step := p.Span / 5; n%step == step/2 {
			d.Tick = date.Format("2 Jan")
		}
		stacked := 0.0
		for i, usd := range parts[key] {
			stacked += usd
			if usd > 0 {
				part := cause{p.Causes[i].Kind, p.Causes[i].Name, usd}
				d.Bars = append(d.Bars, bar{part, percent(1 - stacked/p.Top), percent(usd / p.Top)})
			}
		}
		if d.Calls > 0 {
			d.Rate, d.Y = rate(d.HitRate), percent(1-d.HitRate)
			if n > 0 {
				d.FromX, d.FromY = p.Days[n-1].Middle, p.Days[n-1].Y
			}
		}
		p.Days = append(p.Days, d)
	}
}

func plus(a, b budget.Usage) budget.Usage {
	sum := budget.Usage{
		Calls: a.Calls + b.Calls, Input: a.Input + b.Input, Cached: a.Cached + b.Cached, USD: a.USD + b.USD,
	}
	sum.HitRate = float64(sum.Cached) / float64(max(sum.Input, 1))
	return sum
}

// roundUp returns a top for the chart whose half is a round amount too.
func roundUp(usd float64) float64 {
	const lowestTop = 0.04
	quarter := max(usd, lowestTop) / 4
	step := 2 * math.Pow(10, math.Floor(math.Log10(quarter)))
	steps := max(math.Ceil(usd/step), 1)
	return steps * step
}
