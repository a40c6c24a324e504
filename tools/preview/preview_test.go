package preview_test

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
	"github.com/mull-agent/mull/tools/preview"
)

func TestMain(m *testing.M) {
	sandboxtest.Guest()
	webtest.Main(m)
}

type world struct{ *apptest.World }

// start runs the web app and a real sandbox.
func start(t *testing.T) world {
	sandboxtest.Need(t, "bubblewrap")
	w := webtest.World(t, "[loop]\nbackoff_base = \"1h\"\n[sandbox]\nkind = \"bubblewrap\"\nnetwork = \"none\"\n")
	w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
		return sandbox.New(spec, host, sandboxtest.Backends())
	}
	return world{w.Start()}
}

func (w world) write(name, content string) {
	w.T.Helper()
	w.Must(w.Desk.Write(name, strings.NewReader(content), 0o644))
}

func (w world) link(args ...string) string {
	w.T.Helper()
	made := w.Agent(append([]string{"preview"}, args...)...)
	if made.Exit != 0 {
		w.T.Fatal(made.Stderr)
	}
	return strings.TrimSpace(made.Stdout)
}

// serve starts testdata/app.py on port 8000 of the sandbox.
func (w world) serve() {
	need.Program(w.T, "python3")
	app, err := os.ReadFile("testdata/app.py")
	w.Must(err)
	w.write("app.py", string(app))
	_, err = w.App.Box.Run(w.T.Context(), sandbox.Command{
		Script: "python3 app.py >app.log 2>&1 & until curl -s localhost:8000; do kill -0 $! || exit; sleep 0.1; done",
	})
	w.Must(err)
}

// visitor is a browser without scripts.
type visitor struct {
	world
	client *http.Client
}

func (w world) stranger() visitor {
	jar, err := cookiejar.New(nil)
	w.Must(err)
	return visitor{w, &http.Client{Jar: jar}}
}

func (w world) paired(person string) visitor {
	v := w.stranger()
	code, err := w.App.Web.Devices.Offer(person)
	w.Must(err)
	response, err := v.client.PostForm(webtest.URL(w.World)+"/pair", url.Values{"code": {code}})
	w.Must(err)
	w.Must(response.Body.Close())
	return v
}

func (v visitor) get(address string) (int, string) {
	v.T.Helper()
	response, err := v.client.Get(address)
	v.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.Must(err)
	return response.StatusCode, string(body)
}

// content returns the address that a link's page frames, or "".
func (v visitor) content(link string) string {
	_, page := v.get(link)
	if found := regexp.MustCompile(`/previewed/\w+/`).FindString(page); found != "" {
		return webtest.URL(v.World) + found
	}
	return ""
}

func (v visitor) expect(address string, status int, words string) {
	v.T.Helper()
	if got, body := v.get(address); got != status || !strings.Contains(body, words) {
		v.T.Errorf("%s gave %d and %.300q, want %d and %.300q", address, got, body, status, words)
	}
}

func TestAFolderIsServedAsItIsNow(t *testing.T) {
	w := start(t)
	large := strings.Repeat(rand.Text(), 200_000)
	for name, content := range map[string]string{
		"site/index.html": `<!DOCTYPE html><a href="/a b/">`, "site/a b/index.html": "inner", "site/large.bin": large,
		"site/.env": "hidden", "outside.txt": "hidden",
	} {
		w.write(name, content)
	}
	v := w.paired("owner")
	root := v.content(w.link("site"))
	prefix := strings.TrimPrefix(root, webtest.URL(w.World))
	v.expect(root, 200, `<!DOCTYPE html><script src="`+prefix+`.mull.js"></script><a href="`+prefix+`a b/">`)
	v.expect(root+"a%20b", 200, "inner")
	v.expect(root+"large.bin", 200, large)
	for _, name := range []string{"none", ".env", "../outside.txt", "%2e%2e%2foutside.txt", "/desk/outside.txt", "a%00b"} {
		v.expect(root+name, 404, "no such file")
	}
	w.write("site/index.html", "edited")
	v.expect(root, 200, "edited")
}

func TestALinkIsForItsPeopleAndEnds(t *testing.T) {
	w := start(t)
	w.write("index.html", "hello")
	if made := w.Agent("preview", ".", "--for", "kim"); !strings.Contains(made.Stderr, "kim has no paired browser") {
		t.Errorf("for someone who cannot open it: %+v", made)
	}
	sam, kim := w.paired("sam"), w.paired("kim")
	sams, teams := w.link(".", "--for", "sam"), w.link(".", "--team")
	if kim.content(sams) != "" || w.stranger().content(sams) != "" || w.stranger().content(teams) != "" {
		t.Error("a link opened for someone else")
	}

	root := kim.content(teams)
	kim.expect(root, 200, "hello")
	w.Must(w.App.Web.Devices.Revoke(w.App.Web.Devices.Of("kim")...))
	kim.expect(root, 404, "has ended")

	root = sam.content(sams)
	sam.expect(root, 200, "hello")
	w.Agent("preview", "--stop", path.Base(sams))
	sam.expect(root, 404, "has ended")

	brief := w.link(".", "--team", "--time", "1s")
	time.Sleep(time.Second) // real sockets rule out fake time
	sam.expect(brief, 404, "has ended")
	if list := w.Agent("preview").Stdout; strings.Contains(list, brief) || !strings.Contains(list, teams) {
		t.Errorf("the list is:\n%s", list)
	}
}

func TestAPrivateConversationShowsOnlyItsPerson(t *testing.T) {
	w := start(t)
	w.Send("sam", "/private")
	private := w.PrivateOf("sam")
	w.Must(private.Desk.Write("index.html", strings.NewReader("for sam"), 0o644))
	for _, person := range []string{"", "owner"} {
		if _, err := private.Previews.Start(t.Context(), "/desk", person, time.Hour); err == nil {
			t.Errorf("it made a link for %q", person)
		}
	}
	made, err := private.Previews.Start(t.Context(), "/desk", "sam", time.Hour)
	w.Must(err)
	sam := w.paired("sam")
	sam.expect(sam.content(made.URL), 200, "for sam")
	if w.paired("owner").content(made.URL) != "" || w.Agent("preview").Stdout != "" {
		t.Error("the shared home can see it")
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		if made := w.Start().Agent("preview", "8000"); made.Exit != 1 || !strings.Contains(made.Stderr, "`mull open`") {
			t.Errorf("without [web]: %+v", made)
		}
	})
	w := start(t)
	for word, want := range map[string]string{"8001": "nothing listens", "none": "no /desk/none/index.html", "70000": "1 to 65535"} {
		if made := w.Agent("preview", word); made.Exit == 0 || !strings.Contains(made.Stderr, want) {
			t.Errorf("for %s: %+v", word, made)
		}
	}
}

func FuzzARedirectStaysBelowThePrefix(f *testing.F) {
	for _, location := range []string{"", "/", "../../chat", "/%2e%2e/%2E%2E/chat", `/..\..\chat`, "//localhost/..//x", "/.\t./x"} {
		f.Add(location)
	}
	from := &url.URL{Scheme: "http", Host: "localhost:8000", Path: "/a/b"}
	f.Fuzz(func(t *testing.T, location string) {
		to, err := preview.Redirection(from, location, "/previewed/KEY/")
		if err != nil {
			return
		}
		name, _, _ := strings.Cut(strings.ReplaceAll(to, "#", "?"), "?")
		climbs := regexp.MustCompile(`(?i)/(\.|%2e){2}(/|$)|[\\\s]`)
		if !strings.HasPrefix(name, "/previewed/KEY/") || climbs.MatchString(name) {
			t.Errorf("%q leads to %q", location, to)
		}
	})
}
