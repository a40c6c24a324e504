package sandboxtest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mull-agent/mull/internal/need"
)

// Debian returns the archive of a root made by mmdebstrap, which is slow, and so cached. It
// is of this machine's release, whose C library the test binary may need.
func Debian(t testing.TB) string {
	mmdebstrap := need.Program(t, "mmdebstrap")
	release, err := exec.Command("sh", "-c", `. /etc/os-release; printf %s "$VERSION_CODENAME"`).Output()
	must(t, err)
	cache, err := os.UserCacheDir()
	must(t, err)
	path := filepath.Join(cache, "mull", "test-"+string(release)+".tar")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	partial := path + rand.Text() + ".tar"
	defer func() { must(t, os.RemoveAll(partial)) }()
	if said, err := exec.Command(mmdebstrap, "--variant=apt", string(release), partial).CombinedOutput(); err != nil {
		need.Skip(t, "a Debian mirror", fmt.Errorf("%w: %s", err, said[max(len(said)-300, 0):]))
	}
	must(t, os.Rename(partial, path))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
