//go:build !unix

package store

import "os"

// abandon gives up a file that bbolt left open when it panicked.
func abandon(f *os.File) { _ = f.Close() }

// pin does nothing here, where an open file cannot be replaced.
func pin(string) (release func()) { return func() {} }
