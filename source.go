// Package mull holds the source of this build, for `mull self`. The program is in cmd/mull.
package mull

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
)

// Folders are named, so that nothing else in a checkout, such as a build or a
// home with its keys, ends up in the binary. The globs keep the unpacked tree
// building when a folder is missed, and a test then says which.
//
//go:embed bridges cmd docs internal loop memory sandbox scripts thinkers tools
//go:embed *.go */*.go */*/*.go go.mod go.sum compose.yaml [A-Z]* .ci .eslintrc.json .gitignore .golangci.yml
var source embed.FS

// Unpack writes the source into a new folder under root.
func Unpack(root *os.Root, dir string) error {
	if err := root.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return root.Mkdir(path.Join(dir, name), 0o755)
		}
		data, err := source.ReadFile(name)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(data, []byte("#!")) {
			mode = 0o755
		}
		file, err := root.OpenFile(path.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return errors.Join(err, file.Close())
	})
}
