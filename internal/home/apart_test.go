package home_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/mull-agent/mull/internal/home"
)

func TestAFolderThatOverlapsTheHomeIsRefused(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "desk"), 0o700), os.Symlink(dir, link)); err != nil {
		t.Fatal(err)
	}
	for _, named := range []string{dir, filepath.Dir(dir), filepath.Join(dir, "desk"), link} {
		if _, err := home.Home(dir).Apart(named); err == nil {
			t.Errorf("%s was allowed", named)
		}
	}
}

func TestAFolderThatHoldsWhatTheHomeLinksToIsRefused(t *testing.T) {
	h, dotfiles := home.Home(t.TempDir()), t.TempDir()
	keys := filepath.Join(dotfiles, "mull.env")
	if err := errors.Join(os.WriteFile(keys, nil, 0o600), os.Symlink(keys, h.Path("secrets.env"))); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Apart(dotfiles); err == nil {
		t.Error("the folder that holds the keys was allowed")
	}
	if _, err := h.Apart(t.TempDir()); err != nil {
		t.Error(err)
	}
}
