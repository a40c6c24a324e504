package archive

import (
	"errors"
	"fmt"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/jobs"
)

// Settle checks the streams of the new home, and ends what was under way in
// them, since the home that they came from may have finished that.
func (s *Stage) Settle(c clock.Clock, report *Report) error {
	events, err := settle(s.Home.Path("stream"), c)
	if err != nil {
		return err
	}
	if events > 0 {
		report.Add("events", int(events))
	}
	conversations, err := PrivateConversations(s.Home)
	if err != nil {
		return err
	}
	for _, conversation := range conversations {
		if _, err := settle(s.Home.Path(conversation.Path+"/stream"), c); err != nil {
			return fmt.Errorf("%s: %w", conversation.Path, err)
		}
		report.Add("private conversations", 1)
	}
	return nil
}

// settle checks one stream and ends its unfinished work. It returns the number of events that it had.
func settle(dir string, c clock.Clock) (events int64, err error) {
	checked, err := stream.Verify(stream.Dir(dir))
	if err != nil {
		return 0, err
	}
	if len(checked.Damage) > 0 {
		return 0, fmt.Errorf("it is damaged at %s; run `mull verify --repair` where it came from, and export again",
			checked.Damage[0].Place())
	}
	if checked.Events == 0 {
		return 0, nil
	}
	s, err := stream.Open(stream.Options{FS: stream.Dir(dir), Clock: c})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	blocks, running, err := jobs.Unfinished(s)
	if err != nil {
		return 0, err
	}
	const unknown = "It was under way when the home was exported, so its outcome is unknown."
	var ends []event.Event
	for _, seq := range blocks {
		command, err := s.Get(seq)
		if err != nil {
			return 0, err
		}
		ends = append(ends, event.Event{
			Type: event.Output, Branch: command.Branch, Cause: command.Cause, Re: []int64{seq},
			Text: "[" + unknown + "]",
		})
	}
	news := "You were restored from an export. Whatever happened after it was made is not in your stream."
	for _, job := range running {
		ending := jobs.Ending{State: jobs.Unknown, Progress: job.Progress}
		ends = append(ends, event.Event{
			Type: jobs.Ended, Branch: job.ID, Cause: job.Cause, Text: unknown, Data: event.Pack(ending),
		})
		news += fmt.Sprintf(" Job %s was ended, with its outcome unknown.", job.ID)
	}
	ends = append(ends, bridges.Settle(), event.Event{Type: event.Observation, Origin: "import", Text: news})
	return checked.Events, s.Record(ends...)
}
