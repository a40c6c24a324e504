package memory_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/memory"
)

// talk imports lines, each written "speaker: words", as one thread.
func (h home) talk(lines ...string) {
	var drafts []memory.Draft
	for _, line := range lines {
		from, words, _ := strings.Cut(line, ": ")
		drafts = append(drafts, memory.Draft{Text: words, From: from, Thread: lines[0], Source: "chat"})
	}
	_, err := h.App.Memory.Import(h.T.Context(), drafts, memory.Author{}, func(_ int, why error) { h.T.Error(why) })
	h.Must(err)
}

func has(items []found, words string) bool {
	return slices.ContainsFunc(items, func(m found) bool { return strings.Contains(m.Text, words) })
}

func TestWhatIsOnlyRelatedIsNearbyAndNoAnswer(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.talk("Jon: My dance studio is my favorite place", "Gina: Well done Jon, I opened a clothing store")
		got := h.recall("What is one of Jon's favorite movies?", memory.Abstain)
		if !has(got.Nearby, "dance studio") || !slices.Equal(got.Unmatched, []string{"movies"}) ||
			!slices.Contains(got.Nearby[0].Flags, memory.NoAnswer) {
			t.Errorf("got %+v", got)
		}
		printed := h.mem("recall", "Jon's favorite movies")
		if !strings.Contains(printed, "nothing matched: movies") || !strings.Contains(printed, "Nearby, but no answer") {
			t.Errorf("it printed:\n%s", printed)
		}
		h.recall("Jon and Gina", memory.Abstain)
		h.recall("What store did Gina open?", memory.Grounded)
		h.recall("What store did Zainab open?", memory.Abstain)
		if one := h.mem("recall", "-k", "1", "Gina's clothing store"); strings.Contains(one, "Nearby") {
			t.Errorf("-k does not bound results and nearby together:\n%s", one)
		}
	})
}

func TestQuestionsAsPeopleTypeThem(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.talk("Bo: where are u going on vacay?", "Katherine: ooh", "Katherine: so", "Katherine: lisbon this time")
		h.talk("Katherine: i adopted a greyhound", "Bo: no way")
		h.remember("sam", "Priya is our contact at Acme, our biggest customer.")
		h.remember("sam", "The certificate expires in March")
		h.remember("sam", "주간 회의는 매주 화요일 오전 10시에 열린다")
		h.remember("sam", "กุญแจสำรองของสำนักงานอยู่ในลิ้นชักสีเขียว")
		for query, want := range map[string]string{
			"who do I talk to at Acme":            "Priya",
			"Which greyhound did Kath adopt?":     "greyhound",
			"when does the certficate expire":     "March",
			"Does a certificate expire in March?": "March",
			"회의 언제야":                              "화요일",
			"ลิ้นชักสีเขียว":                      "กุญแจ",
			"กุญแจสำรองอยู่ที่ไหน":                "กุญแจ",
		} {
			if got := h.recall(query, memory.Grounded); !has(got.Results, want) {
				t.Errorf("%q gave %+v", query, got)
			}
		}
		if got := h.mem("recall", "-k", "4", "Where is Katherine going on vacation?"); !strings.Contains(got, "lisbon") {
			t.Errorf("the end of a burst was not offered:\n%s", got)
		}
	})
}

func TestScriptsWithoutSpacesAreFoundInTheLog(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		lines := map[string]string{
			"กุญแจอยู่ในลิ้นชักสีเขียว": "ลิ้นชัก", "ກະແຈຢູ່ໃນລິ້ນຊັກສີຂຽວ": "ລິ້ນຊັກ", "កូនសោនៅក្នុងថតពណ៌បៃតង": "ក្នុងថត", "သော့ကအံဆွဲထဲမှာရှိတယ်": "အံဆွဲ",
		}
		for line := range lines {
			h.Send("sam", line)
		}
		for line, word := range lines {
			if got := h.Owner("log", "--search", word).Stdout; !strings.Contains(got, line) || strings.Count(got, "sam") != 1 {
				t.Errorf("%q gave %q", word, got)
			}
			h.recall(word, memory.Grounded)
		}
	})
}

func TestAReplacementIsNamedOnlyIfItBearsOnTheQuestion(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		source := memory.EventSource(h.Send("sam", "The kiln fires on Mondays, and Kim keeps the van keys"))
		old := h.mem("add", "--source", source, "Kim keeps the van keys")
		h.mem("link", h.remember("sam", "Lee has them now"), "supersedes", old)
		if got := h.recall("van keys", memory.MissingEvidence); !has(got.ReplacedBy, "Lee") {
			t.Errorf("got %+v", got)
		}
		if got := h.recall("kiln firing", memory.MissingEvidence); len(got.ReplacedBy) > 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAnOldFactIsFoundUnderNewerOnesWithItsWords(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		h.Send("sam", "The staging database port is 5433")
		newer := make([]event.Event, 2400)
		for i := range newer {
			words := []string{"staging database", "database port", "staging port"}[i%3]
			newer[i] = event.Event{Type: event.Message, From: "kim", Text: fmt.Sprint(words, " check ", i)}
		}
		h.Must(h.Stream.Record(newer...))
		if got := h.recall("staging database port", memory.Grounded); !has(got.Results[:1], "5433") {
			t.Errorf("got %+v", got)
		}
	})
}
