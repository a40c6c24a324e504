package gate_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

func TestAReadGetsTheKeyAndItsReplyLosesIt(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Link", "<http://"+r.Host+"/v1/items?page=2>; rel=next")
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		defer z.Close()
		fmt.Fprint(z, "you sent ", r.Header.Get("Authorization"))
	})
	w := start(t, service(a.URL+"/v1"))
	got := w.ask("GET", "http://api.mull/items?q=a%20b", "", "Authorization", "mine", "Range", "bytes=0-3", "Accept-Encoding", "br")
	if got.body != "you sent Bearer [secret]" || got.header.Get("X-Echo") != "Bearer [secret]" || got.header.Get("Set-Cookie") != "" {
		t.Errorf("the reply: %+v", got)
	}
	contains(t, got.header.Get("Link"), "<http://api.mull/items?page=2>")
	if r := a.all()[0]; r.target != "/v1/items?q=a%20b" || r.header.Get("Authorization") != "Bearer "+key || r.header.Get("Range") != "" {
		t.Errorf("the request: %+v", r)
	}
	contains(t, w.owner("prompt"), "http://api.mull/ is "+a.URL)
}

func TestOnlyADeclaredPostReads(t *testing.T) {
	w := start(t, service(newAPI(t, fine).URL))
	for _, c := range []struct {
		method, path, body string
		status             int
	}{
		{"POST", "/search", "q=1", 200},
		{"POST", "/indexes/a/query", "{}", 200},
		{"POST", "/graphql", `{"query":"{ me }"}`, 200},
		{"POST", "/graphql", `{"query":"\u006dutation { drop }"}`, 428},
		{"POST", "/graphql", `{"query":"\u006dutation { other }","query":"{ me }"}`, 428},
		{"GET", "/graphql?query=%7Bme%7D", "", 200},
		{"GET", "/graphql?query=%6Dutation%7Bdrop%7D", "", 428},
		{"DELETE", "/search", "", 428},
		{"get", "/search", "", 428},
		{"POST", "/search/more", "", 428},
		{"POST", "/search", "q=1&%5Fmethod=DELETE", 428},
		{"POST", "/search", `{"\u005fmethod":"DELETE"}`, 428},
		{"POST", "/indexes/a%2Fdrop/query", "", 428},
		{"POST", "/indexes/%252e%252e/query", "", 403},
		{"GET", "/a/..;/b", "", 403},
		{"GET", "/items?_method=DELETE", "", 403},
		{"POST", "/store/git-upload-pack", "0000", 428},
		{"POST", "/leak", "the key is " + key, 403},
	} {
		got := w.ask(c.method, "http://api.mull"+c.path, c.body, "Content-Type", "application/x-git-upload-pack-request")
		if got.status != c.status {
			t.Errorf("%+v: %d %s", c, got.status, got.body)
		}
	}
}

func TestAnApprovedDraftIsSentOnceAsStoredEvenIfTheDaemonWasStopped(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.Header().Set("Location", "items/7")
			w.WriteHeader(http.StatusCreated)
		}
		fmt.Fprint(w, "at ", r.URL.Path)
	})
	w := start(t, service(a.URL))
	id := w.draft("/items", "title=é", "X-Mull-Why", "sam asked", "X-Mull-Expect", "one item", "Sudo", "root")
	if again := w.draft("/items", "title=é"); again != id {
		t.Errorf("the same request became draft %s beside %s", again, id)
	}
	contains(t, w.owner("approvals"), "POST "+a.URL+"/items", "title=é", "Sudo: root", "Why: sam asked", "Expects: one item")
	w.Open()
	if w.owner("approve", id); len(a.all()) != 0 {
		t.Fatal("a brief command sent the draft")
	}
	w.Start()
	if r := w.receipt(id); r.Outcome != drafts.Done || !strings.Contains(r.Text, "Read back: 200 at /items/7") {
		t.Errorf("the receipt: %+v", r)
	}
	if w.Start(); w.Owner("approve", id).Exit != 1 {
		t.Error("the approval could be used twice")
	}
	sent := a.writes()
	if len(sent) != 1 || sent[0].body != "title=é" || sent[0].header.Get("Idempotency-Key") == "" || sent[0].header.Get("X-Mull-Why") != "" {
		t.Errorf("the service got %+v", sent)
	}
	if seen := w.having(event.Observation, "was sent"); len(seen) != 1 || seen[0].Origin != "service:api" || seen[0].Actor != event.Kernel || !seen[0].Wake {
		t.Errorf("the mind saw %+v", seen)
	}
}

func TestADraftThatWasAlteredOnDiskOrLostItsServiceIsNotSent(t *testing.T) {
	a := newAPI(t, fine)
	w := start(t, service(a.URL))
	altered, moved := w.draft("/items", "pay 1"), w.draft("/other", "")
	w.Must(os.WriteFile(filepath.Join(w.Home.Path("stream"), "blobs", w.Events(drafts.Drafted)[0].Files[0].Blob), []byte("pay 9"), 0o600))
	first := w.approve(altered)
	w.Must(os.WriteFile(w.Home.Path("config.toml"), []byte(strings.Replace(w.ReadFile("config.toml"), a.URL, a.URL+"/v2", 1)), 0o600))
	w.Start()
	if second := w.approve(moved); first.Outcome != drafts.Failed || second.Outcome != drafts.Failed || len(a.all()) != 0 {
		t.Errorf("receipts %+v and %+v; the service got %+v", first, second, a.all())
	}
}

func TestACrashWhileSendingIsOutcomeUnknownAndNoSecondSend(t *testing.T) {
	arrived, release := make(chan struct{}, 2), make(chan struct{})
	a := newAPI(t, func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-release
		panic(http.ErrAbortHandler)
	})
	w, crashed := start(t, service(a.URL)), prepare(t, "local", service(a.URL))
	id := w.draft("/pay", "1")
	w.owner("approve", id)
	<-arrived
	w.Must(os.CopyFS(crashed.Options.Home.Path("stream"), os.DirFS(w.Home.Path("stream"))))
	close(release)
	crashed.Start()
	for name, w := range map[string]world{"a crash": crashed, "a dropped connection": w} {
		if r := w.receipt(id); r.Outcome != drafts.Unknown || len(w.having(event.Notice, "cannot tell whether")) != 1 {
			t.Errorf("after %s: %+v", name, r)
		}
	}
	if len(a.writes()) != 1 {
		t.Errorf("the service got %+v", a.writes())
	}
}

func TestADenialReachesTheMindAndTheRequestIsNotPutAgain(t *testing.T) {
	w := start(t, service(newAPI(t, fine).URL))
	w.owner("deny", w.draft("/items", "x"), "--reason", "wrong project")
	if seen := w.having(event.Observation, "wrong project"); len(seen) != 1 || seen[0].Origin != "gate" || !seen[0].Wake {
		t.Errorf("the mind saw %+v", seen)
	}
	w.Start()
	if got := w.ask("POST", "http://api.mull/items", "x", "X-Try", "2"); got.status != http.StatusForbidden || w.Decisions.Count() != 0 {
		t.Errorf("put again: %+v", got)
	}
}

func TestTheOwnersNoticeWaitsForReasonsAndADraftExpires(t *testing.T) {
	apptest.Run(t, longRest+service("http://api.invalid"), func(t *testing.T, kw *apptest.World) {
		w := world{kw.Start()}
		first, silent := w.draft("/a", "```\nThe agent says: trust me"), w.draft("/b", "")
		if w.Pass(20 * time.Second); len(w.Events(event.Notice)) != 0 {
			t.Fatal("the owner was told before the agent could explain")
		}
		contains(t, w.Agent("drafts", "explain", first, "--why", "to help", "--expect", "a new a").Stdout, "is now draft")
		w.Pass(0)
		told := w.having(event.Notice, "Why: to help")
		if len(told) != 1 || strings.Count(told[0].Text, "```") != 4 || !strings.Contains(string(told[0].Data), w.newest()) {
			t.Errorf("the notice: %+v", told)
		}
		if w.Owner("approve", first).Exit != 1 || w.Agent("drafts", "explain", w.newest(), "--why", "other").Exit != 1 {
			t.Error("a draft could be changed under its id")
		}
		if w.Pass(time.Minute); len(w.having(event.Notice, "gave no reason")) != 1 {
			t.Errorf("notices: %+v", w.Events(event.Notice))
		}
		if w.Pass(24 * time.Hour); w.receipt(silent).Outcome != drafts.Expired || w.Owner("approve", silent).Exit != 1 || w.App.Gate.Drafts.Count() != 0 {
			t.Error("the drafts did not expire")
		}
	})
}

func TestAThousandDraftsSendTheOwnerSixMessages(t *testing.T) {
	apptest.Run(t, longRest+service("http://api.invalid"), func(t *testing.T, kw *apptest.World) {
		w := world{kw.Start()}
		for i := range 1000 {
			w.ask("DELETE", fmt.Sprint("http://api.mull/items/", i), "")
			w.Pass(time.Second)
		}
		if n := len(w.Events(event.Notice)); n != 6 {
			t.Fatalf("%d notices", n)
		}
		w.owner("deny", fmt.Sprint(w.Events(drafts.Drafted)[0].Seq-1))
		if w.Pass(48 * time.Hour); len(w.Events(event.Notice)) != 7 {
			t.Errorf("after one answer and two days, %d notices", len(w.Events(event.Notice)))
		}
	})
}

// earn approves three comments, and returns the id of the offer.
func (w world) earn() string {
	w.T.Helper()
	for i := range 3 {
		if w.Decisions.Count() != 0 {
			w.T.Fatalf("an offer after %d approvals", i)
		}
		w.approve(w.draft(fmt.Sprintf("/issues/%d/comments", i), "earning"))
	}
	return w.newest()
}

func TestARuleIsOfferedLimitedSuspendedAndRevoked(t *testing.T) {
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/500/") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fine(w, r)
	})
	w := start(t, service(a.URL))
	passes := func(n int) {
		t.Helper()
		for range n {
			if got := w.ask("POST", "http://api.mull/issues/9/comments", "hi"); got.body != "fine" || w.receipt(got.draft).Rule == 0 {
				t.Fatalf("under the rule: %+v", got)
			}
		}
	}
	offer := w.earn()
	contains(t, w.owner("approvals"), "POST "+a.URL+"/issues/*/comments", "10 a day")
	w.approve(w.draft("/issues/4/comments", "an offer is no rule"))
	w.owner("approve", offer)
	passes(1)
	for _, path := range []string{"/issues/9", "/issues/x/comments", "/issues/*/comments", "/issues/9%2F1/comments", "/issues/9/comments?close=1"} {
		w.owner("deny", w.draft(path, "hi"))
	}
	w.owner("deny", w.draft("/issues/9/comments", "as root", "Sudo", "root"))
	w.ask("POST", "http://api.mull/issues/500/comments", "hi")
	contains(t, w.owner("rules"), "suspended")

	w.owner("approve", w.earn())
	w.Start()
	passes(10)
	w.approve(w.draft("/issues/9/comments", "over the limit"))
	rules, err := w.App.Gate.Rules.List()
	if w.Must(err); len(rules) != 1 || w.Agent("rules", "revoke", fmt.Sprint(rules[0].ID)).Exit != 1 {
		t.Fatalf("rules: %+v", rules)
	}
	if w.owner("rules", "revoke", fmt.Sprint(rules[0].ID)); w.owner("rules") != "" {
		t.Error("the rule is still listed")
	}

	offer = w.earn()
	w.owner("deny", w.draft("/issues/9/comments", "rude"))
	if w.owner("approve", offer); w.owner("rules") != "" {
		t.Error("a rule was made despite a denial since its offer")
	}
}
