//go:build linux && !amd64

package sandbox

var olderAttributeCalls map[naming][]uint32
