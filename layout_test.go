package mull

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/mull-agent/mull"

// floorOf says how high a top folder is. A package may import only from its own
// top folder, and from those on lower floors. The root package counts as part of cmd.
func floorOf(top string) (floor int, known bool) {
	floor, known = map[string]int{
		"cmd": 5, ".": 5,
		"tools":  4,
		"loop":   3,
		"memory": 2, "bridges": 2, "thinkers": 2,
		"sandbox":  1,
		"internal": 0,
	}[top]
	return floor, known
}

// mayImport reports whether the package in one folder may import that in another.
func mayImport(from, to string) bool {
	fromTop, _, _ := strings.Cut(from, "/")
	toTop, _, _ := strings.Cut(to, "/")
	if toTop == "." {
		return fromTop == "cmd"
	}
	fromFloor, fromKnown := floorOf(fromTop)
	toFloor, toKnown := floorOf(toTop)
	return fromKnown && toKnown && (fromTop == toTop || toFloor < fromFloor)
}

// sourceFile is a file of the module that is not a test.
type sourceFile struct {
	path, pkg string
	// imports holds the folders of this module that it imports.
	imports []string
}

func sourceFiles(t *testing.T) (all []sourceFile) {
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		file := sourceFile{path: filepath.ToSlash(name), pkg: parsed.Name.Name}
		for _, spec := range parsed.Imports {
			if folder, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`)+"/", module+"/"); ours {
				file.imports = append(file.imports, path.Clean(folder))
			}
		}
		all = append(all, file)
		return nil
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("found %d files: %v", len(all), err)
	}
	return all
}

func TestImportsPointDown(t *testing.T) {
	for _, file := range sourceFiles(t) {
		if isTestKit := strings.HasSuffix(file.pkg, "test"); isTestKit {
			continue
		}
		for _, imported := range file.imports {
			if !mayImport(path.Dir(file.path), imported) {
				t.Errorf("%s imports %s, which is not below it; see docs/architecture.md", file.path, imported)
			}
		}
	}
}

func TestTheRuleRefusesImportsThatPointUpOrAcross(t *testing.T) {
	for _, pair := range [][2]string{
		{"internal/kernel", "sandbox"}, {"memory", "bridges"}, {"thinkers", "memory/life"}, {"loop/jobs", "tools"},
		{"tools", "cmd/mull/app"}, {"tools", "."}, {"elsewhere", "internal/text"},
	} {
		if mayImport(pair[0], pair[1]) {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

func TestNoTwoPackagesShareAName(t *testing.T) {
	folderOf := map[string]string{}
	for _, file := range sourceFiles(t) {
		folder := path.Dir(file.path)
		if other, taken := folderOf[file.pkg]; taken && other != folder && file.pkg != "main" {
			t.Fatalf("%s and %s are both named %s", other, folder, file.pkg)
		}
		folderOf[file.pkg] = folder
	}
}
