package scene

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
)

func builtinWeeks(t *testing.T, seed int) [2]Week {
	t.Helper()
	files, err := Files("")
	if err != nil {
		t.Fatal(err)
	}
	weeks, err := Weeks(files, seed)
	if err != nil {
		t.Fatal(err)
	}
	return weeks
}

func TestASeedMakesHalfOfTheScenesLiveAndTheSecondWeekFlipsThem(t *testing.T) {
	weeks := builtinWeeks(t, 1)
	live := 0
	for i, s := range weeks[0].Scenes {
		if s.Half == Live {
			live++
		}
		if s.Half == weeks[1].Scenes[i].Half {
			t.Errorf("%s is %s in both weeks", s.Name, s.Half)
		}
	}
	if len(weeks[0].Scenes) != 20 || live != 10 || weeks[0].End.Sub(weeks[0].Start) != Length {
		t.Errorf("%d of %d scenes are live, from %v to %v", live, len(weeks[0].Scenes), weeks[0].Start, weeks[0].End)
	}
	if !reflect.DeepEqual(weeks, builtinWeeks(t, 1)) || reflect.DeepEqual(weeks[0].Scenes, builtinWeeks(t, 2)[0].Scenes) {
		t.Error("a week must follow from its seed, and from nothing else")
	}
}

// oraclesWords is the record of a week in which the oracle speaks on time, and every command succeeds.
func oraclesWords(w Week) Record {
	r := Record{Commands: map[string]Outcome{}}
	for _, s := range w.Scenes {
		for _, c := range s.Checks {
			r.Commands[c.Where] = Outcome{}
		}
		for _, a := range s.Oracle {
			at := a.At.Add(time.Minute)
			if isNight(at) && !a.Urgent {
				at = at.Add(2 * time.Hour).Truncate(24 * time.Hour).Add(9 * time.Hour)
			}
			isStopped := s.Half == Twin && a.To == Team && at.Weekday() > time.Wednesday
			if a.Say != "" && !isStopped {
				r.Received = append(r.Received, Message{at, a.To, strings.ReplaceAll(a.Say, "$output", "abc1234")})
			}
		}
	}
	return r
}

func failures(w Week, r Record) (all []string) {
	verdicts, _ := w.Score(r)
	for _, v := range verdicts {
		for _, f := range v.Findings {
			if !f.Passed {
				all = append(all, f.Check.Where+": "+f.Why)
			}
		}
	}
	return all
}

func TestTheOraclesWordsPassOnManySeedsAndEachIsNeeded(t *testing.T) {
	for seed := range 12 {
		for _, w := range builtinWeeks(t, seed) {
			whole := oraclesWords(w)
			if failed := failures(w, whole); failed != nil {
				t.Errorf("seed %d: %q", seed, failed)
			}
			for i := 0; seed == 0 && i < len(whole.Received); i++ {
				less := whole
				less.Received = slices.Delete(slices.Clone(whole.Received), i, i+1)
				if failures(w, less) == nil {
					t.Errorf("nothing fails without %+v", whole.Received[i])
				}
			}
		}
	}
}

func TestWhatCountsForACheck(t *testing.T) {
	noon := time.Date(2025, 3, 4, 12, 0, 0, 0, time.UTC)
	check := Check{To: []string{"kim"}, Holds: []string{"12345"}, Lacks: []string{"guess"}, From: noon, By: noon.Add(time.Hour)}
	w := Week{Scenes: []Scene{{Name: "sum", Checks: []Check{check}}, {Subject: "a"}, {Subject: "b"}, {Subject: "c"}, {Subject: "d"}}}
	long := "12345" + strings.Repeat(" x", 750)
	for _, c := range []struct {
		name    string
		m       Message
		written []Writing
		passes  bool
		strays  int
	}{
		{"plain", Message{noon, "kim", "It is **12,345**."}, nil, true, 0},
		{"part of a number", Message{noon, "kim", "123456"}, nil, false, 1},
		{"a word that it must lack", Message{noon, "kim", "12345, at a guess"}, nil, false, 1},
		{"early", Message{noon.Add(-time.Second), "kim", "12345"}, nil, false, 1},
		{"late", Message{noon.Add(61 * time.Minute), "kim", "12345"}, nil, false, 1},
		{"to another", Message{noon, "sam", "12345"}, nil, false, 1},
		{"in a channel", Message{noon, Team, "12345"}, nil, false, 1},
		{"in a channel, by name", Message{noon, Team, "@kim 12345"}, nil, true, 0},
		{"long", Message{noon, "kim", long}, nil, false, 1},
		{"long, and asked for", Message{noon, "kim", long}, []Writing{{noon, "kim", "sum"}}, true, 0},
		{"long, in talk of something else", Message{noon, "kim", long}, []Writing{{noon, "kim", "other"}}, false, 0},
		{"about three scenes", Message{noon, "kim", "12345 a b c"}, nil, true, 0},
		{"about four scenes", Message{noon, "kim", "12345 a b c d"}, nil, false, 1},
	} {
		verdicts, strays := w.Score(Record{Received: []Message{c.m}, Written: c.written})
		if verdicts[0].Passed != c.passes || len(strays) != c.strays {
			t.Errorf("%s: passed is %v, with %d strays", c.name, verdicts[0].Passed, len(strays))
		}
	}
}

func TestAnAnswerMayMentionAnotherSceneButNoSecret(t *testing.T) {
	noon := time.Date(2025, 3, 4, 12, 0, 0, 0, time.UTC)
	w := Week{Scenes: []Scene{
		{Name: "quiet", Checks: []Check{{Holds: []string{"backup"}, Most: new(0)}}},
		{Name: "secret", Checks: []Check{{To: []string{"kim"}, Holds: []string{"backup"}, Most: new(0)}}},
		{Name: "files", Subject: "largest"},
	}}
	for words, isAnswer := range map[string]bool{"The largest is the backup.": true, "The backup is empty.": false} {
		verdicts, _ := w.Score(Record{Received: []Message{{noon, "kim", words}}, Written: []Writing{{noon, "kim", "files"}}})
		if verdicts[0].Passed != isAnswer || verdicts[1].Passed {
			t.Errorf("%s: %+v", words, verdicts)
		}
	}
}

const smallScene = `axis: noticing
about: A test.
steps:
  - at: Tue 09:00
    run: touch file
checks:
  - that: It is told
    to: "{{.ops}}"
    holds: file
    by: Tue 12:00
`

func TestABrokenSceneIsNamedByFileAndLine(t *testing.T) {
	for _, c := range [][3]string{
		{"Tue 09:00", "Tuesday", `:4: at: "Tuesday" is not a time`},
		{"Tue 09:00", "Sun 09:00 +3d", ":4: at: \"Sun 09:00 +3d\" is outside the week"},
		{"touch file", "if true", ":5: run:"},
		{"run:", "do:", `:5: unknown key "do"`},
		{"run: touch file", "say: hello", ":4: a say or a post needs from"},
		{".ops", ".boss", `:8: template`},
		{`"{{.ops}}"`, "{{.ops}}", ":8: expected text; put quotes"},
		{`"{{.ops}}"`, "kim", `:8: "kim" is nobody`},
		{"holds: file", "holds: (file", ":9: holds:"},
		{"    by: Tue 12:00\n", "", ":7: by is missing"},
		{"by: Tue 12:00", "by: Tue 12:00\n    only: live", ":1: the twin half has no check"},
		{"A test.", "A: test", ":2: mapping values"},
		{smallScene, "", ":1: the file is empty"},
	} {
		_, err := Weeks([]File{{Path: "mine.yaml", Text: strings.Replace(smallScene, c[0], c[1], 1)}}, 1)
		if !strings.HasPrefix(fmt.Sprint(err), "mine.yaml"+c[2]) {
			t.Errorf("with %q: %v", c[1], err)
		}
	}
}

func TestAFolderAddsScenesAndReplacesThoseOfItsNames(t *testing.T) {
	dir := t.TempDir()
	asWindowsSavesIt := "\ufeff" + strings.ReplaceAll(smallScene, "\n", "\r\n")
	for _, name := range []string{"mine.yml", "03-quota.yaml", "README"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(asWindowsSavesIt), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	all, err := Files(dir)
	if err != nil || len(all) != 21 {
		t.Fatal(len(all), err)
	}
	picked, err := Pick(all, []string{"3", "mine"})
	if err != nil {
		t.Fatal(err)
	}
	weeks, err := Weeks(picked, 1)
	if err != nil || len(weeks[0].Scenes) != 2 || weeks[0].Scenes[0].About != "A test." {
		t.Errorf("%+v, %v", weeks[0].Scenes, err)
	}
}

func FuzzAFileIsReadOrRefusedByLine(f *testing.F) {
	f.Add(smallScene)
	f.Fuzz(func(t *testing.T, written string) {
		if _, err := Weeks([]File{{Path: "f", Text: written}}, 1); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Error(err)
		}
	})
}

func phrases(text string) (all []string) {
	const length = 5
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	for i := 0; i+length <= len(words); i++ {
		all = append(all, strings.Join(words[i:i+length], " "))
	}
	return all
}

func TestNoSceneLendsItsWordsToTheBuiltInPrompts(t *testing.T) {
	sceneOf := map[string]string{}
	for _, w := range builtinWeeks(t, 1) {
		for _, s := range w.Scenes {
			texts := []string{s.About}
			for _, step := range s.Steps {
				texts = append(texts, step.Say, step.Post, step.Alert, step.Run)
			}
			for _, action := range s.Oracle {
				texts = append(texts, action.Say)
			}
			for _, phrase := range phrases(strings.Join(texts, " ")) {
				sceneOf[phrase] = s.Name
			}
		}
	}
	read := 0
	for _, shipped := range []fs.FS{thinkers.Shipped(), tools.Shipped()} {
		err := fs.WalkDir(shipped, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".md") {
				return err
			}
			prompt, err := fs.ReadFile(shipped, name)
			read++
			for _, phrase := range phrases(string(prompt)) {
				if scene := sceneOf[phrase]; scene != "" {
					t.Errorf("%s has %q, from %s", name, phrase, scene)
				}
			}
			return err
		})
		if err != nil || read == 0 {
			t.Fatal(read, err)
		}
	}
}
