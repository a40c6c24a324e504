package call

import "syscall"

// endsWithCaller keeps a program from outliving the mull that ran it, and so the hold that it runs under.
func endsWithCaller() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
