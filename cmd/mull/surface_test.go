package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func TestTheSurfaceIsCurrentAndLosesNothing(t *testing.T) {
	const path = "testdata/homes/surface.txt"
	offered := slices.Concat(commandsAndFlags(t), configKeys("", reflect.TypeFor[config.Config]()), jsonFields(t), routes(t))
	promised := strings.FieldsFunc(read(t, path), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			t.Errorf("a release offered this, and it has gone: %s", line)
		}
	}
	for _, line := range offered {
		command, takesJSON := strings.CutSuffix(strings.TrimPrefix(line, "flag "), " --json")
		if takesJSON && !slices.ContainsFunc(offered, func(field string) bool { return strings.HasPrefix(field, "json "+command+" .") }) {
			t.Errorf("the fields of `mull %s --json` are not listed; have it print some in testdata/homes/json.txt", command)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(offered, promised))))
	if os.Getenv("MULL_TEST_UPDATE") != "" {
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(all) != len(promised) {
		t.Errorf("%s lacks what is new; run `make docs`", path)
	}
}

// commandsAndFlags reads the reference, which another test keeps true to the tree.
func commandsAndFlags(t *testing.T) (lines []string) {
	var command string
	pattern := regexp.MustCompile("(?m)^### `mull((?: [a-z][a-z-]*)+)[ `]|^ +(?:(-\\w), )?(--[a-z-]+)")
	for _, found := range pattern.FindAllStringSubmatch(read(t, "../../docs/commands.md"), -1) {
		if found[1] != "" {
			command, lines = found[1], append(lines, "command"+found[1])
		}
		for _, flag := range found[2:] {
			if flag != "" {
				lines = append(lines, "flag"+command+" "+flag)
			}
		}
	}
	return lines
}

// routes reads the patterns that the web app's source registers.
func routes(t *testing.T) (lines []string) {
	pattern := regexp.MustCompile(`"((?:GET|POST|PUT|DELETE) /[^" ]*)"`)
	for _, glob := range []string{"dashboard/*.go", "dashboard/pages/*.go"} {
		paths, err := filepath.Glob(glob)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			for _, found := range pattern.FindAllStringSubmatch(read(t, path), -1) {
				lines = append(lines, "route "+found[1])
			}
		}
	}
	return lines
}

func configKeys(prefix string, kind reflect.Type) (lines []string) {
	for kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Slice {
		kind = kind.Elem()
	}
	if kind.Kind() != reflect.Struct {
		return nil
	}
	for field := range kind.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" && name != "-" {
			lines = append(append(lines, "config "+prefix+name), configKeys(prefix+name+".", field.Type)...)
		}
	}
	return lines
}

// jsonFields lists the fields that commands print: those of json.txt on a
// released home, and those of json-running.txt with a daemon.
func jsonFields(t *testing.T) []string {
	return slices.Concat(copyOf(t, "1").fields("json.txt"), running(t).fields("json-running.txt"))
}

// echoOrAbstain echoes, except that it gives `mem ask` a verdict.
func echoOrAbstain(r modeltest.Request) modeltest.Reply {
	if r.Thinker == "check" {
		return modeltest.Reply{Text: `{"passages": []}`}
	}
	return modeltest.Echo(r)
}

// running starts a daemon in a new home.
func running(t *testing.T) released {
	r, server := released{t, t.TempDir()}, modeltest.NewServer(echoOrAbstain)
	t.Cleanup(server.Close)
	tables := fmt.Sprintf("[sandbox]\nkind = 'local'\n[web]\nlisten = '127.0.0.1:0'\npublic_url = 'https://mull.example.com'\n"+
		"[unprompted]\nper_day = 0\n[[mcp]]\nname = 'memory'\ncommand = ['mull', '--home', %q, 'mem', 'serve']\n", r.home)
	if err := config.Create(r.home, "name = 'ada'\ntimezone = 'UTC'\n"+server.TOML()+tables); err != nil {
		t.Fatal(err)
	}
	if err := files.Folder(r.home).Write("mind/thinkers/ticker/prompt.md", strings.NewReader("---\nevery: 24h\n---\nSay the time.\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := files.Folder(r.home).Write("desk/site/index.html", strings.NewReader("Hello"), 0o644); err != nil {
		t.Fatal(err)
	}
	daemon := exec.Command("mull", "--home", r.home, "run", "--quiet")
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(daemon.Process.Signal(syscall.SIGTERM), daemon.Wait()); err != nil {
			t.Error(err)
		}
	})
	if err := trial.Until(t.Context(), "the daemon", func() bool { return strings.Contains(r.run("status --json"), `"running":true`) }); err != nil {
		t.Fatal(err)
	}
	if out, err := r.try("say --to owner unasked"); err == nil {
		t.Fatalf("nothing was held back for `mull held` to list: %s", out)
	}
	return r
}

// fields runs each "COMMAND: ARGUMENTS" of a list with --json. OUT stands for
// a new file, and ID for the id that the command before printed.
func (r released) fields(list string) (lines []string) {
	var id string
	for line := range strings.Lines(read(r.t, "testdata/homes/"+list)) {
		name, args, _ := strings.Cut(strings.TrimSpace(line), ":")
		out := r.run(name + " --json " + strings.NewReplacer("OUT", r.home+".tgz", "ID", id).Replace(args))
		id = strings.Trim(string(event.Unpack[map[string]json.RawMessage]([]byte(out))["id"]), `"`)
		for object := range strings.Lines(out) {
			lines = append(lines, fieldsOf("json "+name+" ", json.RawMessage(object))...)
		}
	}
	return lines
}

func fieldsOf(prefix string, value json.RawMessage) (lines []string) {
	for _, item := range event.Unpack[[]json.RawMessage](value) {
		lines = append(lines, fieldsOf(prefix, item)...)
	}
	for name, inner := range event.Unpack[map[string]json.RawMessage](value) {
		lines = append(lines, prefix+"."+name)
		if !slices.Contains([]string{"data", "detail", "schema"}, name) { // which are the stream's format, or an MCP server's
			lines = append(lines, fieldsOf(prefix+"."+name, inner)...)
		}
	}
	return lines
}
