//go:build unix

package file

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

// Pin keeps the blocks of the file at path until release is called. A rename
// over a large file otherwise waits a second or more while they are freed.
func Pin(path string) (release func()) {
	f, _ := os.Open(path) // without it, the rename is only slower
	return func() { _ = f.Close() }
}
