//go:build unix

package store

import (
	"os"
	"syscall"
)

// abandon gives up a file that bbolt left open when it panicked. Closing it is
// not enough: bbolt's lock would live on in its memory map.
func abandon(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	_ = f.Close()
}
