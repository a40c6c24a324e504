package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/mull-agent/mull/sandbox/internal/wire"
)

// paths are a sandbox's folders as its blocks see them.
type paths struct{ mind, desk, home, run string }

func (s Spec) paths(isolated bool) paths {
	if isolated {
		return paths{"/mind", "/desk", HomePath, RunPath}
	}
	// Not the host's TMPDIR, which can be too long for a socket's name.
	return paths{s.Mind, s.Desk, filepath.Join(s.State, "home"), "/tmp"}
}

func (s Spec) setup(isolated bool) wire.Setup {
	p := s.paths(isolated)
	return wire.Setup{
		Name: s.Name,
		Dir:  p.desk,
		Run:  p.run,
		Path: []string{p.mind + "/tools", p.home + "/.local/bin"},
		Env:  append(s.environment(), "MULL_MIND="+p.mind, "MULL_DESK="+p.desk, "HOME="+p.home),
	}
}

// environment is what every block has, wherever its folders are.
func (s Spec) environment() []string {
	return []string{
		"TZ=" + cmp.Or(s.Timezone, "UTC"), "LANG=C.UTF-8", "TERM=dumb", "PAGER=cat",
		"USER=agent", "EMAIL=agent@mull.invalid", // git will not commit without an address
		"TAR_OPTIONS=--no-same-owner", // root without capabilities cannot give files away
	}
}

// launch makes the host's folders and describes the next guest.
func (b *Box) launch(isolated bool) (Launch, error) {
	s := b.spec
	host, inside := s.paths(false), s.paths(true)
	for _, dir := range []string{host.mind, host.desk, host.home} {
		if !filepath.IsAbs(dir) {
			return Launch{}, fmt.Errorf("the sandbox's folder %q is not an absolute path", dir)
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return Launch{}, fmt.Errorf("making the sandbox's folders: %w", err)
		}
	}
	l := Launch{Spec: s, Warn: b.warn, http: b.host.HTTP, progress: io.Discard}
	if !isolated {
		return l, nil
	}
	program, err := linuxGuest()
	if err != nil {
		return Launch{}, err
	}
	if l.Packages, err = b.packages(); err != nil {
		return Launch{}, err
	}
	l.Mounts = append([]Mount{
		{program, GuestPath, true},
		{host.mind, inside.mind, s.MindReadOnly},
		{host.desk, inside.desk, false},
		{host.home, inside.home, false},
	}, s.Mounts...)
	return l, nil
}

// linuxGuest returns the host path of a mull program that can run in a Linux sandbox.
func linuxGuest() (string, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find mull's own program (%w); run `make build` and start mull again", err)
	}
	if runtime.GOOS == "linux" {
		return path, nil
	}
	path = filepath.Join(filepath.Dir(path), "mull-guest")
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("the sandbox's guest is missing (%w); run `make build`, and keep mull-guest beside mull",
			err)
	}
	return path, nil
}
