package wire

import (
	"bytes"
	"testing"
)

func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x06\x00\x00\x00\x02hi\x09\x00\x00\x00\x00"))
	f.Add([]byte("\x06\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		var copied bytes.Buffer
		in, out := NewConn(bytes.NewBuffer(input)), NewConn(&copied)
		held := 0
		for kind, data, err := in.Receive(); err == nil; kind, data, err = in.Receive() {
			held = max(held, len(data))
			if err := out.Send(kind, data); err != nil {
				t.Fatal(err)
			}
		}
		if held > MaxFrame || !bytes.HasPrefix(input, copied.Bytes()) {
			t.Errorf("held %d bytes, and read %q", held, &copied)
		}
	})
}

func TestAFrameAllocatesNothing(t *testing.T) {
	conn := NewConn(new(bytes.Buffer))
	data := make([]byte, MaxFrame)
	allocations := testing.AllocsPerRun(100, func() {
		if err := conn.Send(Output, data); err != nil {
			t.Fatal(err)
		}
		if _, _, err := conn.Receive(); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("a frame took %v allocations", allocations)
	}
}
