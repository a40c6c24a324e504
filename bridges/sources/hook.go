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
	// wrongSecretEvery limits how often a wrong secret is recorded. Anyone can send one, and each
	// would cause two notices to the owner: that the source is broken, and that it works again.
	wrongSecretEvery = 6 * time.Hour
)

// deliver serves one request to a webhook. It answers 202 only once the item is durable.
func (s *Sources) deliver(w http.ResponseWriter, r *http.Request, c config.Source) {
	receiver, ok := s.newSource(c).(Receiver)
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
		// A request with no secret at all is not from the sender, so it does not affect the source's health.
		http.Error(w, "send the secret as a bearer token, or sign the body", http.StatusUnauthorized)
		return
	case result.State != Unauthorized && !s.stateOf(c.Name).deliveries.AllowN(s.now(), 1):
		w.Header().Set("Retry-After", "60")
		http.Error(w, "too many deliveries; send this one again in a minute", http.StatusTooManyRequests)
		return
	}
	err = s.withLock(r.Context(), c, func(l *sourceState) error {
		if result.State == Unauthorized && (s.healthOf(c).Pull == Unauthorized || !l.wrongSecrets.AllowN(s.now(), 1)) {
			return nil
		}
		_, err := s.record(r.Context(), c, result, nil)
		return err
	})
	s.k.Report(err)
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
