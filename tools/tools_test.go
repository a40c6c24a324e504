package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/internal/text"
)

func TestTheIndexIsBoundedAndDescribesTheNewest(t *testing.T) {
	var entries []Entry
	for i := range 1000 {
		entries = append(entries, Entry{Name: fmt.Sprint("tool", i), Description: "Does </index> a thing.", Modified: time.Unix(int64(i), 0)})
	}
	for _, tokens := range []int{60, 150, 2000} {
		index := Index("Tools:", "mull tools", entries, tokens)
		if text.Tokens(index) > tokens || !strings.Contains(index, "- tool999: Does &lt;") || !strings.Contains(index, "1000 in all") {
			t.Errorf("in %d tokens: %s", tokens, index)
		}
	}
}

func TestNoCollectionCrowdsOutTheShippedDescriptions(t *testing.T) {
	entries := []Entry{{Name: "research", Description: "Answer with cited sources.", Shipped: true}}
	for i := range 200 {
		entries = append(entries, Entry{Name: fmt.Sprint("skill", i), Description: strings.Repeat("word ", 200), Modified: time.Unix(1, 0)})
	}
	index := Index("Skills:", "mull skill list", entries, 400)
	if !strings.Contains(index, "- research: Answer with cited sources.") || !strings.Contains(index, "- skill0: word") {
		t.Errorf("with 200 others: %s", index)
	}
	if index := Index("Skills:", "mull skill list", entries[:8], 500); strings.Count(index, "\n- ") != 8 {
		t.Errorf("descriptions were left out, although shorter ones fit: %s", index)
	}
}

func starter(t *testing.T, name string, args ...string) (string, bool) {
	t.Helper()
	said, err := exec.Command(need.Program(t, "bash"), append([]string{"builtin/tools/" + name}, args...)...).CombinedOutput()
	return string(said), err == nil
}

func TestReplaceAndView(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a file")
	if err := os.WriteFile(file, []byte("aaa\né [x]*\nend\n\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for old, want := range map[string]string{"aa": "more than once", "a?a": "is not in"} {
		if said, ok := starter(t, "replace", file, old, "new"); ok || !strings.Contains(said, want) {
			t.Errorf("replacing %q: %s", old, said)
		}
	}
	said, _ := starter(t, "replace", file, "[x]*\nend", `& \1 $x`)
	if data, err := os.ReadFile(file); string(data) != "aaa\né & \\1 $x\n\n" {
		t.Errorf("%s left %q, %v", said, data, err)
	}
	if said, _ := starter(t, "view", file, "2", "2"); said != "     2  é & \\1 $x\n[3 lines in all]\n" {
		t.Errorf("view: %q", said)
	}
	if said, ok := starter(t, "view", file, "9"); ok {
		t.Errorf("past the end: %q", said)
	}
}

func TestStarterToolsPassShellcheck(t *testing.T) {
	check := exec.Command(need.Program(t, "shellcheck"), "browse", "delegate", "gh", "lib/run", "page", "read", "replace", "search", "view")
	check.Dir = "builtin/tools"
	if said, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}
