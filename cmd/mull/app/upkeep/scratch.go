package upkeep

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Scratch makes a folder in dir for a home that will not be kept, and removes any that a killed process left there.
// The system's own temporary folder will not do, since an engine in a virtual machine may not see it.
func Scratch(dir string) (string, error) {
	const prefix, abandonedAfter = "scratch-", 7 * 24 * time.Hour
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), prefix) && time.Since(info.ModTime()) > abandonedAfter {
			if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
				return "", err
			}
		}
	}
	return os.MkdirTemp(dir, prefix)
}
