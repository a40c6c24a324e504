// Package system is what backends borrow from the machine: its processes, and a
// read-only view of its programs that leaves out its settings and its users' files.
package system

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/sandbox"
)

// Link is a symbolic link in the sandbox's root.
type Link struct{ Path, Target string }

// Programs returns what it takes to run this machine's programs in an empty
// root. It fails if that would show home.
func Programs(home string) (mounts []sandbox.Mount, links []Link, err error) {
	paths := []string{
		"/usr", "/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/os-release",
		"/etc/protocols", "/etc/services",
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates",
		"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/crypto-policies",
		// Debian's Chromium, matplotlib and ImageMagick do not start, or lose formats, without these.
		"/etc/chromium.d", "/etc/matplotlibrc", "/etc/ImageMagick-6", "/etc/ImageMagick-7", "/etc/mime.types",
		"/var/cache/fontconfig",
	}
	for _, path := range []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64"} {
		if target, err := os.Readlink(path); err == nil {
			links = append(links, Link{path, target})
		} else {
			paths = append(paths, path)
		}
	}
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	for _, path := range paths {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue // this machine has no such thing
		}
		if files.Within(home, resolved) {
			return nil, nil, fmt.Errorf("the home %s is inside %s, which this sandbox can read; "+
				"move the home, or use Docker with an image of its own", home, path)
		}
		mounts = append(mounts, sandbox.Mount{Host: resolved, Path: path, ReadOnly: true})
	}
	return mounts, links, nil
}

// Names writes the files that name the sandbox's user and machine, without
// which git, ssh and whoami fail, and returns their mounts.
func Names(spec sandbox.Spec, uid, gid int) ([]sandbox.Mount, error) {
	agent := fmt.Sprintf("agent:x:%d:%d:agent:%s:/bin/bash\n", uid, gid, sandbox.HomePath)
	files := []struct{ name, text string }{
		{"passwd", agent + "root:x:0:0:root:/root:/bin/bash\n"},
		{"group", fmt.Sprintf("agent:x:%d:\nroot:x:0:\n", gid)},
		{"hosts", "127.0.0.1 localhost mull\n::1 localhost\n"},
	}
	var mounts []sandbox.Mount
	for _, file := range files {
		path := filepath.Join(spec.State, file.name)
		mounts = append(mounts, sandbox.Mount{Host: path, Path: "/etc/" + file.name, ReadOnly: true})
		if old, err := os.ReadFile(path); err == nil && string(old) == file.text {
			continue // a running guest may be reading it
		}
		if err := os.WriteFile(path, []byte(file.text), 0o644); err != nil {
			return nil, err
		}
	}
	return mounts, nil
}
