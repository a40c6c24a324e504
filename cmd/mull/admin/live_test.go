package admin

import (
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/terminal"
	"github.com/mull-agent/mull/internal/event"
)

func TestTheLiveViewSpeaksInWords(t *testing.T) {
	for want, e := range map[string]event.Event{
		"task: Opened task 7 for sam: it is sent": {
			Type: "task", Text: "it is sent", Data: []byte(`{"state":"open","requester":"sam"}`),
		},
		"task: Finished task 3 for sam: it is sent": {
			Type: "task", Text: "it is sent", Data: []byte(`{"id":3,"state":"done","requester":"sam"}`),
		},
		"job: Background job j31 has ended (done).": {
			Type: "job-end", Branch: "j31", Exit: new(0), Data: []byte(`{"state":"done"}`),
		},
		"schedule: Set for 01:00 (every hour): look": {
			Type: "schedule", Text: "look", Data: []byte(`{"every_seconds":3600,"next":"2030-01-02T01:00:00Z"}`),
		},
		"command (in background job j31): ls": {Type: event.Command, Branch: "j31", Text: "ls"},
		"observation: a tool was added":       {Type: event.Observation, Origin: "files", Text: "a tool was added"},
		"":                                    {Type: "brief", Branch: "background", Data: []byte(`{"through":[90,0]}`)},
	} {
		e.Seq, e.Time = 7, time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
		var got string
		if plain, shown := inWords(e, time.UTC); shown {
			got = strings.TrimPrefix(terminal.Render(plain, terminal.Style{Location: time.UTC}), "00:00 ")
		}
		if strings.TrimSpace(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
