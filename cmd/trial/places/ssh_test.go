package places

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/loop/jobs"
)

// link is the network between ssh and sshd. While stalled is locked, nothing crosses and nothing closes.
type link struct{ stalled sync.RWMutex }

func (l *link) carry(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.stalled.RLock()
		_, writeErr := to.Write(buffer[:n])
		l.stalled.RUnlock()
		if err != nil || writeErr != nil {
			return
		}
	}
}

func (l *link) serve(listener net.Listener, server string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		if far, err := net.Dial("tcp", server); err == nil {
			go l.carry(near, far)
			go l.carry(far, near)
		}
	}
}

func listen(t *testing.T) (net.Listener, int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// sshd starts a server, and puts an ssh on the PATH that knows it as "big". That ssh notes its process in pidFile.
func sshd(t *testing.T) (l *link, pidFile string) {
	server, client, dir := need.Program(t, "/usr/sbin/sshd"), need.Program(t, "ssh"), t.TempDir()
	if os.Getuid() == 0 {
		must(t, os.MkdirAll("/run/sshd", 0o755)) // where it drops its privileges
	}
	for _, key := range []string{"host", "user"} {
		run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/"+key)
	}
	probe, port := listen(t)
	must(t, probe.Close())
	write(t, dir+"/sshd_config", fmt.Sprintf(`ListenAddress 127.0.0.1:%d
		HostKey %s/host
		AuthorizedKeysFile %[2]s/user.pub
		PasswordAuthentication no
		StrictModes no
		PidFile none
		SetEnv "DOCKER_HOST=%s"
`, port, dir, os.Getenv("DOCKER_HOST")))
	serve(t, server, "-D", "-e", "-f", dir+"/sshd_config")
	until(t, "sshd", func() bool {
		conn, err := net.Dial("tcp", probe.Addr().String())
		return err == nil && conn.Close() == nil
	})

	l = new(link)
	listener, linkPort := listen(t)
	t.Cleanup(func() { must(t, listener.Close()) })
	go l.serve(listener, probe.Addr().String())
	write(t, dir+"/config", fmt.Sprintf(`Host big
		HostName 127.0.0.1
		Port %d
		IdentityFile %s/user
		IdentitiesOnly yes
		UserKnownHostsFile %[2]s/known
		StrictHostKeyChecking accept-new
		LogLevel ERROR
`, linkPort, dir))
	write(t, dir+"/bin/ssh", fmt.Sprintf("#!/bin/sh\necho $$ >%s/pid\nexec %s -F %[1]s/config \"$@\"\n", dir, client))
	t.Setenv("PATH", dir+"/bin:"+os.Getenv("PATH"))
	return l, dir + "/pid"
}

func TestANamedMachine(t *testing.T) {
	image := image(t)
	link, pidFile := sshd(t)
	a := running(t, "")
	a.mull("connect", "worker", "big", "--ssh", "big", "--image", image)
	a.mull("config", "set", "worker.big.cpus", "1")
	a.mull("config", "set", "worker.big.silence", "8s")
	contains(t, a.await("worker big", "status"), "0 of 4")
	noneLeft := func(after string) {
		until(t, "the container to go after "+after, func() bool { return len(containers(t)) == 0 })
	}
	a.thereAndBack("big")
	noneLeft("its job")

	id := a.sleeper("big")
	contains(t, run(t, "docker", "inspect", "--format", "{{.Mounts}} {{.HostConfig.Memory}}", containers(t)[0]),
		"[] 2147483648")
	pid, err := strconv.Atoi(strings.TrimSpace(run(t, "cat", pidFile)))
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	a.ends(id, jobs.Unknown, "Worker big was lost")
	noneLeft("a killed ssh")

	id = a.sleeper("big")
	func() {
		link.stalled.Lock()
		defer link.stalled.Unlock()
		a.ends(id, jobs.Unknown, "it stopped answering")
		noneLeft("a stalled link")
	}()

	id = a.sleeper("big")
	must(t, a.Stop(syscall.SIGKILL))
	noneLeft("a killed kernel")
	label := run(t, "cat", a.Home+"/sandbox/worker-label")
	run(t, "docker", "create", "--label", "mull.jobs="+label, "--label", "mull.process=earlier", image)
	a.start()
	a.ends(id, jobs.Unknown)
	noneLeft("a sweep")
}
