package call

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

func forward(t *testing.T, c *Call, body func(context.Context, *Call, net.Conn) int) (int, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		_ = Serve(t.Context(), far, func(ctx context.Context, c *Call) int { return body(ctx, c, far) }) // the caller's side is what is tested
	}()
	return Forward(t.Context(), near, c)
}

func TestLargeInputOutputAndTheStatusCross(t *testing.T) {
	var out, complaint bytes.Buffer
	in := strings.Repeat("\x00\xff many bytes", 100_000)
	status, err := forward(t, Local(Request{}, strings.NewReader(in), &out, &complaint), func(ctx context.Context, c *Call, _ net.Conn) int {
		_, copying := io.Copy(c.Stdout, c.Stdin)
		_, opening := c.Open(ctx, t.TempDir()+"/absent")
		_, _ = io.WriteString(c.Stderr, errors.Join(copying, opening).Error())
		return 3
	})
	if status != 3 || err != nil || out.String() != in || !strings.Contains(complaint.String(), "absent: no such file") {
		t.Errorf("status %d, %v, %d bytes, %q", status, err, out.Len(), &complaint)
	}
}

func TestOnlyACallThatNeverBeganMayBeMadeAgain(t *testing.T) {
	c := Local(Request{}, nil, nil, nil)
	_, err := forward(t, c, func(_ context.Context, _ *Call, conn net.Conn) int {
		conn.Close()
		return 0
	})
	if err == nil || errors.Is(err, ErrNotTaken) {
		t.Errorf("a call that had begun: %v", err)
	}
	near, far := net.Pipe()
	far.Close()
	if _, err := Forward(t.Context(), near, c); !errors.Is(err, ErrNotTaken) {
		t.Errorf("a call that had not: %v", err)
	}
}

func TestAReadFromTheCallerEndsWithItsContext(t *testing.T) {
	c := Local(Request{}, nil, nil, nil)
	c.Side = silentSide{}
	status, err := forward(t, c, func(ctx context.Context, c *Call, _ net.Conn) int {
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		if _, err := c.Open(ctx, "a pipe that nobody writes to"); !errors.Is(err, context.DeadlineExceeded) {
			return 1
		}
		return 0
	})
	if status != 0 || err != nil {
		t.Errorf("status %d, %v", status, err)
	}
}

type silentSide struct{ Side }

func (silentSide) Open(ctx context.Context, _ string) (io.ReadCloser, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}
