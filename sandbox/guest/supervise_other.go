//go:build !linux

package guest

// becomeSupervisor has nothing to do: off Linux, the only guests are local ones.
func becomeSupervisor() error { return nil }
