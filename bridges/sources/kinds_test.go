package sources_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/command"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

func TestABadProgramGetsItsStateAndKeepsItsGoodItems(t *testing.T) {
	const good = `echo '{"id":7,"title":"good","time":1700000000}'; `
	for script, want := range map[string]string{
		good + `printf '{"id":"8","ti'`:             "partial 1",
		good + "exit 3":                             "partial 1",
		good + "sleep 60 >/dev/null 2>&1 &":         "complete 1",
		good + "cat /dev/zero":                      "partial 1",
		"sleep 60":                                  "unavailable 0",
		"echo half a report; exit 1":                "unavailable 0",
		"exit 77":                                   "unauthorized 0",
		`printf '{"id":'`:                           "malformed 0",
		`printf '[\n {\n  "id": 1,'`:                "malformed 0",
		`echo '[{"id":1}][{"id":2}]'`:               "complete 2",
		`echo '{"title":"no id"}'`:                  "malformed 0",
		"echo disk is 91% full":                     "complete 1",
		`printf '[\n {"id":1},\n {"id":2}\n]'`:      "complete 2",
		`printf '\357\273\277{"id":1}\r\n{"id":2}'`: "complete 2",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			keys := fmt.Sprintf("command = [\"sh\", \"-c\", %q]", script)
			if script == "sleep 60" {
				keys += "\ntimeout = \"100ms\""
			}
			o := pull(t, open(t, keys))
			if got := fmt.Sprint(o.Pull, " ", o.New); got != want {
				t.Errorf("got %s, want %s: %s", got, want, o.Problem)
			}
		})
	}
}

func TestAProgramThatIsStoppedKeepsItsGoodItems(t *testing.T) {
	printed := filepath.Join(t.TempDir(), "printed")
	must(t, syscall.Mkfifo(printed, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		if _, err := os.ReadFile(printed); err != nil {
			t.Error(err)
		}
	}()
	table := config.Source{Command: []string{"sh", "-c", `echo '{"id":7}'; : >"$0"; sleep 600`, printed}}
	env := sources.Env{Config: func() *config.Config { return &config.Config{Location: time.UTC} }}
	if r := command.New(table, env).Pull(ctx, sources.Request{}); r.State != sources.Partial || len(r.Items) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestPlainOutputIsAnItemEachTimeThatItChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	w := open(t, fmt.Sprintf(`command = ["cat", %q]`, path))
	for _, state := range []string{"server up", "server up", "server down", "server up"} {
		must(t, os.WriteFile(path, []byte(state), 0o600))
		pull(t, w)
	}
	if found := holding(w, "server"); len(found) != 3 || !strings.Contains(found[2].Text, fmt.Sprint("Updates: ", found[1].Seq)) {
		t.Errorf("%+v", found)
	}
}

func TestAWebhookTakesGitHubsSignatureAndNoOther(t *testing.T) {
	w := open(t, "webhook = true\nsecret_env = \"KEY\"\nme = [\"sam\"]")
	const body = `{"action":"review_requested","requested_reviewer":{"login":"Sam"},"sender":{"login":"kim"},"repository":{"full_name":"team/app"},
		"pull_request":{"number":4,"title":"Mend the roof","html_url":"https://example.com/4"}}`
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	header := []string{"X-GitHub-Event", "pull_request", "X-GitHub-Delivery", "1", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil))}
	if code := deliver(w, body); code != http.StatusUnauthorized || len(w.Events(sources.HealthChanged)) > 0 {
		t.Errorf("a passer-by got %d, or changed the source's health", code)
	}
	codes := fmt.Sprint(deliver(w, body+" ", header...), deliver(w, body, header...), deliver(w, body, header...), deliver(w, strings.Repeat("x", 5<<20), header...))
	found := holding(w, "team/app#4 pull request review_requested: Mend the roof")
	if codes != "401 202 202 413" || len(found) != 1 || !found[0].Wake {
		t.Errorf("%s: %+v", codes, w.Events(event.Observation))
	}
	deliver(w, "/stop", "Authorization", "Bearer "+secret)
	deliver(w, "/stop", "Authorization", "Bearer "+secret)
	if len(holding(w, "/stop")) != 2 || len(w.Events(event.Message, "chat-command")) > 0 {
		t.Errorf("%+v", w.Events(event.Observation))
	}
}

func TestAWebhookTakesWhatACommandPrintsOrAnyText(t *testing.T) {
	w := open(t, "webhook = true\nsecret_env = \"KEY\"")
	for _, c := range []struct {
		body        string
		code, items int
	}{
		{"{\n \"id\": 1\n}\n{\n \"id\": 2\n}", http.StatusAccepted, 2},
		{`[{"title":"no id"}, "a string"]`, http.StatusAccepted, 2},
		{"[ALERT] two\nlines", http.StatusAccepted, 1},
		{`payload=%7B%22id%22%3A3%7D`, http.StatusAccepted, 1},
		{`[{"id":4},{"id":`, http.StatusBadRequest, 1},
	} {
		before := len(holding(w, ""))
		code := deliver(w, c.body, "Authorization", "Bearer "+secret)
		if items := len(holding(w, "")) - before; code != c.code || items != c.items {
			t.Errorf("%q gave %d and %d items", c.body, code, items)
		}
	}
}

func TestAPrivateWebhookFeedsOnlyItsPersonsStream(t *testing.T) {
	w := open(t, "webhook = true\nsecret_env = \"KEY\"\nprivate = \"owner\"")
	codes := fmt.Sprint(deliver(w, "See the doctor", "Authorization", "Bearer "+secret), deliver(w, "x", "Authorization", "Bearer another"))
	private, _ := w.App.Private.Of(event.Owner)
	theirs := &apptest.World{Kernel: private.Kernel, T: t}
	if codes != "202 401" || len(holding(theirs, "doctor")) != 1 || len(theirs.Events(event.Notice)) != 1 {
		t.Errorf("%s: %+v", codes, theirs.Events(event.Observation, event.Notice))
	}
	for e, err := range w.Stream.Scan(1) {
		must(t, err)
		has(t, string(e.Line()), "NOT doctor", "NOT source")
	}
}

func TestAMountedFolderCanBeReadAndNotWritten(t *testing.T) {
	for _, kind := range []string{"bubblewrap", "docker"} {
		t.Run(kind, func(t *testing.T) {
			sandboxtest.Need(t, kind)
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "note"), []byte("as it was"), 0o666))
			w := open(t, fmt.Sprintf(`folder = %[1]q
mount = true
[[source]]
name = "private"
folder = %[1]q
mount = true
private = "sam"
[[source]]
name = "unmounted"
folder = %[1]q
[sandbox]
kind = %[2]q
image = "host"
network = "none"`, dir, kind))
			w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
				return sandbox.New(spec, host, sandboxtest.Backends())
			}
			var said strings.Builder
			_, err := w.Open().App.Box.Run(t.Context(), sandbox.Command{Script: "exec 2>&1; ls /sources; cd /sources/it; echo x >note; cat note", Stdout: &said})
			must(t, err)
			has(t, said.String(), "Read-only file system", "as it was", "NOT private", "NOT unmounted")
		})
	}
}

func TestAFolderIsWatchedAndABurstIsOneObservation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "old"), nil, 0o600))
	w := open(t, fmt.Sprintf("folder = %q\nevery = \"1h\"", dir))
	w.Watch = true
	w.Start()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	for e, err := range w.Index.Each(ctx, index.Query{Types: []string{event.Observation}, Branch: sources.Background}, 0, true) {
		if must(t, err); !strings.Contains(e.Text, "holds 1 file") {
			if !strings.HasPrefix(e.Text, "new: note-0, and 30 other changes") || !strings.Contains(e.Text, "gone: old") {
				t.Error(e.Text)
			}
			return
		}
		for i := range 30 {
			must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("note-", i)), nil, 0o600))
		}
		must(t, os.Remove(filepath.Join(dir, "old")))
	}
	t.Error("the burst was not seen")
}

func TestARepositoryGivesBranchesAndNotFiles(t *testing.T) {
	dir := t.TempDir()
	git := gitIn(t, dir)
	git("init")
	git("commit", "--allow-empty", "-m", "first")
	w := open(t, fmt.Sprintf("folder = %q", dir))
	pull(t, w)
	git("branch", "roof")
	must(t, os.WriteFile(filepath.Join(dir, "scratch"), nil, 0o600))
	if o := pull(t, w); o.New != 1 || len(holding(w, "New branch roof")) != 1 {
		t.Errorf("%+v", w.Events(event.Observation))
	}
}

func TestARepositorysOwnConfigRunsNothing(t *testing.T) {
	dir, marker := t.TempDir(), filepath.Join(t.TempDir(), "ran")
	git := gitIn(t, dir)
	git("init")
	git("config", "core.repositoryformatversion", "1")
	git("config", "extensions.partialClone", "origin")
	git("config", "remote.origin.url", "ext::touch "+marker)
	git("config", "protocol.ext.allow", "always")
	must(t, os.WriteFile(filepath.Join(dir, ".git/refs/heads/missing"), []byte(strings.Repeat("1", 40)+"\n"), 0o600))
	pull(t, open(t, fmt.Sprintf("folder = %q", dir)))
	if _, err := os.Stat(marker); err == nil {
		t.Error("the program that the repository names was run")
	}
}

func TestAFeedByURLKeepsItsAddressSecret(t *testing.T) {
	status := http.StatusOK
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"1"`); status == http.StatusOK && r.Header.Get("If-None-Match") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, `<rss version="2.0"><channel><item><title>news</title></item></channel></rss>`)
	}))
	defer server.Close()
	w := open(t, `feed_env = "URL"`)
	w.Env["URL"] = server.URL + "/hidden-path"
	w.Open()
	var got []string
	for _, status = range []int{200, 200, 403, 500} {
		got = append(got, string(pull(t, w).Pull))
	}
	server.Close()
	if o := pull(t, w); fmt.Sprint(got) != "[complete complete unauthorized unavailable]" || strings.Contains(o.Problem, "hidden") {
		t.Errorf("%v, then %+v", got, o)
	}
}

func TestALoginStaysWithItsHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Referer() != "" {
			t.Errorf("another server got %v", r.Header)
		}
		fmt.Fprint(w, `<rss version="2.0"><channel></channel></rss>`)
	}))
	defer other.Close()
	own := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer own.Close()
	for variable, want := range map[string]sources.State{"KEY": sources.Complete, "UNSET": sources.Unauthorized} {
		if o := pull(t, open(t, fmt.Sprintf("feed = %q\npassword_env = %q", own.URL, variable))); o.Pull != want {
			t.Errorf("with %s: %+v", variable, o)
		}
	}
}
