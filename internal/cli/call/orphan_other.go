//go:build !linux

package call

import "syscall"

func endsWithCaller() *syscall.SysProcAttr { return nil }
