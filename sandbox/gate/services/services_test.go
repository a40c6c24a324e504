package services

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

func FuzzAPushIsCoveredByARuleOnlyWithItsRefs(f *testing.F) {
	f.Add([]byte("0018aa bb refs/heads/x\x00 0000PACK"))
	f.Add([]byte("0017aa 00 refs/heads/x\n0000"))
	f.Add([]byte("ffff"))
	f.Fuzz(func(t *testing.T, body []byte) {
		w := drafts.Write{Request: drafts.Request{Pattern: "push"}, Body: body}
		describePush(&w)
		facts := "\n" + strings.Join(w.Facts, "\n")
		takesAway := strings.Contains(facts, "\nDELETES") || strings.Contains(facts, "\nmay FORCE")
		if len(w.Facts) == 0 || w.Pattern == "push" || takesAway && w.Pattern != "" {
			t.Errorf("%q: %+v", body, w.Request)
		}
		if outcome, _ := pushReport(body); outcome == drafts.Done && !strings.Contains(string(body), "k") {
			t.Errorf("%q was read as a success", body)
		}
	})
}

func TestConnectingGitHubSavesBothServicesOnlyIfTheTokenWorks(t *testing.T) {
	const token = "the-right-token"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token && r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "bad: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	home := t.TempDir()
	if err := config.Create(home, "[[model]]\nprovider = \"demo\"\n"); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		typed    string
		services int
	}{{"the-wrong-token", 0}, {token, 2}, {"", 2}} {
		var said strings.Builder
		before, err := config.Load(home)
		if err != nil {
			t.Fatal(err)
		}
		g := guide{wizard.Wizard{
			Prompt: wizard.Prompt{In: strings.NewReader(step.typed + "\n"), Out: &said},
			Home:   home, Config: before, Getenv: func(string) string { return "" },
		}}
		failed := g.gitHub(t.Context(), server.URL+"/api", server.URL, "team/app")
		cfg, err := config.Load(home)
		if err != nil || len(cfg.Services) != step.services || (failed == nil) != (step.services > 0) {
			t.Fatalf("%+v: %v, %v, %+v", step, failed, err, cfg)
		}
		if all := fmt.Sprint(said.String(), failed, cfg.Services); strings.Contains(all, "t-token") || strings.Contains(all, "g-token") {
			t.Errorf("a token was shown: %s", all)
		}
	}
}

func TestConnectingNamesAWrongNameBeforeAskingForAKey(t *testing.T) {
	err := guide{}.service(t.Context(), serviceOptions{Service: config.Service{Name: "My API", URL: "http://api.invalid"}})
	if err == nil || !strings.Contains(err.Error(), "name: not a usable name") {
		t.Error(err)
	}
}

func TestConnectingSearchSavesAnEngineOnlyIfAQueryWorks(t *testing.T) {
	const key = "the-right-key"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch asked := r.Method + " " + r.URL.Path; {
		case asked == "GET /searxng/search" && r.FormValue("format") == "json",
			asked == "POST /tavily/search" && r.Header.Get("Authorization") == "Bearer "+key:
			fmt.Fprint(w, `{"results":[]}`)
		case asked == "GET /brave/web/search" && r.Header.Get("X-Subscription-Token") == key:
			fmt.Fprint(w, `{"web":{"results":[]}}`)
		default:
			fmt.Fprint(w, "<html>Welcome</html>")
		}
	}))
	defer server.Close()
	for _, engine := range []string{config.SearXNG, config.Brave, config.Tavily} {
		for _, path := range []string{"wrong", engine} {
			home := t.TempDir()
			if err := config.Create(home, "[[model]]\nprovider = \"demo\"\n"); err != nil {
				t.Fatal(err)
			}
			g := guide{wizard.Wizard{
				Prompt: wizard.Prompt{In: strings.NewReader(engine + "\n" + key + "\n"), Out: new(strings.Builder)},
				Home:   home, Config: new(config.Config), Getenv: func(string) string { return "" },
			}}
			failed := g.search(t.Context(), "", server.URL+"/"+path)
			cfg, err := config.Load(home)
			if err != nil {
				t.Fatal(err)
			}
			saved := len(cfg.Services) == 1 && cfg.Services[0].Engine == engine
			if works := path == engine; saved != works || (failed == nil) != works {
				t.Errorf("%s at /%s: %v, %+v", engine, path, failed, cfg.Services)
			}
		}
	}
}

func TestAWellKnownServiceGetsTheReadsBelowItsAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://registry.npmjs.org/": "/-/npm/v1/security/advisories/bulk",
		"https://api.notion.com/v1":   "/search /databases/*/query",
		"https://example.com":         "[]",
	} {
		if got := fmt.Sprint(knownReads(address)); !strings.Contains(got, want) {
			t.Errorf("%s: %s", address, got)
		}
	}
}
