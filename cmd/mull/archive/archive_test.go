package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pack(t testing.TB, entries ...tar.Header) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	for _, h := range entries {
		must(t, w.WriteHeader(&h))
		_, err := w.Write(make([]byte, h.Size))
		must(t, err)
	}
	must(t, w.Close())
	must(t, zipped.Close())
	return packed.Bytes()
}

func link(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func unpackBytes(t *testing.T, data []byte) error {
	return Unpack(t.Context(), bytes.NewReader(data), files.Folder(t.TempDir()), 100_000, NewReport())
}

func TestBadArchivesAreRefusedWithTheCause(t *testing.T) {
	for i, c := range []struct {
		want    string
		entries []tar.Header
	}{
		{"outside", []tar.Header{{Name: "../x"}}},
		{"outside", []tar.Header{{Name: "/x"}}},
		{"outside", []tar.Header{link("desk/x", "/etc")}},
		{"outside", []tar.Header{link("desk/x", "../secrets.env")}},
		{"outside", []tar.Header{link("desk/here", "."), link("desk/x", "here/..")}},
		{"outside", []tar.Header{link("stream/x", "y")}},
		{"outside", []tar.Header{link("private/sam/desk/x", "../../kim/desk")}},
		{"outside", []tar.Header{link("private/sam", "kim")}},
		{"outside", []tar.Header{{Name: "stream/a"}, {Typeflag: tar.TypeLink, Name: "desk/x", Linkname: "stream/a"}}},
		{"exists", []tar.Header{link("desk/a/up", ".."), link("desk/a/up/x", "../..")}},
		{"limit", []tar.Header{{Name: "desk/a", Size: 60_000}, {Name: "desk/b", Size: 60_000}}},
	} {
		if err := unpackBytes(t, pack(t, c.entries...)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
	whole := pack(t, tar.Header{Name: "desk/a/b", Size: 900}, link("desk/a/c", "../a/b"), tar.Header{Typeflag: tar.TypeLink, Name: "desk/d", Linkname: "desk/a/b"})
	must(t, unpackBytes(t, whole))
	for n := 1; n < len(whole); n++ {
		if err := unpackBytes(t, whole[:n]); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("cut at %d of %d: %v", n, len(whole), err)
		}
	}
}

func FuzzLinksStayInside(f *testing.F) {
	f.Add("a/b", "../c")
	f.Add("a", "b/../..")
	f.Fuzz(func(t *testing.T, name, target string) {
		h := link("desk/"+name, target)
		if checkEntry(&h) == nil && h.Name != "desk" && !strings.HasPrefix(filepath.Join(filepath.Dir(h.Name), target)+"/", "desk/") {
			t.Errorf("%q to %q was allowed", name, target)
		}
	})
}

func TestASecretIsMaskedAcrossReads(t *testing.T) {
	const secret = "hunter2-hunter2"
	for at := 128<<10 - len(secret); at <= 128<<10; at++ {
		content := strings.Repeat("x", at) + secret + "end"
		got, err := io.ReadAll(iotest.HalfReader(&maskingReader{copier: Copier{Secrets: []string{secret}}, from: strings.NewReader(content), left: int64(len(content))}))
		if must(t, err); string(got) != strings.Replace(content, secret, "[secret]*******", 1) {
			t.Fatalf("at %d it ends %q", at, got[len(got)-30:])
		}
	}
}

func TestASwapThatIsCutShortIsFinished(t *testing.T) {
	// Each part takes two renames: the old one out, and the new one in.
	for renames := range 2*len(Parts()) + 1 {
		h := home.Home(t.TempDir())
		write := func(name, content string) { must(t, files.Folder(h).Write(name, strings.NewReader(content), 0o600)) }
		write(ready+"/"+keepAs, "replaced")
		must(t, os.Mkdir(h.Path(ready+"/"+displaced), 0o700))
		for i, part := range Parts() {
			old, next := part, ready+"/"+fresh+"/"+part
			if renames > 2*i {
				old = ready + "/" + displaced + "/" + part
			}
			if renames > 2*i+1 {
				next = part
			}
			write(old+"/file", "old")
			write(next+"/file", "new")
		}
		must(t, Finish(h))
		for _, part := range Parts() {
			now, _ := os.ReadFile(h.Path(part + "/file"))
			kept, _ := os.ReadFile(h.Path("replaced/" + part + "/file"))
			if string(now) != "new" || string(kept) != "old" || Unfinished(h) {
				t.Errorf("after %d renames, %s holds %q and %q was kept", renames, part, now, kept)
			}
		}
	}
}
