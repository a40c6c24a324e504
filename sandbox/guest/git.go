package guest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// lfsFilter is what `git lfs install` would write. An image of the machine's programs lacks /etc/gitconfig.
const lfsFilter = `[filter "lfs"]
	clean = git-lfs clean -- %f
	smudge = git-lfs smudge -- %f
	process = git-lfs filter-process
	required = true
`

func (g *guest) gitConfig() string { return filepath.Join(g.dir, "gitconfig") }

// writeGitConfig writes git's system settings, which the agent's own and a repository's override.
func (g *guest) writeGitConfig() error {
	settings := "[include]\n\tpath = /etc/gitconfig\n"
	if g.setup.Name != "" {
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace(g.setup.Name)
		settings += fmt.Sprintf("[user]\n\tname = \"%s\"\n", escaped)
	}
	if _, err := exec.LookPath("git-lfs"); err == nil {
		settings += lfsFilter
	}
	return os.WriteFile(g.gitConfig(), []byte(settings), 0o600)
}
