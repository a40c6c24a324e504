package mull

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/event"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// exampleFiles returns the files that the feature in CONTRIBUTING.md adds or changes, with their contents.
func exampleFiles(t *testing.T) map[string]string {
	contents := map[string]string{}
	var name string
	nameOrBlock := regexp.MustCompile("(?ms)^`([\\w/]+\\.go)`:$|^```(go|diff)\n(.*?)^```$")
	for _, found := range nameOrBlock.FindAllStringSubmatch(read(t, "CONTRIBUTING.md"), -1) {
		switch kind, block := found[2], found[3]; kind {
		case "":
			name = found[1]
		case "go":
			contents[name] = block
		case "diff":
			if contents[name] == "" {
				contents[name] = strings.Replace(read(t, name), "import (", "import (\n\""+module+"/loop/focus\"", 1)
			}
			// The line before is matched without its spacing, which gofmt changes.
			before, added, _ := strings.Cut(block, "\n+")
			words := strings.Fields(regexp.QuoteMeta(before))
			at := regexp.MustCompile(strings.Join(words, " +") + "\n").FindStringIndex(contents[name])
			if at == nil {
				t.Fatalf("%s has no line %q", name, before)
			}
			contents[name] = contents[name][:at[1]] + added + contents[name][at[1]:]
		}
	}
	return contents
}

func TestTheFeatureInTheGuideCompilesAndPassesItsTest(t *testing.T) {
	dir := t.TempDir()
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for name, content := range exampleFiles(t) {
		overlay.Replace[name] = filepath.Join(dir, strings.ReplaceAll(name, "/", "-"))
		if err := os.WriteFile(overlay.Replace[name], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	overlayFile, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "focus.test")
	if err := os.WriteFile(overlayFile, event.Pack(overlay), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlayFile, "-o", binary, "./loop/focus")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if out, err := exec.CommandContext(t.Context(), binary, "-test.v").CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Errorf("%v: %s", err, out)
	}
}

func TestEachFunctionInTheTourIsWhereItSays(t *testing.T) {
	mention := regexp.MustCompile("`(?:(\\w+)\\.)?(\\w+)`\\s+\\(`([\\w/]+\\.go)`\\)")
	mentions := mention.FindAllStringSubmatch(read(t, "docs/architecture.md"), -1)
	if len(mentions) == 0 {
		t.Fatal("the tour names no function")
	}
	for _, m := range mentions {
		receiver, function, file := m[1], m[2], m[3]
		declaration := "func " + function + "("
		if receiver != "" {
			declaration = receiver + ") " + function + "("
		}
		if !strings.Contains(read(t, file), declaration) {
			t.Errorf("%s has no %s", file, m[0])
		}
	}
}
