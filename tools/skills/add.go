package skills

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
)

// An archive may hold this much, packed or unpacked.
const (
	maxArchive = 64 << 20
	maxFiles   = 10_000
)

var errTooLarge = errors.New("it is over the limit of 64 MiB or 10,000 files; name the folder of one skill")

// Fetch returns the command that prints a source, seen from dir, as an archive. It is run where
// the caller is, so the kernel never opens a path or a URL that the agent names.
func Fetch(dir, source string) []string {
	const script = `set -e
cd "$2"
if [ -d "$1" ]; then exec tar -C "$1" --exclude=.git --exclude=node_modules -cf - .; fi
if [ -f "$1" ]; then exec cat -- "$1"; fi
case $1 in
http*://*.zip | http*://*.tar | http*://*.tar.gz | http*://*.tgz | http*://*.skill)
	exec curl -fsSL --max-time 120 -- "$1" ;;
*://* | *@*:*) ;;
*) echo "there is no such file or folder" >&2; exit 1 ;;
esac
clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
GIT_TERMINAL_PROMPT=0 git clone -q --depth 1 -- "$1" "$clone" >&2
tar -C "$clone" --exclude=.git -cf - .`
	return []string{"sh", "-c", script, "sh", source, cmp.Or(dir, ".")}
}

type file struct {
	data []byte
	mode fs.FileMode
}

// Bundle is an archive's regular files. Links, and paths that lead out of it, are left out.
type Bundle struct {
	files map[string]file
	size  int64
}

func (b *Bundle) add(name string, mode fs.FileMode, content io.Reader) error {
	name = path.Clean(name)
	macMetadata := strings.HasPrefix(path.Base(name), "._")
	inGit := slices.Contains(strings.Split(name, "/"), ".git")
	if !mode.IsRegular() || !fs.ValidPath(name) || macMetadata || inGit {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(content, maxArchive-b.size+1))
	b.size += int64(len(data))
	if b.size > maxArchive || len(b.files) >= maxFiles {
		return errTooLarge
	}
	b.files[name] = file{data, 0o644 | mode&0o111}
	return err
}

// Unpack reads a zip or tar archive.
func Unpack(archive io.Reader) (*Bundle, error) {
	data, err := io.ReadAll(io.LimitReader(archive, maxArchive+1))
	b := &Bundle{files: map[string]file{}}
	switch {
	case err != nil:
	case len(data) > maxArchive:
		err = errTooLarge
	case bytes.HasPrefix(data, []byte("PK")):
		err = b.addZip(data)
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		err = b.addGzippedTar(data)
	case isTar(data):
		err = b.addTar(bytes.NewReader(data))
	default:
		err = errors.New("it is not a folder, or a zip or tar archive; name the folder that holds the SKILL.md")
	}
	return b, err
}

func isTar(data []byte) bool {
	const magic, offset = "ustar", 257
	return len(data) > offset+len(magic) && bytes.HasPrefix(data[offset:], []byte(magic))
}

func (b *Bundle) addGzippedTar(data []byte) error {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return b.addTar(io.LimitReader(plain, 2*maxArchive)) // with room for the headers and padding
}

func (b *Bundle) addZip(data []byte) error {
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for _, f := range r.File {
		content, err := f.Open()
		if err != nil {
			return err
		}
		err = b.add(strings.ReplaceAll(f.Name, `\`, "/"), f.Mode(), content)
		err = errors.Join(err, content.Close())
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) addTar(archive io.Reader) error {
	r := tar.NewReader(archive)
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := b.add(header.Name, fs.FileMode(header.Mode).Perm(), r); err != nil {
			return err
		}
	}
}

// AddOptions say how to add skills.
type AddOptions struct {
	// Source names the archive in errors, and a skill that has no other name.
	Source string
	// Only, if set, is the one skill to take from a collection.
	Only    string
	Replace bool
}

// Add installs every skill in an archive, each whole or not at all. Those that
// are wrong make up the error, and do not stop the rest.
func (s *Skills) Add(b *Bundle, opts AddOptions) (added []Skill, err error) {
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		dir := path.Dir(name)
		content := b.files[name].data
		if path.Base(name) != mainFile || b.insideSkill(dir) {
			continue
		}
		skill, skillErr := parse(name, content)
		folderName := path.Base(path.Join(strings.TrimSuffix(opts.Source, ".git"), dir))
		skill.Name = cmp.Or(slug(skill.Name), slug(folderName), "skill")
		skill.Problem = ""
		switch {
		case opts.Only != "" && skill.Name != opts.Only:
			continue
		case skillErr != nil:
		case len(content) > maxText:
			skillErr = fmt.Errorf("%s:1: it is over the limit of 256 KiB", name)
		default:
			skillErr = s.install("skills/"+skill.Name, dir, b.files, opts.Replace)
		}
		if skillErr == nil {
			added = append(added, skill)
		}
		err = errors.Join(err, skillErr)
	}
	if len(added) == 0 && err == nil {
		err = fmt.Errorf("%s holds no %s", opts.Source, path.Join(opts.Only, mainFile))
	}
	return added, err
}

func (b *Bundle) insideSkill(dir string) bool {
	for dir != "." {
		dir = path.Dir(dir)
		if _, ok := b.files[path.Join(dir, mainFile)]; ok {
			return true
		}
	}
	return false
}

func slug(name string) string {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	words := strings.FieldsFunc(strings.ToLower(name), separates)
	joined := []rune(strings.Join(words, "-"))
	return string(joined[:min(len(joined), longestName)])
}

func (s *Skills) install(to, from string, files map[string]file, replace bool) error {
	if s.mind.Has(to) && !replace {
		return fmt.Errorf("%s is there already; add --force to replace it", to)
	}
	return s.mind.Do(func(root *os.Root) (err error) {
		temp := "skills/.mull-" + rand.Text()
		defer func() { err = errors.Join(err, root.RemoveAll(temp)) }()
		for name, f := range files {
			name, inside := strings.CutPrefix(name, from+"/")
			if !inside && from != "." {
				continue
			}
			name = path.Join(temp, name)
			if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
				return err
			}
			if err := root.WriteFile(name, f.data, f.mode); err != nil {
				return err
			}
		}
		if err := root.RemoveAll(to); err != nil {
			return err
		}
		return root.Rename(temp, to)
	})
}
