// Package wire is the protocol between the kernel and a guest: yamux streams
// over one pipe. No frame or stream can make its reader hold more than a fixed
// amount of memory, and an idle session is silent unless it leads to a worker.
//
// The kernel opens one stream to say Hello, then one for each command, which it
// kills by closing that stream. The guest opens one for each connection that a
// block makes: a Service byte, then the connection's own bytes.
package wire

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mull-agent/mull/internal/frame"
)

// Version changes whenever the protocol does.
const Version = 3

// WrongVersion is in the refusal of a guest whose Version differs. Every release uses these words.
const WrongVersion = "another version of mull"

// Limits. A connection beyond its limit waits.
const (
	MaxFrame = 64 << 10
	MaxCalls = 64
	MaxHTTP  = 128
)

// Services that a guest's stream may ask for.
const (
	ServiceCall byte = iota + 1
	ServiceHTTP
)

// Kind is what a frame carries.
type Kind byte

// Frames from the kernel, then frames from the guest.
const (
	Hello  Kind = iota + 1 // a Setup; the guest answers with Hello, or Failed
	Script                 // a piece of the script
	Start                  // a Request
	Input                  // a piece of stdin, or nothing at its end; the next waits for Taken

	Output  // a piece of output
	Skipped // a big-endian uint32: bytes of output that were dropped here
	Stdout  // a piece of stdout, when it is kept apart
	Taken   // the last Input is used up
	Exited  // a Status
	Failed  // why nothing was started
)

// Setup is what all of a guest's commands share.
type Setup struct {
	Version int
	Name    string   // the author of commits
	Dir     string   // where commands start
	Run     string   // where the guest may make its own folder
	Path    []string // searched before the system's folders
	Env     []string
	// Worker is set for a guest that shares no folder with the kernel. It finds folders of its own,
	// and its Hello holds the path of its desk.
	Worker bool
	// Silence, if set, is how long the kernel may fail to answer before the guest ends.
	Silence time.Duration
}

// Request starts the script that was sent before it.
type Request struct {
	Env      []string
	Input    bool  // Input frames follow
	Split    bool  // stdout is sent whole, as Stdout frames
	Keep     int   // the bytes of Output that the kernel will keep
	Terminal *Size // run on a terminal of this size
}

// Size is a terminal's size in characters.
type Size struct{ Rows, Cols int }

// Status is how a command ended.
type Status struct {
	Exit        int
	OutOfMemory bool
}

type pipe struct {
	io.Reader
	io.Writer
	close func() error
}

func (p pipe) Close() error { return p.close() }

func settings() *yamux.Config {
	c := yamux.DefaultConfig()
	c.EnableKeepAlive = false
	c.AcceptBacklog = 32
	c.ConnectionWriteTimeout = time.Minute
	c.StreamOpenTimeout = 0
	c.LogOutput = io.Discard
	return c
}

// Kernel starts the kernel's end of a session. end must unblock r and w.
func Kernel(r io.Reader, w io.Writer, end func() error) (*yamux.Session, error) {
	return yamux.Client(pipe{r, w, end}, settings())
}

// Guest starts the guest's end of a session. end must unblock r and w.
func Guest(r io.Reader, w io.Writer, end func() error) (*yamux.Session, error) {
	c := settings()
	c.StreamCloseTimeout = 0 // a caller that has finished sending may wait a long time for the answer
	return yamux.Server(pipe{r, w, end}, c)
}

// WatchSilence pings the other end until the session ends, and calls dead if it goes unanswered for so long.
// A link that has stalled never closes, so nothing else would notice.
func WatchSilence(session *yamux.Session, silence time.Duration, dead func()) {
	const pingsPerSilence = 4
	unanswered := time.AfterFunc(silence, dead)
	defer unanswered.Stop()
	for {
		if _, err := session.Ping(); err == nil {
			unanswered.Reset(silence)
		}
		select {
		case <-time.After(silence / pingsPerSilence):
		case <-session.CloseChan():
			return
		}
	}
}

// Drop closes something that holds no unsaved data. It ignores the error, which
// can only mean that the thing, or its peer, is gone already.
func Drop(c io.Closer) { _ = c.Close() }

// Conn carries the frames of one stream.
type Conn = frame.Conn[Kind]

// NewConn returns a Conn on a stream.
func NewConn(stream io.ReadWriter) *Conn { return frame.New[Kind](stream, stream, MaxFrame) }
