package call

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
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
