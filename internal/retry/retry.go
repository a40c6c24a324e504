// Package retry marks an error with whether, and when, to try again.
package retry

import (
	"errors"
	"time"
)

// longestWait bounds the wait that a service can ask for.
const longestWait = time.Hour

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error that trying again will not mend.
func Final(err error) error { return finalError{err} }

// IsFinal reports whether err was marked by Final.
func IsFinal(err error) bool {
	_, ok := errors.AsType[finalError](err)
	return ok
}

type limitedError struct {
	error
	wait time.Duration
}

// Limited marks an error after which a service wants to be left alone for a while.
func Limited(err error, wait time.Duration) error { return limitedError{err, min(wait, longestWait)} }

// After returns the wait of an error that was marked by Limited.
func After(err error) (wait time.Duration, limited bool) {
	e, ok := errors.AsType[limitedError](err)
	return e.wait, ok
}
