package commands

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/kernel"
)

// A newcomer copies these pages' commands as they stand.
func TestTheCommandsOnTheFirstPagesExist(t *testing.T) {
	shellBlock := regexp.MustCompile("(?s)```sh\n.*?```")
	inBlock, inProse := regexp.MustCompile(`(?m)^mull ([^#\n]+)`), regexp.MustCompile("`mull ([^`]+)`")
	for _, name := range []string{"README.md", "docs/guide.md", "docs/recipes.md"} {
		page, err := os.ReadFile("../../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		blocks := strings.Join(shellBlock.FindAllString(string(page), -1), "\n")
		found := append(inBlock.FindAllStringSubmatch(blocks, -1), inProse.FindAllStringSubmatch(string(page), -1)...)
		if len(found) == 0 {
			t.Errorf("%s has no commands", name)
		}
		for _, match := range found {
			if err := parseCommand(match[1]); err != nil {
				t.Errorf("%s: mull %s: %v", name, match[1], err)
			}
		}
	}
}

// parseCommand checks a command's name and its flags, and runs nothing.
func parseCommand(line string) error {
	words, err := shell.Fields(line, nil)
	if err != nil {
		return err
	}
	c := &cli.Call{Caller: kernel.TheOwner()}
	cmd, rest, err := c.Tree(Program(app.Options{}).Commands(c)).Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
		return fmt.Errorf("%s has no command %q", cmd.CommandPath(), args[0])
	}
	return nil
}
