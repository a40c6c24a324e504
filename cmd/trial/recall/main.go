// Recall measures how well mull finds answers, and how often it claims one that
// it does not have, on any file of conversations in LoCoMo's form.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/memory"
)

func main() {
	data := flag.String("data", "", "a JSON file in LoCoMo's form")
	embed := flag.String("embed", "", `a TOML file that holds one [[model]] with roles = ["embed"]`)
	trial.Main(func(ctx context.Context, s trial.Setup) error {
		if *data == "" {
			return errors.New("name the conversations: make recall DATA=FILE")
		}
		content, err := os.ReadFile(*data)
		if err != nil {
			return err
		}
		samples, err := parseSamples(content)
		if err != nil {
			return fmt.Errorf("%s: %w", *data, err)
		}
		var table []byte
		if *embed != "" {
			if table, err = os.ReadFile(*embed); err != nil {
				return err
			}
		}
		m := measure{setup: s, embedder: string(table)}
		for i, sample := range samples {
			if err := m.add(ctx, strconv.Itoa(i), sample, samples[(i+1)%len(samples)]); err != nil {
				return err
			}
		}
		return m.print(os.Stdout)
	})
}

// mean is a running mean.
type mean struct {
	sum   float64
	count int
}

func (m *mean) add(x float64) {
	m.sum += x
	m.count++
}

func (m *mean) addIf(yes bool) {
	if yes {
		m.sum++
	}
	m.count++
}

func (m mean) cells(format string, scale float64) string {
	if m.count == 0 {
		return "not measured | 0"
	}
	return fmt.Sprintf(format+" | %d", scale*m.sum/float64(m.count), m.count)
}

type measure struct {
	setup trial.Setup
	// embedder is a [[model]] table, or "".
	embedder string

	unanswerable, answerable, evidence mean
}

// add puts a conversation in a home of its own, and asks it its questions. For questions with
// no answer it asks those of another conversation, with the names changed to this one's.
func (m *measure) add(ctx context.Context, name string, s, other *sample) (err error) {
	mull, err := m.setup.New(filepath.Join(m.setup.Dir, name), m.embedder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mull.Close()) }()
	if err := m.load(ctx, mull, s.lines); err != nil {
		return err
	}
	for _, q := range s.QA {
		if q.Category == adversarial {
			continue
		}
		found, err := recall(ctx, mull, q.Question)
		if err != nil {
			return err
		}
		if q.Category == singleHop {
			m.answerable.addIf(found.Outcome == memory.Grounded)
		}
		if evidence := s.evidence(q); len(evidence) > 0 {
			m.evidence.add(found.share(evidence))
		}
	}
	rename := strings.NewReplacer(other.speakers[0], s.speakers[0], other.speakers[1], s.speakers[1])
	for _, q := range other.QA {
		if other == s || q.Category != singleHop {
			continue
		}
		found, err := recall(ctx, mull, rename.Replace(q.Question))
		if err != nil {
			return err
		}
		m.unanswerable.addIf(found.Outcome == memory.Grounded)
	}
	return nil
}

func (m *measure) load(ctx context.Context, mull *trial.Mull, lines []line) error {
	var content bytes.Buffer
	for _, l := range lines {
		if err := json.NewEncoder(&content).Encode(l); err != nil {
			return err
		}
	}
	path := filepath.Join(mull.Home, "talk.jsonl")
	if err := os.WriteFile(path, content.Bytes(), 0o600); err != nil {
		return err
	}
	if _, err := mull.Run(ctx, "mem", "import", path); err != nil || m.embedder == "" {
		return err
	}
	_, err := mull.Run(ctx, "mem", "embed")
	return err
}

type item struct{ Source string }

// answer is what the measure reads of recall's.
type answer struct {
	Outcome         string
	Results, Nearby []item
	Warnings        []string
}

func recall(ctx context.Context, mull *trial.Mull, question string) (found answer, err error) {
	out, err := mull.Run(ctx, "mem", "recall", "--json", "-k", "10", "--", question)
	if err != nil {
		return found, err
	}
	if err = json.Unmarshal(out, &found); err == nil && len(found.Warnings) > 0 {
		err = fmt.Errorf("the figures would be wrong: recall %s", found.Warnings[0])
	}
	return found, err
}

// share is how much of the evidence was offered.
func (a answer) share(evidence []string) float64 {
	offered := slices.Concat(a.Results, a.Nearby)
	var found mean
	for _, source := range evidence {
		found.addIf(slices.Contains(offered, item{source}))
	}
	return found.sum / float64(found.count)
}

func (m *measure) print(w io.Writer) error {
	_, err := fmt.Fprintf(w, `| Measure | Result | Questions |
|---|---|---|
| Questions with no answer that are grounded | %s |
| Single-hop questions with an answer that are grounded | %s |
| Evidence among the first 10 offered | %s |
`, m.unanswerable.cells("%.1f%%", 100), m.answerable.cells("%.1f%%", 100), m.evidence.cells("%.3f", 1))
	return err
}
