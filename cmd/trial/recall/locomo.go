package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/memory"
)

// The categories of LoCoMo's questions that the measure treats apart.
const singleHop, adversarial = 4, 5

// sample is one conversation and its questions.
type sample struct {
	Conversation map[string]json.RawMessage
	QA           []question

	speakers [2]string
	lines    []line
}

type question struct {
	Question string
	Evidence []string
	Category int
}

// line is one turn, in the form that `mull mem import` reads.
type line struct {
	Text   string    `json:"text"`
	Source string    `json:"source"`
	Time   time.Time `json:"time"`
	From   string    `json:"from"`
	Thread string    `json:"thread"`
}

var (
	sessionKey = regexp.MustCompile(`^session_(\d+)$`)
	turnID     = regexp.MustCompile(`D\d+:\d+`)
)

func parseSamples(data []byte) ([]*sample, error) {
	var samples []*sample
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &samples); err != nil {
		return nil, fmt.Errorf("it is not a list of samples in LoCoMo's form: %w", err)
	}
	if len(samples) == 0 || slices.Contains(samples, nil) {
		return nil, errors.New("it needs a list of samples, each with a conversation and qa")
	}
	for i, s := range samples {
		if err := s.readConversation(); err != nil {
			return nil, fmt.Errorf("sample %d: %w", i+1, err)
		}
	}
	return samples, nil
}

func (s *sample) field(key string, into any) error {
	if s.Conversation[key] == nil {
		return fmt.Errorf("its conversation has no %s", key)
	}
	if err := json.Unmarshal(s.Conversation[key], into); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (s *sample) readConversation() error {
	if err := cmp.Or(s.field("speaker_a", &s.speakers[0]), s.field("speaker_b", &s.speakers[1])); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(s.Conversation)) {
		if !sessionKey.MatchString(key) {
			continue
		}
		var written string
		var turns []struct {
			Speaker, Text string
			ID            string `json:"dia_id"`
			Caption       string `json:"blip_caption"`
		}
		if err := cmp.Or(s.field(key, &turns), s.field(key+"_date_time", &written)); err != nil {
			return err
		}
		when, err := time.Parse("3:04 pm on 2 January, 2006", written)
		if err != nil {
			if when, err = memory.ParseTime(written, time.UTC); err != nil {
				return fmt.Errorf("%s_date_time: %w", key, err)
			}
		}
		for _, turn := range turns {
			if said := strings.TrimSpace(turn.Text + " " + turn.Caption); said != "" {
				s.lines = append(s.lines, line{Text: said, Source: turn.ID, Time: when, From: turn.Speaker, Thread: key})
			}
		}
	}
	slices.SortStableFunc(s.lines, func(a, b line) int { return a.Time.Compare(b.Time) })
	if len(s.lines) == 0 {
		return errors.New("its conversation has no turns")
	}
	return nil
}

// evidence returns the turns of the conversation that a question's label names.
func (s *sample) evidence(q question) []string {
	ids := turnID.FindAllString(strings.Join(q.Evidence, " "), -1)
	ids = append(ids, q.Evidence...) // for ids of another form
	ids = slices.DeleteFunc(ids, func(id string) bool {
		return !slices.ContainsFunc(s.lines, func(l line) bool { return l.Source == id })
	})
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}
