//go:build !unix

package file

import "os"

// abandon gives up a file that bbolt left open when it panicked.
func abandon(f *os.File) { _ = f.Close() }

// Pin does nothing here, where an open file cannot be replaced.
func Pin(string) (release func()) { return func() {} }
