package places

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

// plain is a worker whose guest is a process of this machine.
func plain(name string, slots int) string {
	return fmt.Sprintf("[[worker]]\nname = %q\nslots = %d\ncommand = [%q, 'guest']\n", name, slots, binary)
}

func TestOnlyWhatIsNamedGoesAndOnlyFilesComeBack(t *testing.T) {
	t.Setenv("TRACKER_KEY", "a-key-of-the-owners")
	t.Setenv("COPY_OF_IT", "Bearer a-key-of-the-owners")
	t.Setenv("UNLISTED", "unlisted")
	t.Setenv("LISTED", "listed")
	a := running(t, `%scopy_mb = 1
		variables = ["LISTED", "TRACKER_KEY", "COPY_OF_IT"]
		[[service]]
		name = "tracker"
		url = "https://tracker.test"
		key_env = "TRACKER_KEY"`, plain("far", 2))
	write(t, a.desk("a b/one,two.txt"), "sent")
	write(t, a.desk("other.txt"), "kept")
	must(t, os.Symlink("../config.toml", a.desk("outside")))

	id := a.startJob("far", `echo "[$LISTED$UNLISTED$TRACKER_KEY$COPY_OF_IT]"; echo * "$(ls "$MULL_MIND" | xargs)"
		cp -r "a b" out/; ln "out/a b/one,two.txt" out/again; ln -s /etc/passwd out/link; pwd >out/where; exit 3`,
		"--with", a.desk("a b/one,two.txt"))
	a.ends(id, jobs.Failed, "[listed]\na b out skills tools\n", "3 files came back", "such as links: link.")
	a.holds("jobs/"+id+"/a b/one,two.txt", "sent")
	a.holds("jobs/"+id+"/again", "sent")
	where, err := os.ReadFile(a.desk("jobs/" + id + "/where"))
	must(t, err)
	until(t, "the job's desk to go", func() bool {
		_, err := os.Stat(strings.TrimSpace(string(where)))
		return err != nil
	})

	a.ends(a.startJob("far", "head -c 3000000 /dev/zero >out/big"), jobs.Failed, "at big", "limit of 1 MB")
	write(t, a.desk("big"), strings.Repeat("x", 2<<20))
	a.ends(a.startJob("far", "true", "--with", "."), jobs.Failed, "It did not run", "limit of 1 MB")
	a.ends(a.startJob("far", "mull job start --on far -c true"), jobs.Failed, "cannot ask for another")
	for path, why := range map[string]string{"../config.toml": "not on the desk", "outside": "escapes", "none": "no such"} {
		contains(t, a.refuses("job", "start", "--on", "far", "--with", path, "-c", "true"), why)
	}
	contains(t, a.refuses("job", "start", "--on", "near", "-c", "true"), "use one of any, far")
	contains(t, a.mull("prompt"), "far: 0 of 2 slots in use")
}

func TestAServerThatAJobLeavesBehindNeitherFailsItNorOutlivesIt(t *testing.T) {
	a := running(t, "%s", plain("far", 1))
	id := a.startJob("far", `head -c 8000000 /dev/zero >out/log
		setsid bash -c 'echo $$ >out/pid; while :; do echo >>out/log; done' >/dev/null 2>&1 &
		until [ -s out/pid ]; do sleep 0.01; done`)
	a.ends(id, jobs.Done, "2 files came back")
	pid, err := os.ReadFile(a.desk("jobs/" + id + "/pid"))
	must(t, err)
	until(t, "the server to end", func() bool {
		_, err := os.Stat("/proc/" + strings.TrimSpace(string(pid)))
		return err != nil
	})
}

func TestASubMindThinksHereAndRunsThere(t *testing.T) {
	a := running(t, "%s", plain("far", 1))
	a.Model.SetScript(func(r modeltest.Request) modeltest.Reply {
		switch {
		case !strings.Contains(r.Text, "You are on another machine"):
			return modeltest.Echo(r)
		case strings.Contains(r.Text, "end the guest"):
			return modeltest.Reply{Text: modeltest.Block("kill $PPID; sleep 600")}
		case strings.Contains(r.Last(), "<output"):
			return modeltest.Reply{Text: "Made it."}
		}
		return modeltest.Reply{Text: modeltest.Block("printf made >out/thing")}
	})
	id := a.mull("job", "start", "--on", "any", "make a thing")
	a.ends(id, jobs.Done, "Made it.", "1 file came back")
	a.holds("jobs/"+id+"/thing", "made")
	a.ends(a.mull("job", "start", "--on", "any", "end the guest"), jobs.Unknown, "Worker far was lost")
}

func TestAPrivateConversationHasNoWorkers(t *testing.T) {
	sandboxtest.Need(t, "bubblewrap")
	a := newAgent(t, trial.Setup{Binary: binary, Sandbox: "bubblewrap"}, t.TempDir(), plain("far", 1))
	a.start()
	a.mull("send", "/private")
	a.mull("send", "run: mull job start --on far -c true 2>said; mv said refusal")
	var found []string
	until(t, "the private block", func() bool {
		found, _ = filepath.Glob(filepath.Join(a.Home, "private/*/desk/refusal")) // the pattern is sound
		return len(found) > 0
	})
	contains(t, run(t, "cat", found[0]), "never use a worker")
}

func TestWorkersThatDoNotStartAreNamedAndPassedOver(t *testing.T) {
	need.Program(t, "perl")
	const olderKernel = `perl -e '$| = 1; s/"Version":\d/"Version":0/, print while sysread STDIN, $_, 65536' | "$0" guest`
	a := running(t, `[[worker]]
		name = "old"
		command = ["sh", "-c", %q, %q]
		[[worker]]
		name = "down"
		command = ["sh", "-c", "echo no route to it >&2"]
		[[worker]]
		name = "queue"
		start_timeout = "300ms"
		command = ["sh", "-c", "echo queued >&2; cat >/dev/null"]
		%s`, olderKernel, binary, plain("far", 1))
	if r := a.ends(a.startJob("any", "true"), jobs.Done); r.Worker != "far" {
		t.Errorf("it ran on %q", r.Worker)
	}
	a.ends(a.startJob("down", "true"), jobs.Failed, "It did not run: worker down", "no route to it")
	problems := []string{"another version of mull; put mull", "no route to it", "within 300ms (queued)"}
	contains(t, a.mull("status"), problems...)
	contains(t, a.refuses("doctor", "--free"), append(problems, "worker far: it runs blocks")...)
}

func TestAJobWaitsForASlot(t *testing.T) {
	a := running(t, "%s", plain("far", 1))
	first := a.sleeper("far")
	second, third := a.startJob("far", "echo ran"), a.startJob("far", "echo ran")
	contains(t, a.mull("status"), "1 of 1 slots in use, 2 waiting")
	contains(t, a.mull("job", "show", second), "waiting for worker far")
	a.mull("job", "stop", third)
	a.ends(third, jobs.Stopped, "before it began")
	a.mull("config", "set", "worker.far.slots", "2")
	a.ends(second, jobs.Done, "ran")
	a.mull("job", "stop", first)
	a.ends(first, jobs.Stopped)
}

func TestAHundredJobsThroughAKill(t *testing.T) {
	a := running(t, "%s", plain("a", 8)+plain("b", 8)+plain("c", 8)+plain("d", 8))
	dir := t.TempDir()
	// Each job notes its guest's process. Those that start before the kill never end.
	script := fmt.Sprintf(`echo $PPID >>%s/$MULL_BRANCH; [ -e %[1]s/killed ] || sleep 600`, dir)
	var ids []string
	for range 100 {
		ids = append(ids, a.startJob("any", script))
	}
	var guests []string
	until(t, "every slot to fill", func() bool {
		guests = strings.Fields(run(t, "sh", "-c", "cat "+dir+"/* 2>/dev/null; true"))
		return len(guests) >= 32
	})
	contains(t, a.mull("status"), "8 of 8 slots in use, 68 waiting")
	must(t, a.Stop(syscall.SIGKILL))
	for _, guest := range guests {
		pid, err := strconv.Atoi(guest)
		must(t, err)
		until(t, "a guest to end", func() bool { return syscall.Kill(pid, 0) != nil })
	}

	write(t, dir+"/killed", "")
	a.start()
	a.await(`"jobs":[]`, "status", "--json")
	ends := a.mull("log", "--json", "--type", jobs.Ended, "-n", "1000")
	if unknown, done := strings.Count(ends, `"outcome unknown"`), strings.Count(ends, `"done"`); unknown != 32 || done != 68 {
		t.Errorf("%d are unknown and %d done", unknown, done)
	}
	for _, id := range ids {
		if ran, err := os.ReadFile(filepath.Join(dir, id)); err != nil || strings.Count(string(ran), "\n") != 1 {
			t.Errorf("%s ran on %q: %v", id, ran, err)
		}
	}
}
