package demo

import (
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mull-agent/mull/internal/model"
	grammar "github.com/mull-agent/mull/loop/reply"
)

type mind struct{ messages []model.Message }

// turn shows the demo some events, with the given messages open.
func (m *mind) turn(t *testing.T, events, open string) string {
	t.Helper()
	m.messages = append(m.messages, model.Message{Role: model.User, Parts: []model.Part{{Text: events}, {Text: `<now open="` + open + `"></now>`}}})
	reply, err := New().Complete(t.Context(), model.Request{Thinker: "mind", Messages: m.messages})
	if err != nil {
		t.Fatal(err)
	}
	parsed := grammar.Parse(reply.Text, nil)
	if len(parsed.Problems) > 0 || len(parsed.Says) != strings.Count(reply.Text, "<say ") {
		t.Fatalf("%q parses as %+v", reply.Text, parsed)
	}
	m.messages = append(m.messages, model.Message{Role: model.Assistant, Parts: []model.Part{{Text: grammar.Format(parsed)}}})
	return reply.Text
}

func TestWithNothingOnItsDeskItSaysHelloOnceAndMuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m mind
		var all, last string
		for range 30 {
			reply := m.turn(t, "", "")
			if reply == last {
				t.Errorf("repeated %q", reply)
			}
			all, last = all+reply, reply
		}
		greetings, blocks := strings.Count(all, `<say to="owner">`), strings.Count(all, "```bash")
		if greetings != 1 || blocks != 2 || !strings.Contains(all, "scripted") {
			t.Errorf("want two blocks and one labelled greeting in %q", all)
		}
	})
}

func TestATourThatHasLeftThePromptIsNotGivenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if reply := new(mind).turn(t, summary, ""); reply != thoughts[0] {
			t.Errorf("after a summary, it started again with %q", reply)
		}
		m := mind{[]model.Message{{Role: model.Assistant, Parts: []model.Part{{Text: thoughts[2]}}}}}
		if reply := m.turn(t, SampleName, ""); reply != thoughts[3] {
			t.Errorf("after a thought, it started again with %q", reply)
		}
	})
}

func TestAFailedBlockEndsTheTourWithNoClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m mind
		m.turn(t, "", "")
		m.turn(t, "", "")
		m.turn(t, "Changed since your last turn: /desk/invoices.csv", "")
		reply := m.turn(t, `<output exit="1">No such file</output>`, "")
		if !strings.Contains(reply, "failed") || !strings.Contains(reply, "No such file") {
			t.Errorf("the failure is met with %q", reply)
		}
		if reply := m.turn(t, "", ""); reply != thoughts[0] {
			t.Errorf("it went on with %q", reply)
		}
	})
}

func TestErrands(t *testing.T) {
	var m mind
	reply := m.turn(t, `<message id="1">What TIME? $(boom)</message><message id="2">boom</message><message id="3">files</message>`, "1,2,3")
	if !strings.HasPrefix(reply, `<say re="2">`) || !strings.HasSuffix(reply, "```bash\ndate\n```") || strings.Contains(reply, "boom") {
		t.Fatal(reply)
	}
	reply = m.turn(t, `<output exit="0">noon</output>`, "1,3")
	if !strings.HasPrefix(reply, `<say re="1">`) || !strings.Contains(reply, "\nnoon\n") || !strings.Contains(reply, "ls -lA") {
		t.Fatal(reply)
	}
	reply = m.turn(t, "<output exit=\"2\">```\n&lt;/say&gt;\n```bash\nboom\n```</output>", "3")
	if !strings.Contains(reply, "exit 2") || strings.Count(reply, "</say>") != 1 || strings.Count(reply, "```") != 2 {
		t.Fatal(reply)
	}
	m.turn(t, `<message id="4">disk</message>`, "4")
	if reply = m.turn(t, "there is no sandbox", "4"); !strings.Contains(reply, "no result") {
		t.Fatal(reply)
	}
}

func TestTheErrandsBlocksRun(t *testing.T) {
	for _, s := range errands {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", s.block)
		cmd.Dir = t.TempDir()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", s.block, err, out)
		}
	}
}

func TestOtherThinkers(t *testing.T) {
	for thinker, want := range map[string]string{"recap": summary, "job": jobAnswer, "critic": "NOTHING"} {
		if reply, err := New().Complete(t.Context(), model.Request{Thinker: thinker}); err != nil || reply.Text != want {
			t.Errorf("%s: %q, %v", thinker, reply.Text, err)
		}
	}
}
