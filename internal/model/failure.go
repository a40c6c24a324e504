package model

import (
	"errors"
	"slices"
)

// FailureOf returns the kind of a model's error, or "" for any other.
func FailureOf(err error) Failure {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Kind
	}
	return ""
}

// IsUnusable reports whether the model was reached, but gave no reply that could be used.
// Such a failure is paid for, and waiting does not mend it.
func IsUnusable(err error) bool {
	return slices.Contains([]Failure{Declined, Cut, Empty, NativeCall}, FailureOf(err))
}
