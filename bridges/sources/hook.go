package sources

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/mull-agent/mull/internal/config"
)

const (
	maxDelivery       = 4 << 20
	deliveriesAMinute = 600
	// readFor bounds a caller who sends its body slowly.
	readFor = 30 * time.Second
	// Anyone can send a wrong secret, and between good deliveries each would be two notices to the owner.
	wrongSecretEvery = 6 * time.Hour
)

// Deliver serves one request to a webhook. It answers 202 only once the item is durable.
func (s *Sources) Deliver(w http.ResponseWriter, r *http.Request, c config.Source) {
	receiver, ok := s.Make(c, s.Env).(Receiver)
	if !ok {
		http.NotFound(w, r)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readFor)) // not every writer has a connection
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDelivery))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		http.Error(w, "the body is over 4 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil {
		http.Error(w, "the body did not arrive whole", http.StatusBadRequest)
		return
	}
	result, offered := receiver.Receive(r, body)
	switch {
	case !offered:
		// Whoever offers no secret at all is a passer-by, and says nothing of the source's health.
		http.Error(w, "send the secret as a bearer token, or sign the body", http.StatusUnauthorized)
		return
	case result.State != Unauthorized && !s.liveOf(c.Name).deliveries.AllowN(s.now(), 1):
		w.Header().Set("Retry-After", "60")
		http.Error(w, "too many deliveries; send this one again in a minute", http.StatusTooManyRequests)
		return
	}
	err = s.hold(r.Context(), c, func(l *live) error {
		if result.State == Unauthorized && (s.healthOf(c).Pull == Unauthorized || !l.wrongSecrets.AllowN(s.now(), 1)) {
			return nil
		}
		_, err := s.record(r.Context(), c, result, nil)
		return err
	})
	s.Stream.Report(err)
	switch {
	case result.State == Unauthorized:
		http.Error(w, "wrong secret or signature", http.StatusUnauthorized)
	case err != nil || result.State == Unavailable:
		http.Error(w, "it could not be stored; send it again", http.StatusServiceUnavailable)
	case result.State != Complete:
		http.Error(w, result.Problem, http.StatusBadRequest)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}
