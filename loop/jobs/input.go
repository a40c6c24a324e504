package jobs

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/text"
)

// maxInput bounds what is piped to one job.
const maxInput = 1 << 30

const inputPrefix = "inbox/input-"

// Input returns what to add to a job's goal for its input: the input itself, or
// if it is large or not text, its head and a file on the desk. discard removes that file.
func (s *Supervisor) Input(
	ctx context.Context, parent string, input io.Reader,
) (shown string, discard func(), err error) {
	// A read of stdin cannot be interrupted, so it is left behind when ctx ends.
	r, w := io.Pipe()
	defer r.CloseWithError(io.ErrClosedPipe)
	defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(w, input)
		w.CloseWithError(err)
	}()

	room := s.mind.PromptTokens() / 5 // in tokens, of about four bytes each
	head, err := io.ReadAll(io.LimitReader(r, int64(4*room)+1))
	if err != nil || len(head) == 0 {
		return "", func() {}, err
	}
	if len(head) <= 4*room && utf8.Valid(head) && text.Tokens(string(head)) <= room {
		return "\n\nInput:\n" + string(head), func() {}, nil
	}

	name := inputPrefix + strings.ToLower(rand.Text()[:8])
	discard = func() {
		if err := s.k.Desk.Do(func(root *os.Root) error { return root.Remove(name) }); !errors.Is(err, os.ErrNotExist) {
			s.k.Report(err)
		}
	}
	whole := &io.LimitedReader{R: io.MultiReader(bytes.NewReader(head), r), N: maxInput + 1}
	if err = s.k.Desk.Write(name, whole, 0o644); err == nil && whole.N == 0 {
		discard()
		err = errors.New("the input is over the limit of 1 GiB; give the job its folder with --dir instead")
	}
	desk := s.mind.Spec.Place.Box.Info().Desk
	if lease := s.leaseOf(parent); lease != nil && err == nil {
		desk, err = lease.Info().Desk, lease.Send(ctx, name)
		discard() // the job reads the worker's copy
	}
	return fmt.Sprintf("\n\nThe input is %d bytes, all of it in %s. It begins:\n%s",
		maxInput+1-whole.N, path.Join(desk, name),
		text.Head(text.Decode(head), room/4)), discard, err
}

// dropInputs removes the inputs of jobs whose process was killed.
func (s *Supervisor) dropInputs() error {
	return s.k.Desk.Do(func(root *os.Root) error {
		names, err := fs.Glob(root.FS(), inputPrefix+strings.Repeat("[a-z2-7]", 8))
		for _, name := range names {
			err = errors.Join(err, root.Remove(name))
		}
		return err
	})
}
