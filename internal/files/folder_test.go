package files_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/mull-agent/mull/internal/files"
)

func TestOnlySmallRegularFilesInsideAreReadOrWritten(t *testing.T) {
	inside, outside := t.TempDir(), t.TempDir()
	f := files.Folder(inside)
	err := errors.Join(os.WriteFile(outside+"/file", []byte("mine"), 0o600), os.Symlink(outside+"/file", inside+"/link"),
		os.Symlink(outside, inside+"/away"), syscall.Mkfifo(inside+"/pipe", 0o600), f.Write("a/b", strings.NewReader("12345"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"link", "away/file", "pipe", "a", "a/b", outside + "/file"} {
		if data, err := f.Read(name, 4); err == nil {
			t.Errorf("read %q from %s", data, name)
		}
	}
	if data, err := f.Read("a/b", 5); string(data) != "12345" {
		t.Errorf("read %q: %v", data, err)
	}
	if f.Write("away/file", strings.NewReader("new"), 0o644) == nil || f.Write("link", strings.NewReader("new"), 0o644) != nil {
		t.Error("a write must replace a link, and never follow one out")
	}
	if data, err := os.ReadFile(outside + "/file"); string(data) != "mine" {
		t.Errorf("the file outside holds %q: %v", data, err)
	}
}

func TestWithinGoesByWholeNames(t *testing.T) {
	for _, c := range []struct {
		name, dir string
		want      bool
	}{
		{"a/b", "a", true}, {"a", "a", true}, {"a", ".", true}, {"/a", "/", true},
		{"ab", "a", false}, {"a", "a/b", false}, {"/ab", "/a", false},
	} {
		if got := files.Within(c.name, c.dir); got != c.want {
			t.Errorf("Within(%q, %q) = %v", c.name, c.dir, got)
		}
	}
}
