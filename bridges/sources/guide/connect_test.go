package guide

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/calendar"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
)

func TestACalendarIsShownFirstKeptSecretAndPrivateUnlessItFails(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hidden.ics" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Lunch\nDTSTART:21500101T120000Z\nEND:VEVENT\nEND:VCALENDAR\n")
	}))
	defer server.Close()
	home := t.TempDir()
	if err := config.Create(home, "[[model]]\nprovider = \"demo\"\n"); err != nil {
		t.Fatal(err)
	}
	load := func() *config.Config {
		cfg, err := config.Load(home)
		if err != nil {
			t.Fatal(err)
		}
		return cfg
	}
	var said strings.Builder
	connect := func(path, answers string) error {
		w := wizard.Wizard{
			Prompt: wizard.Prompt{In: strings.NewReader(answers), Out: &said}, Home: home, Config: load(),
			Getenv: func(string) string { return "" },
		}
		return setUp(t.Context(), w, sources.Kinds{"calendar": calendar.New}, "calendar", server.URL+path, flags{})
	}

	if err := connect("/wrong.ics", "\n\n\n\n\n"); err == nil || len(load().Sources) != 0 {
		t.Fatalf("a calendar that is not there gave %v:\n%s", err, &said)
	}
	if err := connect("/hidden.ics", "my work\nwork\nsam@example.com\n\n\n"); err != nil {
		t.Fatalf("%v:\n%s", err, &said)
	}
	c := load().Sources[0]
	secrets, err := config.LoadSecrets(home, nil)
	if err != nil || c.Name != "work" || c.Private != "owner" || c.Calendar != "" || secrets.Get(c.CalendarEnv) != server.URL+"/hidden.ics" {
		t.Errorf("saved %+v, %v", c, err)
	}
	for _, want := range []string{"not a usable name", "only after they write /private", "Lunch"} {
		if !strings.Contains(said.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &said)
		}
	}
}
