package guest

import (
	"errors"

	"golang.org/x/sys/unix"
)

// becomeSupervisor makes the guest adopt orphaned processes, and keeps blocks
// from reading its memory or opening its pipe through /proc.
func becomeSupervisor() error {
	return errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
}
