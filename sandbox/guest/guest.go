// Package guest is `mull guest`: the process inside a sandbox that runs the
// kernel's commands, and carries their mull calls and HTTP back to it.
//
// In an isolated sandbox it is PID 1, which no block can kill. It reaps
// orphans, and ends with all its processes when its stdin closes.
package guest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/sandbox/internal/wire"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// greetingTimeout ends a guest that nobody attaches to, as when the kernel dies just after making its pod.
const greetingTimeout = 5 * time.Minute

var errSilent = errors.New("the kernel has stopped answering")

type guest struct {
	session   *yamux.Session
	processes *processes
	setup     wire.Setup
	bash      string
	dir       string // holds the sockets, git's settings and the link named mull
	env       []string
	proxy     net.Listener
	slots     map[byte]chan struct{} // by service
	ended     chan error             // takes the first reason to end

	mu      sync.Mutex
	sockets map[byte]net.Listener // by service
	folders *folders              // a worker's own, or nil
}

// Main serves the kernel on stdin and stdout until the kernel goes away. It must
// be the only thing in its process that starts other processes.
func Main() error {
	runtime.GOMAXPROCS(2) // threads count against the sandbox's process limit
	if err := becomeSupervisor(); err != nil {
		return fmt.Errorf("taking charge of the sandbox: %w", err)
	}
	// These signals are caught rather than ignored, because children would inherit an ignored signal.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGABRT)
	// A write to a dead kernel must fail rather than kill the guest, which still has to end its blocks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if os.Getpid() == 1 {
		signals = nil // in an isolated sandbox only a block could send one, and it may not end the guest
	}
	// Nothing can unblock a read of stdin, so the session is left to end with the process.
	session, err := wire.Guest(os.Stdin, os.Stdout, func() error { return nil })
	if err != nil {
		return err
	}
	g := &guest{session: session, processes: watchProcesses(), sockets: map[byte]net.Listener{}}
	g.slots = map[byte]chan struct{}{
		wire.ServiceCall: make(chan struct{}, wire.MaxCalls),
		wire.ServiceHTTP: make(chan struct{}, wire.MaxHTTP),
	}
	g.ended = make(chan error, 1)
	go func() { g.end(g.serve()) }()
	select {
	case err = <-g.ended:
	case <-signals:
	}
	g.processes.killAll()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.folders != nil {
		err = errors.Join(err, g.folders.remove())
	}
	return errors.Join(err, os.RemoveAll(g.dir))
}

func (g *guest) end(err error) {
	select {
	case g.ended <- err:
	default: // it is ending already
	}
}

func (g *guest) serve() error {
	ungreeted := time.AfterFunc(greetingTimeout, func() { g.end(errSilent) })
	stream, err := g.session.AcceptStream()
	if err != nil {
		return errors.New("`mull guest` is for the sandbox; start the agent with `mull run`")
	}
	conn := wire.NewConn(stream)
	if err := g.prepare(conn); err != nil {
		return errors.Join(err, conn.Send(wire.Failed, []byte(err.Error())))
	}
	ungreeted.Stop()
	if g.setup.Silence > 0 {
		go wire.WatchSilence(g.session, g.setup.Silence, func() { g.end(errSilent) })
	}
	if err := conn.Send(wire.Hello, []byte(g.setup.Dir)); err != nil {
		return err
	}
	if err := stream.Close(); err != nil {
		return err
	}
	for {
		stream, err := g.session.AcceptStream()
		if err != nil {
			break // the kernel has gone, which is how a guest ends
		}
		go g.run(stream)
	}
	return nil
}

func (g *guest) prepare(conn *wire.Conn) error {
	_, data, err := conn.Receive()
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &g.setup); err != nil {
		return err
	}
	if g.setup.Version != wire.Version {
		return errors.New("the guest is from " + wire.WrongVersion + ", so mull needs a restart")
	}
	if g.setup.Worker {
		if err := g.useOwnFolders(); err != nil {
			return err
		}
	}
	// The only environment that a backend gives a guest is its image's.
	path := cmp.Or(os.Getenv("PATH"), systemPath)
	if runtime.GOOS == "darwin" {
		path = "/opt/homebrew/bin:" + path
	}
	if err := os.Setenv("PATH", path); err != nil {
		return err
	}
	if g.bash, err = exec.LookPath("bash"); err != nil {
		return err
	}
	if g.proxy, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	go g.forward(g.proxy, wire.ServiceHTTP)
	g.mu.Lock()
	g.dir, err = os.MkdirTemp(g.setup.Run, "mull-")
	g.mu.Unlock()
	if err != nil {
		return err
	}
	const direct = "localhost,127.0.0.1,::1"
	g.env = slices.Concat(os.Environ(), g.setup.Env, []string{
		"PATH=" + strings.Join(slices.Concat([]string{g.dir}, g.setup.Path, []string{path}), ":"),
		"SHELL=" + g.bash, call.SocketEnv + "=" + g.socket(),
		"MULL_PROXY_SOCKET=" + g.proxySocket(), "GIT_CONFIG_SYSTEM=" + g.gitConfig(),
		"no_proxy=" + direct, "NO_PROXY=" + direct, "NODE_USE_ENV_PROXY=1",
	})
	return g.ensureMullCommand()
}

func (g *guest) socket() string { return filepath.Join(g.dir, "socket") }

// proxySocket leads to the gate, as the proxy's port does.
func (g *guest) proxySocket() string { return filepath.Join(g.dir, "proxy") }

// ensureSocket listens at path for a service, unless the socket is there. The caller holds g.mu.
func (g *guest) ensureSocket(path string, service byte) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if old := g.sockets[service]; old != nil {
		wire.Drop(old)
	}
	if err := os.MkdirAll(g.dir, 0o700); err != nil {
		return err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	g.sockets[service] = listener
	go g.forward(listener, service)
	return nil
}

// ensureMullCommand makes the mull command and the rest of the guest's folder, unless they are there.
// A block may remove them.
func (g *guest) ensureMullCommand() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.ensureSocket(g.socket(), wire.ServiceCall); err != nil {
		return err
	}
	if err := g.ensureSocket(g.proxySocket(), wire.ServiceHTTP); err != nil {
		return err
	}
	link := filepath.Join(g.dir, "mull")
	if _, err := os.Lstat(link); err == nil {
		return nil
	}
	if err := g.writeGitConfig(); err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return os.Symlink(program, link)
}

// environment returns a command's variables. Of two with one name, the later wins.
func (g *guest) environment(extra []string) []string {
	proxy := url.URL{Scheme: "http", Host: g.proxy.Addr().String()}
	for _, v := range extra {
		if token, ok := strings.CutPrefix(v, call.TokenEnv+"="); ok && token != "" {
			proxy.User = url.UserPassword(token, "x") // Python sends no name without a password
		}
	}
	env := slices.Clone(g.env)
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"="+proxy.String())
	}
	return (&exec.Cmd{Env: append(env, extra...)}).Environ()
}
