package skills

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/need"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWrongSkillInAnArchiveStopsNoOther(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, content := range map[string]string{
		"set/pdf/SKILL.md":   "\ufeff---\r\nname: PDF Tools\r\ndescription: Use when: PDFs\r\nallowed-tools: [Bash]\r\n---\r\nSteps",
		"set/pdf/ref/a.txt":  "reference",
		"set/wrong/SKILL.md": "---\nname: wrong\ndescription: [a]\n---\n",
		"../out/SKILL.md":    "---\nname: out\ndescription: d\n---\n",
	} {
		f, err := w.Create(name)
		must(t, err)
		_, err = io.WriteString(f, content)
		must(t, err)
	}
	must(t, w.Close())
	all := New(files.Folder(t.TempDir()), func(string, func([]byte) bool) bool { return false })
	b, err := Unpack(&archive)
	must(t, err)
	if added, err := all.Add(b, AddOptions{}); len(added) != 1 || err == nil || !strings.Contains(err.Error(), "set/wrong/SKILL.md:3:") {
		t.Fatalf("added %+v, %v", added, err)
	}
	if skill, err := all.Get("pdf-tools"); skill.Description != "Use when: PDFs" || skill.Body != "Steps" || !all.mind.Has("skills/pdf-tools/ref/a.txt") {
		t.Errorf("%+v, %v", skill, err)
	}
	if _, err := all.Add(b, AddOptions{Only: "pdf-tools"}); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Errorf("adding it again: %v", err)
	}
	if all.Remove("..") == nil || all.Remove("pdf-tools") != nil || all.mind.Has("skills/pdf-tools") {
		t.Error("remove took the wrong thing")
	}
}

func TestAFolderAndAGitURLAreFetchedWithoutTheirLinks(t *testing.T) {
	need.Program(t, "git")
	source := t.TempDir()
	must(t, os.WriteFile(filepath.Join(source, mainFile), []byte("---\nname: tea\ndescription: d\n---\n"), 0o600))
	must(t, os.Symlink(mainFile, filepath.Join(source, "link")))
	commit := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=sam -c user.email=sam@example.com -c commit.gpgsign=false commit -qm tea")
	commit.Dir = source
	must(t, commit.Run())
	for _, name := range []string{".", "file://" + source} {
		argv := Fetch(source, name)
		archive, err := exec.Command(argv[0], argv[1:]...).Output()
		must(t, err)
		b, err := Unpack(bytes.NewReader(archive))
		if must(t, err); len(b.files) != 1 || b.files[mainFile].data == nil {
			t.Errorf("%s gave %v", name, b.files)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte("PK\x05\x06"))
	f.Add([]byte("---\nname: a\n---"))
	f.Fuzz(func(t *testing.T, data []byte) {
		b, _ := Unpack(bytes.NewReader(data))
		for name := range b.files {
			if !filepath.IsLocal(name) {
				t.Errorf("kept %q", name)
			}
		}
	})
}
