package unprompted

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/prompt"
)

// The types of event in this fold. Each is about the person in its To.
const (
	// Held keeps a say that was not sent.
	Held = "held"
	// Dropped gives up the held say in its Re.
	Dropped = "held-dropped"
	// Reminded records that the mind was told that the held says in its Re may go.
	Reminded = "held-reminded"
)

// The bounds for each person.
const (
	maxHeld = 20
	maxKeys = 1000
)

// sayData is the Data of a say that counts against an allowance, or that was held.
type sayData struct {
	// Unprompted and Urgent name the day whose allowance it takes from.
	Unprompted string `json:"unprompted,omitempty"`
	Urgent     string `json:"urgent,omitempty"`
	// Settles lists the held says that this one delivers.
	Settles []int64 `json:"settles,omitempty"`
}

func (d sayData) isEmpty() bool { return d.Unprompted == "" && d.Urgent == "" && len(d.Settles) == 0 }

// heldData is the Data of a Held event.
type heldData struct {
	// Stays is absent from the events of the first release, in which
	// a held say lapsed with time, or with the next say to its person.
	Stays bool `json:"stays"`
	// Settles lists the held says that this one replaces.
	Settles []int64 `json:"settles,omitempty"`
}

// lapsesAfter is the life of a held say that does not stay.
const lapsesAfter = 36 * time.Hour

type people map[string]person

type person struct {
	Wrote              time.Time
	Unprompted, Urgent tally
	Held               []heldSay
	// Keys holds a digest of each key that they have been sent, the newest last.
	Keys []string
}

// tally counts the says of one day.
type tally struct {
	Day  string
	Sent int
}

type heldSay struct {
	Seq              int64
	Lapses, Reminded time.Time
}

func (t tally) on(day string) int {
	if day != t.Day {
		return 0
	}
	return t.Sent
}

func (t *tally) add(day string) {
	if day != "" {
		*t = tally{day, t.on(day) + 1}
	}
}

func (all *people) apply(e event.Event) {
	if *all == nil {
		*all = people{}
	}
	name := e.To
	if e.Type == event.Message {
		name = e.From
	}
	p := (*all)[name]
	switch e.Type {
	case event.Message:
		p.Wrote = e.Time
	case event.Say:
		p.told(e)
	case Held:
		p.hold(e)
	case Dropped:
		p.settle(e.Re)
	case Reminded:
		for i, held := range p.Held {
			if slices.Contains(e.Re, held.Seq) {
				p.Held[i].Reminded = e.Time
			}
		}
	default:
		return
	}
	(*all)[name] = p
}

func (p *person) told(say event.Event) {
	data := event.Unpack[sayData](say.Data)
	p.Unprompted.add(data.Unprompted)
	p.Urgent.add(data.Urgent)
	p.settle(data.Settles)
	p.Held = slices.DeleteFunc(p.Held, func(held heldSay) bool { return !held.Lapses.IsZero() })
	if key := keyOf(say); key != "" && !p.hasHad(key) {
		p.Keys = append(p.Keys[max(len(p.Keys)-maxKeys+1, 0):], digest(key))
	}
}

func (p *person) hold(e event.Event) {
	data := event.Unpack[heldData](e.Data)
	p.settle(data.Settles)
	held := heldSay{Seq: e.Seq}
	if !data.Stays {
		held.Lapses = e.Time.Add(lapsesAfter)
	}
	p.Held = append(p.Held[max(len(p.Held)-maxHeld+1, 0):], held)
}

func (p *person) settle(seqs []int64) {
	p.Held = slices.DeleteFunc(p.Held, func(held heldSay) bool { return slices.Contains(seqs, held.Seq) })
}

func (p *person) hasHad(key string) bool { return key != "" && slices.Contains(p.Keys, digest(key)) }

func keyOf(say event.Event) string { return event.Unpack[prompt.SayDetail](say.Detail).Key }

// digest stands for a key in the fold, which may hold no free text.
func digest(key string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(strings.TrimSpace(key))))
	return hex.EncodeToString(sum[:6])
}

// person returns a copy of what is known of a person, without the held says that have lapsed.
func (l *Limits) person(name string) person {
	p := stream.View(l.people, func(all *people) person {
		p := (*all)[name]
		p.Held = slices.Clone(p.Held)
		p.Keys = slices.Clone(p.Keys)
		return p
	})
	p.Held = slices.DeleteFunc(p.Held, func(held heldSay) bool {
		return !held.Lapses.IsZero() && held.Lapses.Before(l.now())
	})
	return p
}

// awaited lists the people for whom something is held.
func (l *Limits) awaited() (names []string) {
	l.people.Read(func(all *people) {
		for name, p := range *all {
			if len(p.Held) > 0 {
				names = append(names, name)
			}
		}
	})
	slices.Sort(names)
	return names
}
