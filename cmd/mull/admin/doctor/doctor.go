// Package doctor tests what a person needs to work, rather than that a process exists.
//
// It never takes a live message, and spends only on the journey, under the real
// cap. Each failure comes with its remedy.
package doctor

import (
	"fmt"
)

// State is how a check went.
type State string

// The states of a finding.
const (
	OK      State = "ok"
	Fixed   State = "fixed"
	Warning State = "warning"
	Failed  State = "failed"
	// Working announces a check that takes a while, or spends.
	Working State = "working"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	State  State  `json:"state"`
	Text   string `json:"text"`
	Remedy string `json:"remedy,omitempty"`
}

// Title is the check's name for a person. Check stays as it is, since scripts read it.
func (f Finding) Title() string {
	switch f.Check {
	case "stream":
		return "event log"
	case "private stream":
		return "private event log"
	case "modes":
		return "file permissions"
	case "mind":
		return "agent"
	case "form":
		return "reply format"
	}
	return f.Check
}

// Sink hears of each finding as it is made.
type Sink func(Finding)

func (s Sink) say(check string, state State, format string, args ...any) {
	s(Finding{Check: check, State: state, Text: fmt.Sprintf(format, args...)})
}

// verdict reports err with its remedy, or with no err the words in well.
func (s Sink) verdict(check string, err error, remedy, well string) (ok bool) {
	if err != nil {
		s(Finding{check, Failed, err.Error(), remedy})
	} else {
		s(Finding{Check: check, State: OK, Text: well})
	}
	return err == nil
}
