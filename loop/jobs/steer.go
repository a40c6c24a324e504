package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// maxNotes bounds the observations that one job sends.
const maxNotes = 200

// listening returns a running job that can be told things.
func (s *Supervisor) listening(id string) (Job, error) {
	seq, err := SeqOf(id)
	if err != nil {
		return Job{}, err
	}
	job, running := s.table.Get(ID(seq))
	if !running {
		return job, fmt.Errorf("job %s is not running", id)
	}
	if job.Kind == Command && !job.Listens {
		return job, fmt.Errorf("job %s is a command that does not listen; stop it and start another", id)
	}
	return job, nil
}

// Tell steers a job. A sub-mind reads it at its next turn, and cannot end before it has.
func (s *Supervisor) Tell(id, by, words string) error {
	_, err := s.k.Stream.Update(func(int64) ([]event.Event, error) {
		job, err := s.listening(id)
		return []event.Event{{Type: Told, Actor: by, Branch: job.ID, Cause: job.Cause, Text: words}}, err
	})
	return err
}

// Note tells whoever started a job something, while the job goes on.
func (s *Supervisor) Note(id, words string) error {
	job, running := s.table.Get(id)
	if !running {
		return errors.New("this is not running inside a job")
	}
	if job.Notes >= maxNotes {
		return fmt.Errorf("a job may send %d notes; put the rest in its result", maxNotes)
	}
	return s.k.Stream.Record(event.Event{
		Type: event.Observation, Actor: id, Origin: origin(id), Branch: job.Parent,
		Cause: job.Cause, Wake: true, Text: text.Clip(words, 500),
	})
}

// MayWait refuses a wait for a running job that could never end.
func (s *Supervisor) MayWait(branch, id string) error {
	_, isJob := s.table.Get(branch)
	switch above := s.table.Lineage(id); {
	case len(above) == 0:
	case s.daemonContext() == nil && s.liveJob(id) == nil:
		return fmt.Errorf("job %s goes on only while mull runs; start it with `mull run`", id)
	case isJob && !slices.ContainsFunc(above, func(job Job) bool { return job.Parent == branch }):
		return fmt.Errorf("a job may wait only for those that it started, and %s is not one", id)
	}
	return nil
}

// stdinOf returns the stdin of a command that listens: one JSON event a line, for each thing that it is told.
func (s *Supervisor) stdinOf(ctx context.Context, job Job) io.Reader {
	if !job.Listens {
		return nil
	}
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { r.CloseWithError(io.EOF) })
	s.group.Go(func() {
		defer w.CloseWithError(io.EOF)
		for e, err := range s.k.Stream.Follow(ctx, job.Seq+1) {
			if err == nil && (e.Branch != job.ID || (e.Type != Told && e.Type != event.Message)) {
				continue
			}
			var line []byte
			if err == nil {
				line, err = e.JSON()
			}
			if err != nil {
				s.k.Report(err)
				continue
			}
			if _, err := fmt.Fprintf(w, "%s\n", line); err != nil {
				return // the command has ended
			}
		}
	})
	return r
}
