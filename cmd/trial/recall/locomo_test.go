package main

import (
	"strings"
	"testing"
)

const tiny = `[{"conversation": {"speaker_a": "Ann", "speaker_b": "Bo", "session_1_date_time": "1:56 pm on 8 May, 2023",
	"session_1": [{"speaker": "Ann", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a kiln"},
		{"speaker": "Bo", "dia_id": "D1:2", "text": "Nice"}]},
	"qa": [{"question": "What did Ann show?", "answer": 7, "evidence": ["D1:1; D1:2", "D1:1", "D9:9"], "category": 4}]}]`

func TestEvidenceIsScoredByTheTurnsThatExist(t *testing.T) {
	samples, err := parseSamples([]byte("\uFEFF" + tiny))
	if err != nil {
		t.Fatal(err)
	}
	s := samples[0]
	if first := s.lines[0]; first.Text != "Look! a kiln" || first.Time.Hour() != 13 {
		t.Errorf("the first line is %+v", first)
	}
	found := answer{Nearby: []item{{"D1:2"}, {"D4:4"}}}
	if share := found.share(s.evidence(s.QA[0])); share != 0.5 {
		t.Errorf("the share is %v", share)
	}
}

func TestABadFileIsExplained(t *testing.T) {
	for content, why := range map[string]string{
		`{}`:   "LoCoMo's form",
		`[]`:   "needs a list",
		`[{}]`: "sample 1: its conversation has no speaker_a",
		strings.Replace(tiny, "1:56 pm on 8 May, 2023", "one day", 1): "session_1_date_time",
	} {
		if _, err := parseSamples([]byte(content)); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%.20s gave %v, want %q", content, err, why)
		}
	}
}
