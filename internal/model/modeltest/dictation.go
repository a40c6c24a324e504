package modeltest

import (
	"context"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

// Dictation is a model that answers a message piece by piece, as a test tells it to.
// With no message open it only thinks.
type Dictation struct {
	pieces chan string
	ends   chan error
}

// NewDictation returns a Dictation that has written nothing.
func NewDictation() *Dictation { return &Dictation{make(chan string), make(chan error)} }

// Write waits for a call, and adds to its reply.
func (d *Dictation) Write(piece string) { d.pieces <- piece }

// End waits for a call, and finishes it, or breaks it off with an error.
func (d *Dictation) End(err error) { d.ends <- err }

// Client returns the Dictation as one model.
func (d *Dictation) Client(m config.Model) Func {
	return func(ctx context.Context, req model.Request) (model.Reply, error) {
		_, call := transport.Endpoint{Model: m}.Start(ctx, req)
		if len(Parse(req).Open) == 0 {
			call.Write("Resting.")
			call.Finish("stop")
			return call.End(nil)
		}
		for {
			select {
			case piece := <-d.pieces:
				call.Write(piece)
			case err := <-d.ends:
				if err == nil {
					call.Finish("stop")
				}
				return call.End(err)
			case <-ctx.Done():
				return call.End(ctx.Err())
			}
		}
	}
}
