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

func TestAFolderOnGitHubIsFetchedByItsAddress(t *testing.T) {
	need.Program(t, "git")
	hub := t.TempDir()
	seed := exec.Command("sh", "-ec", `git init -qb next/v2 team/set.git; cd team/set.git; git config uploadpack.allowFilter true
mkdir -p 'all/green tea/ref' all/other; echo other >all/other/SKILL.md; cd 'all/green tea'; echo notes >ref/skill.md
printf '%s\n' --- 'description: d' --- 'Run {baseDir}/brew' >skill.md
git add -A; git -c user.name=sam -c user.email=sam@example.com -c commit.gpgsign=false commit -qm tea`)
	seed.Dir = hub
	must(t, seed.Run())
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url.file://"+hub+"/.insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", "https://github.com/")
	fetch := func(source string) ([]byte, error) {
		argv := Fetch("", source)
		return exec.Command(argv[0], argv[1:]...).Output()
	}
	for _, end := range []string{"tree/next/v2/all/green%20tea/", "blob/next/v2/all/green%20tea/skill.md"} {
		source := "https://github.com/team/set/" + end
		archive, err := fetch(source)
		must(t, err)
		b, err := Unpack(bytes.NewReader(archive))
		must(t, err)
		all := New(files.Folder(t.TempDir()), func(string, func([]byte) bool) bool { return false })
		added, err := all.Add(b, AddOptions{Source: source, Mind: "/mind"})
		if must(t, err); len(added) != 1 {
			t.Fatalf("%s gave %+v", end, added)
		}
		skill, err := all.Get("green-tea")
		if skill.Body != "Run /mind/skills/green-tea/brew" || !all.mind.Has("skills/green-tea/ref/skill.md") {
			t.Errorf("%s gave %+v, %v", end, added, err)
		}
	}
	for _, end := range []string{"tree/none/all", "tree/next/v2/none"} {
		if _, err := fetch("https://github.com/team/set/" + end); err == nil {
			t.Errorf("%s was fetched", end)
		}
	}
}
