package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// Attach sends what a person writes in a conversation straight to a job.
func (s *Supervisor) Attach(id, person, conversation string) (string, error) {
	var job Job
	_, err := s.k.Stream.Update(func(int64) (_ []event.Event, err error) {
		if job, err = s.listening(id); err == nil && person != event.Owner && person != job.For {
			err = fmt.Errorf("job %s is not one that you asked for", id)
		}
		return []event.Event{
			{Type: Attached, Actor: person, Branch: job.ID, From: person, Conversation: conversation},
			{
				Type: event.Observation, Origin: origin(job.ID),
				Text: fmt.Sprintf("%s now talks straight to job %s.", person, job.ID),
			},
		}, err
	})
	return job.ID, err
}

// Detach ends a direct line, and tells the mind where to read what was said on it.
func (s *Supervisor) Detach(person, conversation string) (id string, err error) {
	id = s.table.lineOf(person, conversation)
	if id == "" {
		return "", errors.New("you are not talking to a job here")
	}
	return id, s.k.Stream.Record(
		event.Event{Type: Detached, Actor: person, Branch: id, From: person, Conversation: conversation},
		event.Event{Type: event.Observation, Origin: origin(id), Text: fmt.Sprintf(
			"%s has left the direct line to job %s. `mull log --branch %[2]s --type message,say` shows what they said.",
			person, id)})
}

// lineOf returns the job that a person has a direct line to in a conversation, or "".
func (t *Table) lineOf(person, conversation string) (job string) {
	for _, line := range t.Lines() {
		if line.Person == person && line.Conversation == conversation {
			return line.Job
		}
	}
	return ""
}

func (t *Table) openFor(id string) (open []inbox.Open) {
	for _, m := range t.Messages() {
		if m.Job == id {
			open = append(open, m.Open)
		}
	}
	return open
}

// intake sends a message on a direct line to its job.
func (t *Table) intake(_ context.Context, m *inbox.Incoming) error {
	m.Branch = t.lineOf(m.From, m.Conversation)
	return nil
}

// handBack gives the mind each message whose job ended without answering it.
func (s *Supervisor) handBack(context.Context) error {
	_, err := s.k.Stream.Update(func(int64) (events []event.Event, _ error) {
		for _, m := range s.table.Messages() {
			if s.table.IsRunning(m.Job) {
				continue
			}
			// Putting a message off until a time that has passed opens it for the mind at once.
			reopen := event.Event{
				Type: event.Pass, To: m.From, Conversation: m.Conversation, Re: []int64{m.Seq},
				Data: event.Pack(inbox.PassData{Until: m.Time}),
			}
			words := fmt.Sprintf("Job %s ended before it answered message %d, which is now yours.", m.Job, m.Seq)
			events = append(events, reopen, event.Event{Type: event.Observation, Origin: origin(m.Job), Text: words})
		}
		return events, nil
	})
	return err
}

func (s *Supervisor) chatCommands() []inbox.Command {
	return []inbox.Command{
		{Name: "jobs", Help: "see the longer jobs that I am doing for you in the background", Run: s.chatJobs},
		{
			Name: "attach", Run: s.chatAttach,
			Help: "send your messages to one of those jobs instead of to me; add the name that `/jobs` shows for it",
		},
		{Name: "detach", Help: "stop talking to that job, and talk to me again", Run: s.chatDetach},
	}
}

func (s *Supervisor) chatJobs(ctx context.Context, m inbox.Incoming, _ string) (string, error) {
	list, err := s.table.List(ctx, 0)
	var lines []string
	for _, job := range list {
		if m.From == event.Owner || m.From == job.For {
			lines = append(lines, fmt.Sprintf("%s, $%.2f so far: %s", job.ID, job.USD, text.Line(job.Text, 100)))
		}
	}
	return inbox.Bullets(lines, "I am running nothing for you in the background."), err
}

func (s *Supervisor) chatAttach(_ context.Context, m inbox.Incoming, id string) (string, error) {
	if id == "" {
		return "", errors.New("name the job, as in /attach j42; /jobs lists them")
	}
	id, err := s.Attach(id, m.From, m.Conversation)
	return fmt.Sprintf("You are talking straight to job %s, until it ends or you write /detach.", id), err
}

func (s *Supervisor) chatDetach(_ context.Context, m inbox.Incoming, _ string) (string, error) {
	id, err := s.Detach(m.From, m.Conversation)
	return fmt.Sprintf("Job %s carries on, and you are talking to %s again.", id, s.k.Config().Name), err
}
