// Package sandbox runs the agent's bash.
//
// A Backend starts `mull guest` somewhere and returns its stdin and stdout.
// Commands, their output, the agent's mull calls and HTTP all cross that one
// pipe, so every backend behaves alike, and the guest ends when the kernel does.
//
// A command inherits nothing from the host's environment, is over when its
// process is, and costs the host a fixed amount of memory whatever it prints.
package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"time"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox/internal/wire"
)

const (
	// SocketEnv names, in every block, a unix socket whose connections reach Host.Call.
	SocketEnv = call.SocketEnv
	// TokenEnv names a variable whose value in Command.Env is also the user name in the proxy variables.
	TokenEnv = call.TokenEnv
)

// ErrLost means that the guest died during a command, whose outcome is unknown.
var ErrLost = errors.New("the sandbox ended during the command, so its outcome is unknown")

// ErrClosed means that the Box was closed.
var ErrClosed = errors.New("the sandbox is closed")

// Spec describes one sandbox. Its host folders are made if they are missing.
type Spec struct {
	Home         string // absolute; tells this sandbox's containers and images from all others
	Mind, Desk   string // host folders
	State        string // host folder for what outlives a guest: the blocks' HOME and the package list
	MindReadOnly bool
	Mounts       []Mount
	Name         string // the agent's, which its commits carry
	Timezone     string
	Config       config.Sandbox
}

// ID is a short name for Home that is safe in a label.
func (s Spec) ID() string {
	sum := sha256.Sum256([]byte(s.Home))
	return hex.EncodeToString(sum[:8])
}

// Mount shows a host file or folder at Path in an isolated sandbox.
type Mount struct {
	Host, Path string
	ReadOnly   bool
}

// Host is the kernel as the sandbox sees it. Any field may be nil. A connection
// is closed when its function returns, and ctx ends with the guest.
type Host struct {
	Call func(ctx context.Context, c net.Conn) // from the agent's mull command
	HTTP func(ctx context.Context, c net.Conn) // to the guest's proxy port
	Warn func(string)                          // for the owner
	Env  func() []string                       // added to each command's variables
}

// Info is the state of a Box.
type Info struct {
	Kind, Image       string
	Running, Isolated bool
	Mind, Desk        string // as blocks see them
	Problem           string // why the last start failed
}

// Command is a script to run in the desk.
type Command struct {
	Script  string        // bash, of any size
	Env     []string      // NAME=value
	Stdin   io.Reader     // nil is /dev/null; a Read may still be pending when Run returns
	Timeout time.Duration // from the command's start; zero is Config.Timeout
	Output  *Capture      // stdout and stderr, merged; nil discards them
	Stdout  io.Writer     // if set, gets all of stdout, and Output only stderr

	terminal *wire.Size // for Shell
}

// Result is how a command ended.
type Result struct {
	Exit        int // 128 plus the signal, if one ended it
	TimedOut    bool
	OutOfMemory bool // it failed, and the memory limit killed a process while it ran
}

// ShellOptions describe the user's terminal. With no Rows there is none.
type ShellOptions struct {
	Rows, Cols int
	Term       string
}

// A Backend starts guests.
type Backend interface {
	// Isolated reports whether guests see only Launch.Mounts and have no network.
	Isolated() bool
	// Start starts a guest, which outlives ctx. Its error is one line with the remedy.
	Start(ctx context.Context, l Launch) (*Pipe, error)
}

// An Installer is a Backend whose guests can have packages added.
type Installer interface {
	// Install prepares what later Starts with the same Packages will run.
	// have lists those of them that were installed before.
	Install(ctx context.Context, l Launch, have []string) error
	// Reset discards whatever Install prepared.
	Reset(ctx context.Context, l Launch) error
}

// Launch is what a Backend needs to start a guest.
type Launch struct {
	Spec     Spec
	Mounts   []Mount // all that an isolated guest sees of the host, with its program at GuestPath
	Packages []string
	Warn     func(string)

	// Provision uses these. progress gets apt's output.
	http     func(context.Context, net.Conn)
	progress io.Writer
}

// Paths in an isolated sandbox.
const (
	GuestPath = "/opt/mull/mull"
	RunPath   = "/run/mull" // the backend makes it writable
	HomePath  = "/home/agent"
)

// Pipe is a running guest.
type Pipe struct {
	Stdout io.Reader
	Stdin  io.Writer
	Stderr *Capture
	Image  string
	// Close ends the guest and its processes, and unblocks reads and writes.
	// It may be called more than once.
	Close func() error
}
