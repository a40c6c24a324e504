package tools_test

import (
	"strings"
	"testing"
)

func TestTheBranchWatcherReportsEachNewBranchOnce(t *testing.T) {
	b := start(t, "", "git")
	b.prints(`git init -q -b main team && cd team && echo one >f && git add f && git commit -qm first && git branch old
cd .. && git clone -q team app && bash "$MULL_MIND/skills/watch-branches/install" app 57`, "has run once")
	const watch = `bash "$MULL_MIND/thinkers/branches-57/run"`
	b.prints(`cd team && git checkout -qb 'fix/$(date)' && echo two >>f && git commit -qam second
for n in $(seq 11); do git branch "more-$n" main; done`)

	first := b.prints(watch, "fix/$(date), at", "second", "+two")
	second := b.prints(watch)
	if strings.Count(first, "New branch") != 10 || strings.Count(second, "New branch") != 2 || strings.Contains(first, " old,") {
		t.Errorf("the first run printed:\n%s\nand the second:\n%s", first, second)
	}
	if third := b.prints(watch); third != "" {
		t.Errorf("the third run printed:\n%s", third)
	}
}
