package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
)

const (
	configFile  = "config.toml"
	secretsFile = "secrets.env"
	maxFileSize = 1 << 20
)

// Load reads a home's config.toml. If there is none, the error wraps fs.ErrNotExist.
func Load(home string) (*Config, error) {
	path := filepath.Join(home, configFile)
	source, err := readConfig(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, []byte(source))
}

// Parse reads the contents of a config file. Errors call the file name.
func Parse(name string, data []byte) (*Config, error) {
	var c Config
	if err := parseInto(&c, name, data); err != nil {
		return nil, err
	}
	return &c, nil
}

// parseInto fills the struct that target points to.
func parseInto(target any, name string, data []byte) error {
	doc, err := readDocument(name, plainLines(data))
	if err != nil {
		return err
	}
	return table{document: doc}.bindTable(reflect.ValueOf(target).Elem(), doc.values)
}

func readConfig(path string) (string, error) {
	source, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %w; run `mull init` to make one", path, fs.ErrNotExist)
	}
	return source, err
}

func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", &Error{File: path, Problem: "larger than 1 MiB", Remedy: "check that this is the right file"}
	}
	return plainLines(data), nil
}

func plainLines(data []byte) string { return strings.ReplaceAll(text.Decode(data), "\r", "\n") }

// write follows a link, since owners keep such files with their dotfiles.
func write(path, contents string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return files.Write(path, []byte(contents), 0o600)
}
