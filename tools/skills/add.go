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
	// Mind is where blocks see the mind, for filling in BaseDir.
	Mind string
}

// Add installs every skill in an archive, each whole or not at all. Those that
// are wrong make up the error, and do not stop the rest.
func (s *Skills) Add(b *Bundle, opts AddOptions) (added []Skill, err error) {
	b.capitalise()
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		dir := path.Dir(name)
		content := b.files[name].data
		if path.Base(name) != mainFile || b.insideSkill(dir) {
			continue
		}
		skill, skillErr := parse(name, content)
		folderName := path.Base(path.Join(folderOf(opts.Source), dir))
		skill.Name = cmp.Or(slug(skill.Name), slug(folderName), "skill")
		skill.Problem = ""
		switch {
		case opts.Only != "" && skill.Name != opts.Only:
			continue
		case skillErr != nil:
		case len(content) > maxText:
			skillErr = fmt.Errorf("%s:1: it is over the limit of 256 KiB", name)
		default:
			skillErr = s.install("skills/"+skill.Name, dir, b.files, opts)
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

// capitalise renames each skill.md that is a skill's main file, and not one of another skill's references.
func (b *Bundle) capitalise() {
	outermostFirst := func(x, y string) int { return strings.Count(x, "/") - strings.Count(y, "/") }
	for _, name := range slices.SortedFunc(maps.Keys(b.files), outermostFirst) {
		dir := path.Dir(name)
		proper := path.Join(dir, mainFile)
		if _, taken := b.files[proper]; !taken && strings.EqualFold(name, proper) && !b.insideSkill(dir) {
			b.files[proper] = b.files[name]
			delete(b.files, name)
		}
	}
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

func (s *Skills) install(to, from string, files map[string]file, opts AddOptions) error {
	if s.mind.Has(to) && !opts.Replace {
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
			if path.Ext(name) == ".md" {
				f.data = bytes.ReplaceAll(f.data, []byte(BaseDir), []byte(path.Join(opts.Mind, to)))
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
