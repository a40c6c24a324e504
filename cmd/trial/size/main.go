// Size counts mull's lines of Go, without blank lines, comments and tests: first in
// the packages that the harness links, and then in each package that only mull does.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/scanner"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	module  = "github.com/mull-agent/mull"
	harness = module + "/cmd/trial/harness"
	program = module + "/cmd/mull"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "size:", err)
		os.Exit(1)
	}
}

func run() error {
	inHarness, err := linked(harness)
	if err != nil {
		return err
	}
	inProgram, err := linked(program)
	if err != nil {
		return err
	}
	features := maps.Clone(inProgram)
	maps.DeleteFunc(features, func(name string, _ int) bool { return inHarness[name] != 0 })

	printTable("The harness", inHarness)
	printTable("The features", features)
	fmt.Printf("%6d  mull, in all\n", total(inProgram))
	return nil
}

func printTable(title string, lines map[string]int) {
	fmt.Printf("%6d  %s\n", total(lines), title)
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		fmt.Printf("%6d      %s\n", lines[name], name)
	}
	fmt.Println()
}

func total(lines map[string]int) (sum int) {
	for _, n := range lines {
		sum += n
	}
	return sum
}

// linked returns the lines of code in each of this module's packages that a program links.
func linked(name string) (map[string]int, error) {
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles", name)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, err
	}
	lines := map[string]int{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p struct {
			ImportPath, Dir string
			GoFiles         []string
		}
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		folder, ours := strings.CutPrefix(p.ImportPath+"/", module+"/")
		if !ours {
			continue
		}
		for _, file := range p.GoFiles {
			source, err := os.ReadFile(filepath.Join(p.Dir, file))
			if err != nil {
				return nil, err
			}
			lines[path.Clean(folder)] += codeLines(source)
		}
	}
	return lines, nil
}

// codeLines counts the lines that hold any part of a token.
func codeLines(source []byte) int {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(file, source, nil, 0)
	lines := map[int]bool{}
	for {
		pos, kind, literal := s.Scan()
		if kind == token.EOF {
			return len(lines)
		}
		if kind == token.SEMICOLON {
			continue // the scanner adds one at the end of most lines
		}
		for i := range strings.Count(literal, "\n") + 1 {
			lines[file.Line(pos)+i] = true
		}
	}
}
