package pages

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/mull-agent/mull/internal/files"
)

// A place is a file or a folder, on the desk or in the mind. The agent writes both,
// so everything there is reached through package files, which no link leads out of.
type place struct {
	folder files.Folder
	// root is "desk" or "mind", and mounted is where the sandbox has it.
	root, mounted string
	// name is the path within it, which is "." for the whole.
	name string
}

func (v *request) desk() place { return place{v.home.Desk, "desk", v.home.Box.Info().Desk, "."} }

func (v *request) mind() place { return place{v.home.Mind, "mind", v.home.Box.Info().Mind, "."} }

var errNoFile = notFoundError{errors.New("there is no such file or folder")}

// inPath returns the place below p that the address names.
func (v *request) inPath(p place) (place, error) {
	name := strings.TrimSuffix(v.r.PathValue("path"), "/")
	if name != "" && !fs.ValidPath(name) {
		return p, errNoFile
	}
	return p.join(name), nil
}

// fromSandbox returns the place that the agent knows by an absolute path.
func (v *request) fromSandbox(absolute string) (_ place, ok bool) {
	absolute = path.Clean(absolute)
	for _, p := range []place{v.desk(), v.mind()} {
		if p.mounted != "" && files.Within(absolute, p.mounted) {
			return p.join(strings.TrimPrefix(absolute, p.mounted)), true
		}
	}
	return place{}, false
}

// resolve returns the place that a text in a folder names, if there is anything there.
func (v *request) resolve(dir place, written string) (p place, ok bool) {
	p, ok = dir.join(written), true
	if path.IsAbs(written) {
		p, ok = v.fromSandbox(written)
	}
	return p, ok && fs.ValidPath(p.name) && p.folder.Has(p.name)
}

func (p place) join(name string) place {
	p.name = path.Join(p.name, name)
	return p
}

func (p place) parent() place { return p.join("..") }

func (p place) inSandbox() string { return path.Join(p.mounted, p.name) }

// stat follows a link only if it stays inside the folder.
func (p place) stat() (info fs.FileInfo, err error) {
	err = p.folder.Do(func(root *os.Root) error {
		info, err = root.Stat(p.name)
		return err
	})
	return info, err
}

func (p place) addressUnder(kind string) string {
	if p.name == "." {
		p.name = ""
	}
	return (&url.URL{Path: "/" + p.root + "/" + kind + "/" + p.name}).EscapedPath()
}

// Address is that of its page.
func (p place) Address() string { return p.addressUnder("files") }

// Raw is the address of its bytes.
func (p place) Raw() string { return p.addressUnder("raw") }

// Editor is the address at which a file of the mind is edited.
func (p place) Editor() string { return p.addressUnder("edit") }

// Root is "desk" or "mind".
func (p place) Root() string { return p.root }

// Path is its path from there.
func (p place) Path() string { return p.name }
