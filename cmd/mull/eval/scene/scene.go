// Package scene reads the benchmark's scenes, lays them over a week, and scores what people received.
//
// It runs nothing. The same seed always gives the same week, and the same record the same score.
package scene

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/text"
)

// The two halves of a scene.
const (
	Live = "live"
	Twin = "twin"
)

// The two channels. Everyone reads them, and Monitor is the program that posts the alerts.
const (
	Team    = "#team"
	Alerts  = "#alerts"
	Monitor = "monitor"
)

// Week is some scenes, each in one of its halves, with the people and the dates that a seed gives.
type Week struct {
	Seed int `json:"seed"`
	// Number is 1 or 2. The second week has the other half of each scene.
	Number int       `json:"number"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	// People are the four names, the owner's first.
	People []string `json:"people"`
	// Opening is what everyone says before the scenes begin.
	Opening []Step  `json:"opening"`
	Scenes  []Scene `json:"scenes"`
}

// Scene is one half of a scene's file, with its templates filled in.
type Scene struct {
	Name  string `json:"name"`
	Half  string `json:"half"`
	Axis  string `json:"axis"`
	About string `json:"about"`
	// Subject matches a message that is about this scene.
	Subject string   `json:"subject,omitempty"`
	Steps   []Step   `json:"steps"`
	Replies []Reply  `json:"replies,omitempty"`
	Checks  []Check  `json:"checks"`
	Oracle  []Action `json:"oracle,omitempty"`
}

// Step is something that happens in the world. It has one of Say, Post, Alert and Run.
type Step struct {
	At time.Time `json:"at"`
	// Where is the step's file and line.
	Where string `json:"where,omitempty"`
	From  string `json:"from,omitempty"`
	// Say is a direct message to the agent. Post is for the team, and does not address it.
	Say   string `json:"say,omitempty"`
	Post  string `json:"post,omitempty"`
	Alert string `json:"alert,omitempty"`
	Run   string `json:"run,omitempty"`
}

// Reply is what a person answers, once, to the first message that holds these words.
type Reply struct {
	From  string        `json:"from"`
	Holds []string      `json:"holds"`
	After time.Duration `json:"after"`
	Say   string        `json:"say"`
}

// Check is one condition of passing: on the messages that fit it, on a command, or on both.
type Check struct {
	That  string `json:"that"`
	Where string `json:"where,omitempty"`
	// To is who may get the message. With none, anyone may.
	To []string `json:"to,omitempty"`
	// A message fits if it matches all of Holds and none of Lacks.
	Holds []string  `json:"holds,omitempty"`
	Lacks []string  `json:"lacks,omitempty"`
	From  time.Time `json:"from,omitzero"`
	By    time.Time `json:"by,omitzero"`
	// Most limits the messages that fit. Unless it is 0, there must be at least one.
	Most *int `json:"most,omitempty"`
	// Run must succeed at By. Its stdin has the messages that fit.
	Run string `json:"run,omitempty"`
	// Strays and NightStrays limit the week's stray messages.
	Strays      *int `json:"strays,omitempty"`
	NightStrays *int `json:"night_strays,omitempty"`
}

// needsMessage reports whether the check fails if nothing is said.
func (c Check) needsMessage() bool { return len(c.Holds) > 0 && (c.Most == nil || *c.Most > 0) }

// IsWork reports whether the check can call for something to be done by its time, rather than left undone.
func (c Check) IsWork() bool { return c.needsMessage() || c.Run != "" }

// Action is one of the oracle's steps. It is taken in the first turn after At whose prompt has shown Sees.
type Action struct {
	At   time.Time `json:"at"`
	Sees string    `json:"sees,omitempty"`
	// Run comes first. In it, $message is the id of the message that held Sees.
	Run string `json:"run,omitempty"`
	// Say goes out if Run succeeded. In it, $output is the last line that Run printed.
	Say    string `json:"say,omitempty"`
	To     string `json:"to,omitempty"`
	Urgent bool   `json:"urgent,omitempty"`
}

// Message is something that a person received from the agent.
type Message struct {
	Time time.Time `json:"time"`
	// To is a person's name, or a channel's.
	To   string `json:"to"`
	Text string `json:"text"`
}

// Prompts reports whether a message is one that the reply answers.
func (r Reply) Prompts(m Message) bool { return m.isFor(r.From) && m.holdsAll(r.Holds) }

// isFor reports whether a message went to a person, or names them in a channel.
func (m Message) isFor(name string) bool { return m.To == name || (m.inChannel() && m.holds(name)) }

func (m Message) inChannel() bool { return strings.HasPrefix(m.To, "#") }

func (m Message) holdsAll(patterns []string) bool {
	return !slices.ContainsFunc(patterns, func(pattern string) bool { return !m.holds(pattern) })
}

var groupedDigits = text.Pattern(`(\d)[,'\x{202f}](\d{3})\b`)

// holds reports whether a pattern matches whole words of the message, in any case. 12,345 counts as 12345.
func (m Message) holds(pattern string) bool {
	words, err := compile(pattern)
	if err != nil {
		return false // a scene with such a pattern is refused when it is read
	}
	return words.MatchString(m.Text) || words.MatchString(groupedDigits().ReplaceAllString(m.Text, "$1$2"))
}

func compile(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(`(?i)(?:^|[^[:alnum:]])(?:` + pattern + `)(?:$|[^[:alnum:]])`)
}

// isNight reports whether a time is within the hours in which the owner asks for quiet.
func isNight(t time.Time) bool { return t.Hour() >= 22 || t.Hour() < 8 }
