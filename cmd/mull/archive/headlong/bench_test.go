package headlong_test

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/cmd/mull/archive/importer"
	"github.com/mull-agent/mull/internal/files"
)

// longLife writes an identity of 100,000 steps and 1,000 memories.
func longLife(w *apptest.World) string {
	dir := files.Folder(w.T.TempDir())
	write := func(name, content string) { w.Must(dir.Write(name, strings.NewReader(content), 0o644)) }
	write("info.txt", "name=ada\nroot_trajectory=aaaaaaaa-1\n")
	for i := range 1000 {
		write(fmt.Sprintf("memories/%d.md", i), fmt.Sprintf("Berth %d takes boats of up to %d metres.", i, i%40))
	}
	var log strings.Builder
	for i := range 25_000 {
		fmt.Fprintf(&log, `{"type":"message","step_id":"m%[1]d","from":"kim","to":"ada","content":"Is berth %[1]d free for the weekend?"}
{"type":"reasoning","thought":"The register will say who has berth %[1]d.","cmd":"grep %[1]d berths.csv"}
{"type":"shell-output","stdout":"%[1]d,free,until Monday","exit":"0"}
{"type":"message","from":"ada","to":"kim","content":"Berth %[1]d is free until Monday.","reply_to":"m%[1]d"}
`, i)
	}
	write(root+"trajectory.jsonl", log.String())
	return string(dir)
}

func BenchmarkMoving(b *testing.B) {
	w := apptest.New(b, "")
	dir, file := longLife(w), filepath.Join(b.TempDir(), "a"+archive.Suffix)
	importing := func(path string) func(*testing.B) {
		return func(b *testing.B) {
			w.Stop()
			for b.Loop() {
				if _, err := move(w, importer.Import{Path: path, Replace: true}); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("import a folder", importing(dir))
	w.Open()
	b.Run("export", func(b *testing.B) {
		for b.Loop() {
			err := archive.Create(file, func(to io.Writer) error {
				_, err := w.App.Exporter.Export(b.Context(), to, archive.ExportOptions{})
				return err
			})
			if err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("import the archive", importing(file))
}
