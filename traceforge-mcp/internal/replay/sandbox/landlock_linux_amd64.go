package sandbox

import "golang.org/x/sys/unix"

// olderAttributeCalls are the [attributeCalls] that newer processors do without.
var olderAttributeCalls = map[naming][]uint32{
	byPath:          {unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES},
	byFolderAndPath: {unix.SYS_FUTIMESAT},
}
