package app_test

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"io"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/need"
)

func TestLLMShowsTheModelAPicture(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		var picture bytes.Buffer
		w.Must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
		var sent []model.Part
		w.Options.Dial = func(config.Model, string) model.Client {
			return modeltest.Func(func(ctx context.Context, r model.Request) (model.Reply, error) {
				sent = r.Messages[len(r.Messages)-1].Parts
				return modeltest.Client(modeltest.Echo)(ctx, r)
			})
		}
		saveInHome(w.Open(), "desk/dark.png", picture.String())
		got := w.Agent("llm", "--image", w.Home.Path("desk/dark.png"), "What is this?")
		if got.Exit != 0 || len(sent) != 2 || sent[0].Image == nil || sent[0].Image.MediaType != "image/png" || !bytes.Equal(sent[0].Image.Data, picture.Bytes()) {
			t.Errorf("%+v, after sending %+v", got, sent)
		}
	})
}

func TestASkillIsAddedFromAGitURL(t *testing.T) {
	program, root := need.Program(t, "git"), t.TempDir()
	w := apptest.New(t, "").Open()
	w.Must(os.MkdirAll(filepath.Join(root, "team/skills/tides"), 0o755))
	w.Must(os.WriteFile(filepath.Join(root, "team/skills/tides/SKILL.md"), []byte("---\nname: tides\ndescription: Read tide tables\n---\nMind the moon.\n"), 0o644))
	for _, args := range []string{"init -q", "add .", "-c user.name=sam -c user.email=sam@example.org commit -qm first"} {
		w.Must(exec.Command(program, append([]string{"-C", filepath.Join(root, "team")}, strings.Fields(args)...)...).Run())
	}
	server := httptest.NewServer(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: io.Discard})
	defer server.Close()
	if got := w.Owner("skill", "add", server.URL+"/team"); got.Exit != 0 || !strings.Contains(w.Owner("skill", "show", "tides").Stdout, "Mind the moon.") {
		t.Errorf("skill add: %+v", got)
	}
	if got := w.Owner("skill", "add", server.URL+"/none"); got.Exit != 1 || !strings.Contains(got.Stderr, "not found") {
		t.Errorf("a repository that is not there: %+v", got)
	}
}

func TestAThinkerStopsAtItsDailyUSDUntilTheNextDay(t *testing.T) {
	apptest.Run(t, longRests+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		for name, content := range map[string]string{
			"muse/prompt.md": "---\nevery: 1h\ndaily_usd: 0.000001\n---\nMuse.",
			"ask/run":        "#!/bin/bash\n# ---\n# every: 1h\n# daily_usd: 0.000001\n# ---\nmull llm a; mull llm b; true\n",
		} {
			w.Must(w.Open().Mind.Write("thinkers/"+name, strings.NewReader(content), 0o755))
		}
		w.Start()
		for day := 1; day <= 2; day++ {
			if w.Pass(23 * time.Hour); len(w.Requests("muse")) != day || len(w.Requests("ask")) != day {
				t.Errorf("by day %d there were %d and %d calls", day, len(w.Requests("muse")), len(w.Requests("ask")))
			}
		}
	})
}
