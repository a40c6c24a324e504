package call

import "syscall"

// endsWithCaller kills a program when the mull that ran it exits. Otherwise a
// program under `mull hold` would keep running after its hold was released.
func endsWithCaller() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
