package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/mull-agent/mull/sandbox/internal/wire"
)

// readFile lets a block type `read FILE`, although bash's own read hides any program of that name.
// A word with a dot or a slash cannot name a variable, so bash's read has no use for it.
const readFile = `read() { case ${1-} in *]) builtin read "$@" ;; ` +
	`--?* | [./]* | [!-]*[./]*) env read "$@" ;; *) builtin read "$@" ;; esac; }; `

// The script arrives on descriptor 3. As an argument it would have a size
// limit, and `pkill -f` in a block would match the block itself.
const loader = readFile + `eval "$(</dev/fd/3)" 3<&-`

// lateOutputWait is how long output is awaited after a command's exit while some
// process still holds its pipe, as with `exec > >(tee log)`.
const lateOutputWait = 25 * time.Millisecond

// A command is one bash process and the guest's ends of its descriptors.
type command struct {
	wire.Request
	conn           *wire.Conn
	child          [4]*os.File // the process's ends: stdin, stdout, stderr and the script
	script, input  *os.File
	output, stdout *os.File // on a terminal, input and stdout are both its master
}

// run serves one command. If a send fails, the kernel is gone and nobody is left to tell.
func (g *guest) run(stream io.ReadWriteCloser) {
	defer wire.Drop(stream)
	c := &command{conn: wire.NewConn(stream)}
	script, err := c.receive()
	if err == nil {
		err = g.makeRoom(c)
	}
	kills := memoryKills()
	var pid int
	var exit <-chan int
	if err == nil {
		pid, exit, err = g.start(c)
	}
	if err != nil {
		closeAll(c.script, c.input, c.output, c.stdout)
		_ = c.conn.Send(wire.Failed, []byte(err.Error()))
		return
	}
	go func() {
		defer wire.Drop(c.script)
		_, _ = c.script.Write(script) // fails only if bash was killed, which its status shows
	}()
	go func() {
		c.listen()
		g.processes.kill(pid)
	}()
	finish := c.pumpOutput()
	status := wire.Status{Exit: <-exit}
	status.OutOfMemory = status.Exit != 0 && memoryKills() > kills
	finish()
	closeAll(c.input)
	_ = c.conn.SendJSON(wire.Exited, status)
}

// makeRoom kills the background processes of earlier blocks if they have filled the
// process limit. A block that cannot start a program could not do that itself.
func (g *guest) makeRoom(c *command) error {
	if !nearProcessLimit() || !g.processes.killLeftovers() {
		return nil
	}
	const polls, pollEvery = 100, 10 * time.Millisecond // the killed take a moment to go
	for i := 0; i < polls && nearProcessLimit(); i++ {
		time.Sleep(pollEvery)
	}
	const notice = "mull: the process limit was reached, so the background processes of earlier blocks were killed\n"
	return c.conn.Send(wire.Output, []byte(notice))
}

func (c *command) receive() (script []byte, err error) {
	for {
		kind, data, err := c.conn.Receive()
		if err != nil {
			return nil, err
		}
		if kind == wire.Start {
			return script, json.Unmarshal(data, &c.Request)
		}
		script = append(script, data...)
	}
}

func (g *guest) start(c *command) (int, <-chan int, error) {
	defer func() { closeAll(c.child[:]...) }()
	if err := g.ensureMullCommand(); err != nil {
		return 0, nil, err
	}
	if err := c.open(); err != nil {
		return 0, nil, err
	}
	attr := &syscall.ProcAttr{
		Dir: g.setup.Dir,
		Env: g.environment(c.Env),
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: c.Terminal != nil},
	}
	for _, f := range c.child {
		attr.Files = append(attr.Files, f.Fd())
	}
	argv := []string{g.bash, "--norc", "-c", loader, "bash"}
	pid, exit, err := g.processes.start(argv, attr)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		// A block that removes or locks the desk must not stop all later ones.
		if repairFolder(attr.Dir) == nil {
			pid, exit, err = g.processes.start(argv, attr)
		}
	}
	if errors.Is(err, syscall.EAGAIN) {
		err = errors.New("too many processes are running; try again when a job has ended")
	}
	return pid, exit, err
}

func repairFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Chmod(dir, 0o700)
}

// open makes the command's descriptors.
func (c *command) open() (err error) {
	if c.child[3], c.script, err = os.Pipe(); err != nil {
		return err
	}
	if c.Terminal != nil {
		return c.openTerminal()
	}
	if c.Input {
		c.child[0], c.input, err = os.Pipe()
	} else {
		c.child[0], err = os.Open(os.DevNull)
	}
	if err != nil {
		return err
	}
	if c.output, c.child[2], err = os.Pipe(); err != nil {
		return err
	}
	c.child[1] = c.child[2]
	if c.Split {
		c.stdout, c.child[1], err = os.Pipe()
	}
	return err
}

// listen follows the kernel's frames until it closes the stream.
func (c *command) listen() {
	pieces := make(chan []byte, 1)
	defer close(pieces)
	if c.Input {
		go c.feed(pieces)
	}
	for {
		kind, data, err := c.conn.Receive()
		if err != nil {
			return
		}
		if kind == wire.Input && c.Input {
			pieces <- bytes.Clone(data)
		}
	}
}

// feed writes input to the command. It stops asking for more once the command stops reading.
func (c *command) feed(pieces <-chan []byte) {
	for piece := range pieces {
		if len(piece) == 0 {
			if c.Terminal == nil {
				wire.Drop(c.input)
				return
			}
			const ctrlD = 4 // which ends a terminal's input
			piece = []byte{ctrlD}
		}
		if _, err := c.input.Write(piece); err != nil {
			return
		}
		if err := c.conn.Send(wire.Taken, nil); err != nil {
			return
		}
	}
}

// pumpOutput starts sending output. finish sends what is left at the command's exit.
func (c *command) pumpOutput() (finish func()) {
	var pumps sync.WaitGroup
	sender := &endsSender{conn: c.conn, keep: c.Keep, head: c.Keep / 2}
	if c.output != nil {
		pumps.Go(func() { pump(c.output, sender.add) })
	}
	if c.stdout != nil {
		pumps.Go(func() { pump(c.stdout, func(p []byte) { _ = c.conn.Send(wire.Stdout, p) }) })
	}
	return func() {
		for _, f := range []*os.File{c.output, c.stdout} {
			if f != nil {
				_ = f.SetReadDeadline(time.Now().Add(lateOutputWait)) // fails if the pump has finished
			}
		}
		pumps.Wait()
		sender.flush()
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		if f != nil {
			wire.Drop(f)
		}
	}
}

func (c *command) openTerminal() error {
	master, tty, err := pty.Open()
	if err != nil {
		return err
	}
	defer wire.Drop(master)
	c.child[0], c.child[1], c.child[2] = tty, tty, tty
	size := pty.Winsize{Rows: uint16(c.Terminal.Rows), Cols: uint16(c.Terminal.Cols)}
	if err := pty.Setsize(master, &size); err != nil {
		return err
	}
	// Only a file that was opened non-blocking has deadlines.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(fd, true)
	c.input = os.NewFile(uintptr(fd), "terminal")
	c.stdout = c.input
	return err
}
