//go:build !linux

package child

// Listens cannot tell on this system whether a process that this one has started
// listens on a TCP port.
func Listens(int) (listens, known bool) { return false, false }
