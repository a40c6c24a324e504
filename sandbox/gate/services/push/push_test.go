package push

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"strings"
	"testing"
)

type absent struct{}

func (absent) Fetch(context.Context, []string) ([]byte, error) { return nil, errors.New("it is away") }

func FuzzACommitThatIsNowhereIsNeverDescribed(f *testing.F) {
	var empty bytes.Buffer
	if err := zlib.NewWriter(&empty).Close(); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("PACK\x00\x00\x00\x02\x00\x00\x00\x01\x10" + empty.String()))
	f.Add([]byte("PACK\x00\x00\x00\x02\x00\x00\x00\x02\x20" + empty.String() + "\x60\x0c" + empty.String()))
	f.Fuzz(func(t *testing.T, pack []byte) {
		p, err := Open(pack, absent{})
		if err != nil {
			return
		}
		if e, err := p.Effect(t.Context(), strings.Repeat("1", 40), strings.Repeat("2", 40)); err == nil {
			t.Errorf("%+v", e)
		}
	})
}
