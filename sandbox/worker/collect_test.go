package worker

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/files"
)

func archiveOf(t testing.TB, headers ...tar.Header) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		if err := w.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write(make([]byte, header.Size)); err != nil {
			t.Fatal(err)
		}
	}
	return archive.Bytes()
}

// Whatever a worker sends, only plain files and folders are made, and only in the job's own folder.
func FuzzUnpack(f *testing.F) {
	f.Add(archiveOf(f, tar.Header{Name: "../j2/other", Size: 1}, tar.Header{Name: "/root", Size: 1}))
	f.Add(archiveOf(f, tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: "../.."}, tar.Header{Name: "up/x"}))
	f.Add(archiveOf(f, tar.Header{Name: "setuid", Mode: 0o6777}, tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}))
	f.Add(archiveOf(f, tar.Header{Name: "copy", Typeflag: tar.TypeLink, Linkname: "../../note"}, tar.Header{Name: "."}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		dir := t.TempDir()
		u := unpacker{desk: files.Folder(dir), dir: "jobs/j1", allowance: allowance{megabytes: 1}}
		t.Log(u.unpack(bytes.NewReader(archive)))
		err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			inside := files.Within(name, "jobs/j1") || name == "." || name == "jobs"
			if err == nil && (!inside || info.Mode()&^(fs.ModeDir|0o755) != 0) {
				t.Errorf("it made %s, %s", name, info.Mode())
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestASecondNameCountsAgainstTheLimit(t *testing.T) {
	u := unpacker{desk: files.Folder(t.TempDir()), dir: "jobs/j1", allowance: allowance{megabytes: 1}}
	archive := archiveOf(t, tar.Header{Name: "a", Size: 600 << 10}, tar.Header{Name: "b", Typeflag: tar.TypeLink, Linkname: "a"})
	if err := u.unpack(bytes.NewReader(archive)); err == nil || !strings.Contains(err.Error(), "at b") || u.written != 1 {
		t.Errorf("%d were written, and then: %v", u.written, err)
	}
}

func TestASecondNameOfALinkIsLeftOutAndTheRestStillComes(t *testing.T) {
	u := unpacker{desk: files.Folder(t.TempDir()), dir: "jobs/j1", allowance: allowance{megabytes: 1}}
	archive := archiveOf(t,
		tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "a"},
		tar.Header{Name: "twin", Typeflag: tar.TypeLink, Linkname: "link"},
		tar.Header{Name: "a", Size: 1},
	)
	if err := u.unpack(bytes.NewReader(archive)); err != nil || u.written != 1 || u.leftOut != 2 {
		t.Errorf("%s, and then: %v", u.note(), err)
	}
}
