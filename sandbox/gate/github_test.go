package gate_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/need"
)

const (
	largeFile    = "the large file's content\n"
	gitHubTables = `[[service]]
name = "github"
url = "https://api.github.com"
key_env = "API_KEY"
reads = ["/graphql"]
[[service]]
name = "git"
url = "https://github.com"
key_env = "API_KEY"
user = "x-access-token"
`
	// seedRepositories makes team/app.git, which has a submodule and a pointer to the large file.
	seedRepositories = `set -e
git config --global user.name sam; git config --global user.email sam@example.org
git init -qb main lib; echo library >lib/readme; git -C lib add .; git -C lib commit -qm lib
git init -qb main app; cd app
printf '[submodule "lib"]\npath = lib\nurl = git@github.com:team/lib.git\n' >.gitmodules
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n' "$1" "$2" >big.bin
git add .; echo '*.bin filter=lfs -text' >.gitattributes; git add .gitattributes
git update-index --add --cacheinfo "160000,$(git -C ../lib rev-parse HEAD),lib"
git commit -qm app; cd ..
git clone -q --bare lib team/lib.git; git clone -q --bare app team/app.git`
)

// fakeGitHub makes every connection that the kernel opens to a service reach the test's own server.
func fakeGitHub(t *testing.T) *api {
	root, oid := t.TempDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(largeFile)))
	seed := exec.Command("bash", "-c", seedRepositories, "seed", oid, fmt.Sprint(len(largeFile)))
	seed.Dir, seed.Env = root, []string{"PATH=/usr/bin:/bin", "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"}
	if said, err := seed.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	git := &cgi.Handler{
		Path: need.Program(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=sam"},
	}
	server := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case password != key && r.Header.Get("Authorization") != "Bearer "+key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/graphql":
			fmt.Fprint(w, `{"data":{"repository":{"id":"R1","name":"app","owner":{"login":"team"},"hasIssuesEnabled":true,
				"issues":{"totalCount":1,"nodes":[{"number":7,"title":"It crashes","state":"OPEN"}]}}}}`)
		case r.Host == "api.github.com":
			fmt.Fprintf(w, `{"path":%q}`, r.URL.Path)
		case strings.HasSuffix(r.URL.Path, "/objects/batch"):
			fmt.Fprintf(w, `{"objects":[{"oid":%q,"size":%d,"actions":{"download":{"href":"https://github.com/large"}}}]}`,
				oid, len(largeFile))
		case r.URL.Path == "/large":
			_, _ = io.WriteString(w, largeFile)
		default:
			w.Header().Del("Content-Type")
			git.ServeHTTP(w, r)
		}
	})
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	usual := http.DefaultTransport
	http.DefaultTransport = &http.Transport{DialContext: dial, DialTLSContext: dial}
	t.Cleanup(func() { http.DefaultTransport = usual })
	return server
}

func TestGitHubsOwnCommandsWorkAsTheyAreTyped(t *testing.T) {
	need.Program(t, "gh")
	need.Program(t, "git-lfs")
	server := fakeGitHub(t)
	w := startBoxed(t, "bubblewrap", gitHubTables)

	said := w.obey("git clone -q --recurse-submodules https://github.com/team/app.git && cat app/lib/readme app/big.bin")
	contains(t, said, "library", largeFile)
	said = w.obey("cd app && gh issue list && gh api 'repos/{owner}/{repo}'")
	contains(t, said, "It crashes", "/repos/team/app")
	if w.App.Gate.Drafts.Count() != 0 {
		t.Fatalf("a read was held: %s", w.owner("approvals"))
	}

	said = w.obey("cd app && git commit -q --allow-empty -m mine && git log -1 --format='by %an and %cn' && git push")
	name := w.Config().Name
	contains(t, said, "by "+name+" and "+name, "[remote rejected]", "waits for the owner's approval")
	contains(t, w.approve(w.newest()).Text, "ok refs/heads/main")
	contains(t, w.obey("cd app && gh issue create -t Title -b Body"), "waits for the owner's approval")

	sent := len(server.writes())
	for _, body := range []string{`{"operation":"upload"}`, `{"operation":"upload","Operatio\u006e":"download"}`} {
		if a := w.ask(http.MethodPost, "http://git.mull/team/app.git/info/lfs/objects/batch", body); a.draft == "" {
			t.Errorf("%s was not held: %+v", body, a)
		}
	}
	if len(server.writes()) != sent {
		t.Error("an upload left unapproved")
	}
}

func TestTarUnpacksFilesOfOtherOwners(t *testing.T) {
	w := startBoxed(t, "docker", "")
	contains(t, w.obey("echo a >a && tar --owner=1234 --group=1234 -cf a.tar a && rm a && tar xf a.tar; echo exit $?"), "exit 0")
}
