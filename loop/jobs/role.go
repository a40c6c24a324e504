package jobs

import (
	"cmp"

	"github.com/mull-agent/mull/internal/event"
)

// ModelRole is the role of the model with which a sub-mind thinks.
func (s Spec) ModelRole() string {
	if s.Fork != nil {
		return cmp.Or(s.Role, event.Mind) // so that it shares the mind's cached prefix
	}
	return cmp.Or(s.Role, thinker)
}
