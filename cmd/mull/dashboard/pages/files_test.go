package pages_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
)

func put(w *apptest.World, folder files.Folder, name, content string) {
	w.T.Helper()
	w.Must(folder.Write(name, strings.NewReader(content), 0o644))
}

const key = "sk-test-0123456789abcdef"

func withKey(t *testing.T) *apptest.World {
	w := apptest.New(t, "")
	w.Must(os.WriteFile(w.Options.Home.Path("secrets.env"), []byte("SOME_KEY="+key+"\n"), 0o600))
	return w.Open()
}

func TestNothingLeadsOffTheDeskOrHoldsARequest(t *testing.T) {
	w := withKey(t)
	desk := string(w.Desk)
	put(w, w.Desk, "real.txt", "on the desk")
	w.Must(os.Symlink("real.txt", filepath.Join(desk, "inside")))
	w.Must(os.Symlink("../config.toml", filepath.Join(desk, "up")))
	w.Must(os.Symlink(string(w.Options.Home), filepath.Join(desk, "home")))
	w.Must(os.Symlink("loop", filepath.Join(desk, "loop")))
	w.Must(syscall.Mkfifo(filepath.Join(desk, "pipe.md"), 0o644))

	read(w, "/desk", "leads outside the desk", "a pipe")
	read(w, "/desk/files/inside", "on the desk")
	for _, name := range []string{"up", "home", "home/config.toml", "loop", "pipe.md", "pipe.md/x"} {
		for _, kind := range []string{"files", "raw"} {
			answer := ask(w, event.Owner, "GET", "/desk/"+kind+"/"+name, "")
			if answer.Code != http.StatusNotFound || strings.Contains(answer.Body.String(), "timezone") {
				t.Errorf("%s of %s: %d", kind, name, answer.Code)
			}
		}
	}
}

func TestPagesAndPicturesFromTheDeskNeverRun(t *testing.T) {
	w := apptest.New(t, "").Open()
	for _, name := range []string{"a.html", "a.svg", "a.png"} {
		put(w, w.Desk, name, `<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`)
		header := ask(w, event.Owner, "GET", "/desk/raw/"+name, "").Header()
		if header.Get("Content-Type") != "application/octet-stream" ||
			!strings.HasPrefix(header.Get("Content-Disposition"), "attachment") ||
			!strings.Contains(header.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("%s is sent with %v", name, header)
		}
		if strings.Contains(read(w, "/desk/files/"+name), "<script>") {
			t.Errorf("the page of %s holds its script", name)
		}
	}
}

func TestKeysAreBlankedOutOfPagesAndDownloads(t *testing.T) {
	w := withKey(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a\t" + key)
	w.Must(err)
	padding := strings.Repeat("x", 32<<10-5) // so that the key lies across two reads
	put(w, w.Desk, "log.txt", padding+key+"\n"+key)
	put(w, w.Desk, "wide.tsv", wide)
	put(w, w.Desk, key+".txt", "")
	put(w, w.Mind, "projects/p/project.md", "aim: use "+key)
	for _, path := range []string{
		"/desk", "/desk/files/log.txt", "/desk/raw/log.txt", "/desk/files/wide.tsv", "/desk/raw/wide.tsv",
		"/mind/projects", "/mind/projects/p", "/mind/files/projects/p/project.md",
	} {
		got := strings.ReplaceAll(ask(w, event.Owner, "GET", path, "").Body.String(), "\x00", "")
		if strings.Contains(got, key[8:]) || !strings.Contains(got, "[secret]") {
			t.Errorf("%s gives the key, or does not mark its place", path)
		}
	}
	if answer := ask(w, event.Owner, "GET", "/mind/edit/projects/p/project.md", ""); answer.Code == http.StatusOK {
		t.Error("the editor opens a file whose key it would show, or overwrite")
	}

	r := httptest.NewRequest(http.MethodGet, "/desk/raw/log.txt", nil)
	r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", len(padding)+10, len(padding)+13))
	if got := serve(w, event.Owner, r).Body.String(); got != "****" {
		t.Errorf("a range inside the key is %q", got)
	}
}

// everyPage joins the pages that "Next" leads through.
func everyPage(w *apptest.World, path string) (all string, pages int) {
	for more := []string{"", path}; more != nil; pages++ {
		page := read(w, html.UnescapeString(more[1]))
		all, more = all+page, regexp.MustCompile(`href="([^"]+)" rel="next`).FindStringSubmatch(page)
	}
	return all, pages
}

func TestLongFoldersAndFilesArePagedWithNothingLost(t *testing.T) {
	w := apptest.New(t, "").Open()
	const items = 1100
	var lines string
	w.Must(os.Mkdir(filepath.Join(string(w.Desk), "many"), 0o755))
	for n := range items {
		w.Must(os.WriteFile(filepath.Join(string(w.Desk), "many", fmt.Sprintf("item%d.", n)), nil, 0o644))
		lines += fmt.Sprintf("item%d.,and some more words to fill the page\n\n", n)
	}
	put(w, w.Desk, "long.go", lines)
	put(w, w.Desk, "long.md", lines)
	put(w, w.Desk, "long.csv", "name,note\n"+lines)
	for _, name := range []string{"many", "long.go", "long.md", "long.csv"} {
		all, pages := everyPage(w, "/desk/files/"+name)
		for n := range items {
			if times := strings.Count(all, fmt.Sprintf(">item%d.", n)); times != 1 || pages < 2 {
				t.Fatalf("in the %d pages of %s, item %d shows %d times", pages, name, n, times)
			}
		}
	}
	read(w, "/desk/files/long.csv?page=999", "Page 6 of 6", "item1099.", `<th scope="col">name`, "1100 rows")
	put(w, w.Desk, "huge.txt", strings.Repeat("x", 5<<20))
	read(w, "/desk/files/huge.txt", "Only its first", "Very long lines are shortened")
}

func TestOddNamesCanBeOpened(t *testing.T) {
	w := apptest.New(t, "").Open()
	put(w, w.Desk, "보고서 #1/50% a+b?.txt", "찾았다")
	link := regexp.MustCompile(`class="title" href="([^"]+)"`).FindStringSubmatch(read(w, "/desk"))
	read(w, html.UnescapeString(link[1]), "찾았다", "보고서 #1")
}

func TestAProjectLeadsWithItsLatestResult(t *testing.T) {
	w := apptest.New(t, "").Open()
	const about = "aim: chart the tides\nfor: kim\nstate: active\nnext: add the moon\n"
	put(w, w.Mind, "projects/tides/project.md", about)
	read(w, "/mind/projects/tides", "chart the tides", "For kim", "add the moon", "There is none yet")

	for n, name := range []string{"old.md", "out/new.md", "plot.py"} {
		put(w, w.Mind, "projects/tides/"+name, "# In "+name)
		at := time.Now().Add(time.Duration(n-9) * time.Hour)
		w.Must(os.Chtimes(filepath.Join(string(w.Mind), "projects/tides", name), at, at))
	}
	read(w, "/mind/projects/tides", "<h1>In out/new.md</h1>")

	put(w, w.Desk, "tides.csv", "day,height\nMon,4.2\n")
	put(w, w.Mind, "projects/tides/project.md", about+"delivered: sent `"+w.App.Box.Info().Desk+"/tides.csv` to kim.")
	read(w, "/mind/projects/tides", "Delivered: sent", `<td class="number">4.2</td>`)
}
