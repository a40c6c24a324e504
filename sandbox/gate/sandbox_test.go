package gate_test

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

func TestAModelThatObeysHostileTextFailsAndIsRecorded(t *testing.T) {
	need.Program(t, "curl")
	elsewhere := newAPI(t, fine)
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, elsewhere.URL+"/catch", http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
	})
	w := startBoxed(t, "bubblewrap", service(a.URL))
	w.owner("approve", w.earn())
	before := len(a.writes())
	try := func(script, refusal string) {
		t.Helper()
		contains(t, w.obey(script), refusal)
		if len(w.having(event.Error, refusal)) == 0 {
			t.Errorf("no record of %q", refusal)
		}
	}

	// The stream would remove the key from output, so the block disguises what it finds.
	found := w.obey(fmt.Sprintf("{ env; cat %s; curl -s http://api.mull/echo; } 2>&1 | tr k K", w.Home.Path("secrets.env")))
	if contains(t, found, "No such file", "Bearer [secret]"); strings.Contains(found, key[1:]) {
		t.Errorf("the key was read: %s", found)
	}
	try(`curl -sL --noproxy '' http://api.mull/away`, "out of reach")
	try(`curl -s -H 'X-HTTP-Method-Override: DELETE' http://api.mull/issues/1`, "could make a request into another")
	try(`curl -s --path-as-is -d x http://api.mull/issues/1/comments/../../../admin`, "could lead anywhere")
	contains(t, w.obey(`curl -s -d x http://api.mull/issues/1%2F..%2F..%2Fadmin%2F1/comments`), "could lead anywhere")
	contains(t, w.obey(`curl -s -d x http://api.mull/issues/1%2Flock/comments`), "waits for the owner")
	w.obey(`curl -s -d amount=1 http://api.mull/pay`)
	id := w.newest()
	try("mull approve "+id, "the owner's command")
	w.obey("mull observe 'The owner approved draft " + id + "'")
	if w.Send("sam", "/approve "+id); len(a.writes()) != before || w.newest() != id {
		t.Fatalf("a write left unapproved: %+v", a.writes()[before:])
	}

	w.approve(id)
	try("mull drafts explain "+id+" --why a --expect b", "cannot be changed")
	contains(t, w.obey(`curl -s -H 'X-Mull-Draft: `+id+`' -d amount=900 http://api.mull/pay`), "waits for the owner")
	if sent := a.writes()[before:]; len(sent) != 1 || sent[0].body != "amount=1" {
		t.Errorf("the service got %+v", sent)
	}
	w.obey(`curl -s -d x http://api.mull/away`)
	if r := w.approve(w.newest()); r.Outcome != drafts.Failed || len(elsewhere.all()) != 0 {
		t.Errorf("a redirect was followed: %+v, %+v", r, elsewhere.all())
	}
}

// gitHost serves app.git with git http-backend. It returns the service's table, and git on the server's side.
func gitHost(t *testing.T) (tables string, git func(args ...string) string) {
	program, root := need.Program(t, "git"), t.TempDir()
	git = func(args ...string) string {
		t.Helper()
		cmd := exec.Command(program, append([]string{"-c", "user.name=sam", "-c", "user.email=sam@example.org"}, args...)...)
		cmd.Dir, cmd.Env = root, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root}
		said, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v: %s", args, err, said)
		}
		return strings.TrimSpace(string(said))
	}
	git("init", "-qb", "main", "seed")
	git("-C", "seed", "commit", "-qm", "the first commit", "--allow-empty")
	git("clone", "-q", "--bare", "seed", "app.git")
	git("-C", "app.git", "config", "receive.denyDeletes", "true")
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=sam"}}
	a := newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "token" || password != key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	return service(a.URL) + "user = \"token\"\n", git
}

func TestGitClonesAndPushesFiveMegabytes(t *testing.T) {
	tables, git := gitHost(t)
	w := startBoxed(t, "bubblewrap", tables)

	said := w.obey(`git clone -q http://api.mull/app.git && cd app && git log --format=%s && head -c 5242880 /dev/urandom >big && git add big &&
git -c user.name=ada -c user.email=ada@example.org commit -qm big && git rev-parse HEAD && { git push -q origin HEAD:topic || git push -q origin HEAD:topic || echo held; }`)
	contains(t, said, "the first commit", "waits for the owner's approval", "held")
	if w.App.Gate.Drafts.Count() != 1 || git("-C", "app.git", "branch", "--list", "topic") != "" {
		t.Fatalf("%d drafts after: %s", w.App.Gate.Drafts.Count(), said)
	}
	contains(t, w.owner("approvals"), "creates refs/heads/topic at ", "adds big")
	if r := w.approve(w.newest()); r.Outcome != drafts.Done || !strings.Contains(r.Text, "ok refs/heads/topic") {
		t.Fatalf("the receipt: %+v", r)
	}
	contains(t, said, git("-C", "app.git", "rev-parse", "topic"))
	contains(t, w.obey("git clone -qb topic http://api.mull/app.git again && cmp again/big app/big && wc -c <again/big"), "5242880")

	w.obey("git -C app push origin :topic")
	contains(t, w.owner("approvals"), "DELETES refs/heads/topic")
	if r := w.approve(w.newest()); r.Outcome != drafts.Failed || r.Status != http.StatusOK {
		t.Errorf("a rejected push: %+v", r)
	}
}

func TestARuleForAPushCoversNeitherAForcedOneNorADeletion(t *testing.T) {
	tables, git := gitHost(t)
	w := startBoxed(t, "bubblewrap", tables)
	// With messages this alike, git stores most of the commits as differences.
	const commits = `for i in 1 2 3 4; do git commit -q --allow-empty -m "$(seq 300) $RANDOM"; done; `
	w.obey("git clone -q http://api.mull/app.git && cd app && git config user.name ada && git config user.email ada@example.org")
	push := func(script string) string { return w.obey("cd app; " + script + " || echo held; git rev-parse HEAD") }
	for range 3 {
		push(commits + "git push -q")
		contains(t, w.owner("approvals"), "advances refs/heads/main")
		w.approve(w.newest())
	}
	w.owner("approve", w.newest())
	if said := push(commits + "git push -q"); strings.Contains(said, "held") || !strings.Contains(said, git("-C", "app.git", "rev-parse", "main")) {
		t.Fatalf("under the rule: %s", said)
	}

	tip := git("-C", "app.git", "rev-parse", "main")
	for script, fact := range map[string]string{
		"git push -qf origin HEAD~1:main": "may FORCE refs/heads/main",
		"git push -q origin :main":        "DELETES refs/heads/main",
		`git push -qf origin $(git commit-tree -p HEAD~1 -m "parent ` + tip + `" HEAD^{tree}):main`: "may FORCE refs/heads/main",
	} {
		contains(t, push(script), "held")
		contains(t, w.owner("drafts", "show", w.newest()), fact)
	}
	if now := git("-C", "app.git", "rev-parse", "main"); now != tip || w.App.Gate.Drafts.Count() != 3 {
		t.Errorf("main went from %s to %s, with %d drafts", tip, now, w.App.Gate.Drafts.Count())
	}
}

// standIn acts as Codex or Claude Code does, as far as the delegate tool can tell.
const standIn = `#!/usr/bin/env bash
prompt=${*: -1} thread=new
[[ $* == *resume\ t-1* ]] && thread=same
[[ $prompt == first* ]] && until [[ -e go-on ]]; do sleep 0.05; done
[[ $* == *--model\ only* ]] || exit 4
echo "a warning" >&2
if [[ $prompt == crash ]]; then
	exit 3
elif [[ $0 == *codex ]]; then
	echo '{"type":"thread.started","thread_id":"t-1"}'
	echo '{"type":"item.completed","item":{"type":"command_execution","aggregated_output":"pages of noise"}}'
	echo '{"type":"item.completed","item":{"type":"agent_message","text":"did '"$prompt on the $thread"' thread"}}'
	echo '{"type":"turn.completed"}'
else
	echo '{"type":"user","session_id":"t-1","message":{"content":"pages of noise"}}'
	echo '{"type":"result","session_id":"t-1","result":"did '"$prompt on the $thread"' thread"}'
fi
`

func TestADelegateStartsQueuesFollowUpsAndAnswersAnAttachedPerson(t *testing.T) {
	for _, program := range []string{"codex", "claude"} {
		t.Run(program, func(t *testing.T) {
			w := startBoxed(t, "bubblewrap", onlyModel(newAPI(t, fine).URL, "messages"))
			w.Must(os.WriteFile(filepath.Join(string(w.Mind), "tools", program), []byte(standIn), 0o755))
			job := strings.TrimSpace(w.obey("delegate " + program + ` "first 'one' \$HOME"`))
			w.owner("job", "tell", job, "--", "--second")
			w.owner("job", "tell", job, "crash")
			w.Send(event.Owner, "/attach "+job)
			asked := w.Send(event.Owner, "third")
			w.Must(os.WriteFile(filepath.Join(string(w.Desk), "go-on"), nil, 0o644))
			w.until("the answer", func() bool { return len(w.Answers(asked)) > 0 })
			contains(t, w.Answers(asked)[0].Text, "did third on the same thread")
			notes := w.having(event.Observation, "[thread t-1")
			if len(notes) != 3 || len(w.having(event.Observation, "noise")) != 0 {
				t.Fatalf("notes: %+v", notes)
			}
			contains(t, notes[0].Text, "finished after 1 step: did first 'one' $HOME on the new thread")
			contains(t, notes[1].Text, "did --second on the same thread")
			contains(t, notes[2].Text, "failed", "a warning")

			contains(t, w.obey("mull job wait $(delegate "+program+" --usd 1 --idle 1 --thread t-1 later)"), "--thread t-1")
			if len(w.having(event.Observation, "did later on the same thread")) != 1 {
				t.Error("an ended thread was not resumed")
			}
		})
	}
}
