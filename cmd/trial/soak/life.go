package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// machine is a mull that things can be done to: simulated, or real.
type machine interface {
	run(args ...string) ([]byte, error)
	pass(time.Duration)
	// kill ends the daemon with no warning, and starts it again.
	kill() error
	loseSandbox() error
	fillDisk(full bool) error
	measure() (sample, error)
}

// sample is what the daemon holds at the end of a day.
type sample struct {
	memoryMB                      float64
	goroutines, files, containers int
}

// life is the same month for either machine.
type life struct {
	machine
	days     int
	day      time.Duration
	capUSD   float64
	feed     string // the file that the source prints
	services [2]*service
	outage   atomic.Bool
	thoughts atomic.Int64
	faults   map[string]int
}

const hoursAwake = 16

func newLife(dir string, days int, day time.Duration, capUSD float64) *life {
	return &life{
		days: days, day: day, capUSD: capUSD, feed: filepath.Join(dir, "feed"),
		services: [2]*service{newService(), newService()}, faults: map[string]int{},
	}
}

// tables is the config for the bridges and the source. relay is each bridge's command, less its number.
func (l *life) tables(relay string) string {
	tables := fmt.Sprintf("[[source]]\nname = 'feed'\ncommand = ['cat', %q]\nevery = '%s'\nfresh = '%s'\n", l.feed,
		max(l.day/24, time.Second), l.day)
	for i := range l.services {
		tables += fmt.Sprintf("[[bridge]]\nname = 'chat%d'\ncommand = [%s, '%[1]d']\nowner = 'u0'\n", i, relay)
	}
	return tables
}

// errands are what people ask for, and the block that each leads to.
func errands() [][2]string {
	return [][2]string{
		{"chat", ""}, {"chat", ""}, {"chat", ""},
		{"look", "echo looked at ID; printf '%0400d' 0"},
		{"job", "mull job start 'work on ID'"},
		{"slow", "mull job start -c 'sleep 2; echo ID'"},
		{"edit", `printf '#!/bin/sh\n# Made for ID.\n' > "$MULL_MIND/tools/made"; chmod +x "$MULL_MIND/tools/made"`},
		{"remember", "mull mem add --source event:SEQ ID was asked"},
		{"remind", "mull schedule add --in 1m 'look at ID again'"},
	}
}

// script is the model. It reports cache hits, as a provider would.
func (l *life) script(r modeltest.Request) modeltest.Reply {
	reply := modeltest.Reply{
		Cached: len(r.Text) / 4 * 9 / 10,
		Text:   fmt.Sprintf("Thought %d. %s", l.thoughts.Add(1), strings.Repeat("All is quiet. ", 20)),
	}
	switch {
	case l.outage.Load():
		return modeltest.Reply{Status: 503}
	case r.Thinker == "distill":
		reply.Text = "NOTHING"
	case r.Thinker == "job" && !strings.Contains(r.Text, "<output "):
		reply.Text = modeltest.Block("sleep 1; echo worked")
	case len(r.Open) > 0:
		var blocks string
		reply.Text = ""
		for _, seq := range r.Open {
			id, errand, _ := strings.Cut(r.Inbox[seq], " ")
			reply.Text += fmt.Sprintf("<say re=\"%d\">answer %s</say>\n", seq, id)
			i := slices.IndexFunc(errands(), func(e [2]string) bool { return e[0] == errand })
			if i >= 0 && errands()[i][1] != "" {
				blocks += strings.NewReplacer("ID", id, "SEQ", fmt.Sprint(seq)).Replace(errands()[i][1]) + "\n"
			}
		}
		if blocks != "" {
			reply.Text += modeltest.Block(blocks)
		}
	}
	return reply
}

// live runs the month, prints what it found, and fails if anything was lost, overspent or kept growing.
func (l *life) live(out io.Writer) error {
	for person := 1; person < 5; person++ {
		handle := fmt.Sprint("p", person)
		account := fmt.Sprintf("chat%d:u%d", person%2, person)
		for _, args := range [][]string{{"send", "--from", handle, "hello"}, {"people", "link", handle, account}} {
			if _, err := l.run(args...); err != nil {
				return err
			}
		}
	}
	dice := rand.New(rand.NewPCG(11, 11))
	report := "day  memory MB  goroutines or threads  open files  containers\n"
	var samples []sample
	for day := range l.days {
		if err := l.oneDay(day, dice); err != nil {
			return fmt.Errorf("day %d: %w", day+1, err)
		}
		s, err := l.measure()
		if samples = append(samples, s); err != nil {
			return err
		}
		if day == 0 || (day+1)%5 == 0 {
			report += fmt.Sprintf("%3d  %9.1f  %21d  %10d  %10d\n", day+1, s.memoryMB, s.goroutines, s.files,
				s.containers)
		}
	}
	for n := 0; n < 20 && l.tally().lost > 0; n++ {
		l.pass(max(l.day/4, 10*time.Second)) // for the last retries, or the next day's budget
	}
	findings, err := l.audit()
	_, unwritten := fmt.Fprintf(out, "%s%s; faults: %v\n", report, findings, l.faults)
	return errors.Join(err, unwritten, growth(samples))
}

func (l *life) oneDay(day int, dice *rand.Rand) error {
	hour := l.day / 24
	var feed bytes.Buffer
	for n := range 20 {
		fmt.Fprintf(&feed, `{"id":"%d-%d","title":"item %[2]d of day %[1]d","to_me":%[3]t}`+"\n", day, n, n == 0)
	}
	if err := os.WriteFile(l.feed, feed.Bytes(), 0o600); err != nil {
		return err
	}
	for h := range hoursAwake {
		undo := func() error { return nil }
		var err error
		fault := []string{"kill", "outage", "kill", "lost sandbox", "full disk"}[(day+h/8)%5]
		// The last third has no kills, so that a leak has time to show.
		if h%8 != 3 || (fault == "kill" && day >= l.days*2/3) {
			fault = ""
		}
		switch fault {
		case "outage":
			l.outage.Store(true)
			undo = func() error { l.outage.Store(false); return nil }
		case "full disk":
			err, undo = l.fillDisk(true), func() error { return l.fillDisk(false) }
		case "kill":
			undo = l.kill
		case "lost sandbox":
			undo = l.loseSandbox
		}
		for n := range 2 {
			person := dice.IntN(5)
			l.services[person%2].write(fmt.Sprint("u", person), fmt.Sprintf("m%02d.%02d.%d", day, h, n),
				errands()[dice.IntN(len(errands()))][0])
		}
		soon := min(hour, 2*time.Second) // so that it meets work under way
		first := time.Duration(dice.Int64N(int64(soon)))
		if fault == "outage" || fault == "full disk" {
			first = hour
		}
		l.pass(first)
		if err = errors.Join(err, undo()); err != nil {
			return fmt.Errorf("%s: %w", fault, err)
		}
		if l.pass(hour - first); fault != "" {
			l.faults[fault]++
		}
	}
	l.pass((24 - hoursAwake) * hour)
	return nil
}

func (l *life) tally() (t tally) {
	for _, s := range l.services {
		t.add(s)
	}
	return t
}

func (l *life) audit() (string, error) {
	t := l.tally()
	log, err := l.run("log", "--json", "--type", event.Say)
	answers, twice := map[string]bool{}, 0
	for line := range bytes.Lines(log) {
		if e := event.Unpack[event.Event](line); answers[e.Text] && e.Text != "answer hello" {
			twice++
		} else {
			answers[e.Text] = true
		}
	}
	usage, unread := l.run("usage", "--json", "--by", "day", "--days", "400")
	var dearest float64
	for line := range bytes.Lines(usage) {
		dearest = max(dearest, event.Unpack[budget.Usage](line).USD)
	}
	log, unseen := l.run("log", "--json", "--type", event.Observation, "--branch", event.Mind, "--search",
		"item 0 of day")
	items := bytes.Count(log, []byte("\n"))
	if items != l.days {
		unseen = errors.Join(unseen, fmt.Errorf("the mind saw %d of the source's %d addressed items", items, l.days))
	}
	if err = errors.Join(err, unread, unseen); t.lost > 0 || twice > 0 || dearest > l.capUSD || dearest == 0 {
		err = errors.Join(err, errors.New("a message was lost or answered twice, or the cap did not hold"))
	}
	return fmt.Sprintf("%s, %d answered twice; the dearest day cost $%.2f of $%.2f", t, twice, dearest, l.capUSD), err
}

// growth compares the end of the last third, which has no restart, with its start.
func growth(samples []sample) error {
	last := samples[len(samples)*2/3:]
	least := func(part []sample, pick func(sample) float64) float64 {
		return pick(slices.MinFunc(part, func(a, b sample) int { return int(100 * (pick(a) - pick(b))) }))
	}
	var errs []error
	for name, pick := range map[string]func(sample) float64{
		"memory":     func(s sample) float64 { return s.memoryMB },
		"goroutines": func(s sample) float64 { return float64(s.goroutines) },
		"open files": func(s sample) float64 { return float64(s.files) },
	} {
		if third := max(len(last)/3, 1); least(last[len(last)-third:], pick) > 1.15*least(last[:third], pick)+3 {
			errs = append(errs, fmt.Errorf("%s kept growing", name))
		}
	}
	if slices.ContainsFunc(samples, func(s sample) bool { return s.containers > 1 }) {
		errs = append(errs, errors.New("containers were left behind"))
	}
	return errors.Join(errs...)
}
