package relay

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/sandbox/gate/relay/translate"
)

// keepAliveEvery is well within the time after which programs take a silent stream for a broken one.
const keepAliveEvery = 30 * time.Second

func (c call) read() (translate.Request, error) {
	read := map[string]func([]byte) (translate.Request, error){
		chat: translate.Chat, responses: translate.Responses, messages: translate.Messages, counting: translate.Messages,
	}[c.endpoint]
	req, err := read(event.Pack(c.fields))
	if err == nil && len(req.Program.StopAt) > 0 && c.to.Model.API == config.ResponsesAPI {
		err = translate.Untranslatable("a stop sequence")
	}
	return req, err
}

// translate serves a call through mull's own client for the model.
func (s *Relay) translate(w http.ResponseWriter, r *http.Request, c call, meter model.Meter) error {
	req, err := c.read()
	if err != nil {
		s.refuse(w, r, err)
		return nil
	}
	if c.endpoint == counting {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(event.Pack(map[string]int{"input_tokens": req.Tokens()})) // fails only if the client has gone
		return nil
	}
	out := req.Reply(w, c.to.Model.Name, s.k.Clock.Now())
	req.Program.Watch = out.Write
	req.Session = s.k.CacheKey() + "-" + model.Delegate
	stop := s.keepAlive(r.Context(), out)
	reply, err := c.to.Complete(r.Context(), req.Request, meter)
	stop()
	if end, ended := endOf(err); ended {
		out.Close(reply.Calls, reply.Usage, end)
	} else if !out.Fail("mull: " + err.Error()) {
		return err
	}
	return nil
}

// endOf returns how a reply ended. Some of what mull's own callers take for failures are ordinary ends to a program.
func endOf(err error) (end translate.End, ended bool) {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		return translate.Finished, err == nil
	}
	end, ended = map[model.Failure]translate.End{
		model.Empty: translate.Finished, model.Cut: translate.Cut, model.Declined: translate.Declined,
	}[failure.Kind]
	return end, ended
}

// keepAlive keeps a stream open while the model reasons or writes a call, until stop is called.
func (s *Relay) keepAlive(ctx context.Context, out *translate.Reply) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for clock.Wait(ctx, s.k.Clock, keepAliveEvery, nil) {
			out.KeepAlive()
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
