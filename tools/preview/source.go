package preview

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/sandbox"
)

const (
	checkTimeout = 20 * time.Second
	// idleTimeout is short, since an open connection keeps a sandbox from stopping.
	idleTimeout    = 15 * time.Second
	maxHeaderBytes = 64 << 10
)

// A source is where a preview's content comes from. It is reached by running commands
// in the sandbox, so it needs nothing but the pipe, and the host opens no path of the agent's.
type source interface {
	// check says what is wrong, if there is nothing to show.
	check(ctx context.Context) error
	// transport answers requests until ctx ends.
	transport(ctx context.Context) http.RoundTripper
}

func sourceOf(box sandbox.Sandbox, of string) source {
	if path.IsAbs(of) {
		return folder{box, of}
	}
	return port{box, of}
}

// test runs a script about $of, and returns failure unless it succeeds.
func test(ctx context.Context, box sandbox.Sandbox, script, of string, failure error) error {
	result, err := box.Run(ctx, sandbox.Command{Script: script, Env: []string{"of=" + of}, Timeout: checkTimeout})
	if err == nil && result.Exit != 0 {
		return failure
	}
	return err
}

// connect starts a script about $of, and returns its stdin and stdout. Closing them kills it.
func connect(ctx context.Context, box sandbox.Sandbox, script, of string) net.Conn {
	ctx, cancel := context.WithCancel(ctx)
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { _ = far.Close() }) // closing a pipe never fails
	go func() {
		defer cancel()
		// A failure ends the output early, which the reader reports.
		_, _ = box.Run(ctx, sandbox.Command{
			Script: script, Env: []string{"of=" + of}, Stdin: far, Stdout: far, Timeout: longestLife,
		})
	}()
	return process{near, cancel}
}

type process struct {
	net.Conn
	kill context.CancelFunc
}

func (p process) Close() error {
	p.kill()
	return p.Conn.Close()
}

// port is a server in the sandbox.
type port struct {
	box    sandbox.Sandbox
	number string
}

const (
	dialPort = `exec 3<>"/dev/tcp/localhost/$of" || exit`
	// awaitPort gives a server that has just been started a few seconds.
	awaitPort = `for _ in {1..25}; do (` + dialPort + `) && exit; sleep 0.2; done; exit 1`
	relayPort = dialPort + `; cat <&0 >&3 & exec cat <&3`
)

func (p port) check(ctx context.Context) error {
	return test(ctx, p.box, awaitPort, p.number,
		fmt.Errorf("nothing listens on port %s of the sandbox; start the server first, in the background", p.number))
}

func (p port) transport(ctx context.Context) http.RoundTripper {
	return &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return connect(ctx, p.box, relayPort, p.number), nil
		},
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// folder is files in the sandbox, which are read anew for each request.
type folder struct {
	box sandbox.Sandbox
	dir string
}

// printFile prints a line that says what is there, and then a file's bytes.
const printFile = `if [[ -d $of ]]; then echo folder
elif [[ -f $of && -r $of ]]; then echo file; exec cat "$of"
else echo nothing; fi`

func (f folder) check(ctx context.Context) error {
	return test(ctx, f.box, `[[ -f $of/index.html ]]`, f.dir,
		fmt.Errorf("the sandbox has no %s; name a port, or a folder with an index.html", path.Join(f.dir, "index.html")))
}

func (f folder) transport(context.Context) http.RoundTripper { return f }

// RoundTrip implements http.RoundTripper.
func (f folder) RoundTrip(r *http.Request) (*http.Response, error) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	if name == "" || strings.HasSuffix(name, "/") {
		name += "index.html"
	}
	response := &http.Response{
		StatusCode: http.StatusNotFound, Header: http.Header{"Content-Type": {"text/plain"}}, Request: r,
		Body: io.NopCloser(strings.NewReader("There is no such file.\n")), ContentLength: -1,
	}
	hidden := func(part string) bool { return strings.HasPrefix(part, ".") } // such as .git and .env
	if !fs.ValidPath(name) || slices.ContainsFunc(strings.Split(name, "/"), hidden) {
		return response, nil
	}
	conn := connect(r.Context(), f.box, printFile, path.Join(f.dir, name))
	output := bufio.NewReader(conn)
	kind, err := output.ReadSlice('\n')
	switch string(kind) {
	case "file\n":
		response.StatusCode = http.StatusOK
		response.Header.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream"))
		response.Body = body{output, conn}
		return response, nil
	case "folder\n":
		response.StatusCode = http.StatusFound
		response.Header.Set("Location", (&url.URL{Path: "/" + name + "/", RawQuery: r.URL.RawQuery}).String())
	}
	return response, errors.Join(err, conn.Close())
}

type body struct {
	io.Reader
	io.Closer
}
