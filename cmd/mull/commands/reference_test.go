package commands

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/kernel"
)

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	const path, mark = "../../../docs/commands.md", "<!-- `make docs` writes the rest from the command tree. -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, list, _ := strings.Cut(string(page), mark)
	if os.Getenv("MULL_TEST_UPDATE") != "" {
		if err := os.WriteFile(path, []byte(head+mark+reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if list != reference() {
		t.Error("docs/commands.md is out of date; run `make docs`")
	}
}

func reference() string {
	c := &cli.Call{Caller: kernel.TheOwner()}
	root := c.Tree(Program(app.Options{}).Commands(c))
	var out strings.Builder
	for _, group := range root.Groups() {
		fmt.Fprintf(&out, "\n## %s\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describeCommand(&out, cmd)
			}
		}
	}
	return out.String()
}

func describeCommand(out *strings.Builder, cmd *cobra.Command) {
	if cmd.Hidden {
		return
	}
	if cmd.Annotations != nil {
		who := ""
		if cmd.Annotations[cli.AgentMark] != "" {
			who = " Open to the agent."
		}
		fmt.Fprintf(out, "\n### `%s`\n\n%s.%s\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"), strings.NewReplacer("<", "&lt;").Replace(cmd.Short), who)
		if more := strings.Trim(cmd.LocalNonPersistentFlags().FlagUsages()+"\n"+cmd.Example, "\n"); more != "" {
			fmt.Fprintf(out, "\n```\n%s\n```\n", more)
		}
	}
	for _, child := range cmd.Commands() {
		describeCommand(out, child)
	}
}
