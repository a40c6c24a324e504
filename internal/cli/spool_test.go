package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAReaderThatPausesHoldsUpNoWriteAndMissesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pager, to := io.Pipe()
		out := &spool{to: to}
		var want strings.Builder
		for n := range 1000 {
			if _, err := fmt.Fprintln(io.MultiWriter(out, &want), "line", n); err != nil {
				t.Fatal(err)
			}
		}
		go func() { to.CloseWithError(out.Close()) }()
		if got, err := io.ReadAll(pager); err != nil || string(got) != want.String() {
			t.Errorf("the reader got %d bytes of %d: %v", len(got), want.Len(), err)
		}
	})
}
