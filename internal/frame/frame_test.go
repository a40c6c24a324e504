package frame

import (
	"bytes"
	"strings"
	"testing"
)

func TestDataOverTheLimitCrossesInSeveralFrames(t *testing.T) {
	var pipe bytes.Buffer
	conn := New[byte](&pipe, &pipe, 4)
	if err := conn.SendAll(7, []byte("abcdefghi")); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"abcd", "efgh", "i"} {
		if kind, data, err := conn.Receive(); err != nil || kind != 7 || string(data) != want {
			t.Errorf("got %d %q, want %q: %v", kind, data, want, err)
		}
	}
}

func TestAFrameThatIsTooLargeOrCutShortIsAnError(t *testing.T) {
	for _, sent := range []string{"\x01\x00\x00\x00\x05abcde", "\x01\x00\x00\x00\x04abc", "\x01\x00"} {
		if _, data, err := New[byte](strings.NewReader(sent), nil, 4).Receive(); err == nil {
			t.Errorf("%q gave %q", sent, data)
		}
	}
}

func FuzzReceive(f *testing.F) {
	for _, seed := range []string{"\x01\x00\x00\x00\x02{}", "\x01\xff\xff\xff\xff", "\x01\x00\x00\x00\x09{}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		_, data, err := New[byte](bytes.NewReader(sent), nil, 1<<20).Receive()
		if err == nil && !bytes.HasPrefix(sent[5:], data) {
			t.Errorf("received %q", data)
		}
	})
}
