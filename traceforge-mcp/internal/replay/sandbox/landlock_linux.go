package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

var errNoLandlock = errors.New("the kernel has it turned off, or lacks it")

// harmless matches the devices that programs write to without changing anything:
// sinks, terminals, shared memory and graphics cards.
var harmless = []string{
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts",
	"/dev/shm", "/dev/dri", "/dev/kfd", "/dev/dxg", "/dev/nvidia*",
}

// restrictWrites has Landlock refuse the calling thread's writes outside the given
// paths and its own output, and its signals to processes that it did not start.
func restrictWrites(writable []string) error {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return errNoLandlock
	}
	rules := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK}
	if version >= 2 {
		rules.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if version >= 3 {
		rules.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version >= 6 {
		rules.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(ruleset))

	for _, path := range writable {
		if err := allowWrites(ruleset, path, rules.Handled_access_fs); err != nil {
			return fmt.Errorf("allow writes to %s: %w", path, err)
		}
	}
	for _, pattern := range slices.Concat(harmless, []string{"/proc/self/fd/1", "/proc/self/fd/2"}) {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			_ = allowWrites(ruleset, path, rules.Handled_access_fs) // a pipe takes no rule, and needs none
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

func allowWrites(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		access &= unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// naming is the way in which a system call's first arguments name a file.
type naming int

const (
	byPath naming = iota
	byDescriptor
	byFolderAndPath
)

// attributeCalls change a file's mode, owner, times, attributes or length, which
// Landlock does not govern, or did not at first.
var attributeCalls = map[naming][]uint32{
	byPath:       {unix.SYS_TRUNCATE, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR},
	byDescriptor: {unix.SYS_FCHMOD, unix.SYS_FCHOWN, unix.SYS_FSETXATTR, unix.SYS_FREMOVEXATTR},
	byFolderAndPath: {unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
		unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR},
}

// guardAttributes adds the handlers that refuse those calls outside writable.
func guardAttributes(handlers map[uint32]handler, writable []string) {
	writable = append(slices.Clip(writable), "/dev/shm", "/dev/pts")
	for _, how := range []naming{byPath, byDescriptor, byFolderAndPath} {
		for _, number := range slices.Concat(attributeCalls[how], olderAttributeCalls[how]) {
			handlers[number] = func(c *call) verdict {
				path, err := filepath.EvalSymlinks(c.file(how))
				if errors.Is(err, os.ErrNotExist) || err == nil && within(path, writable) {
					return proceed
				}
				return refuse(unix.EACCES)
			}
		}
	}
}

// file returns a path by which this process finds the file that c names. It is ""
// if that cannot be told.
func (c *call) file(how naming) string {
	folder, pointer := int32(c.args[0]), c.args[1]
	switch how {
	case byPath:
		folder, pointer = unix.AT_FDCWD, c.args[0]
	case byDescriptor:
		pointer = 0
	}
	start := c.proc("cwd")
	if folder != unix.AT_FDCWD {
		start = c.proc("fd/" + strconv.Itoa(int(folder)))
	}
	if pointer == 0 {
		return start
	}
	path, _, found := strings.Cut(string(c.read(pointer, unix.PathMax)), "\x00")
	if !found {
		return ""
	}
	return c.resolve(start, path)
}
