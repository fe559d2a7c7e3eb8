package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// handler judges a system call while its caller waits.
type handler func(*call) verdict

// call is a system call that waits for its verdict. It is the kernel's seccomp_notif.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number uint32
	_      uint32
	_      uint64
	args   [6]uint64

	listener uintptr // ours, and no part of what the kernel fills in
}

// verdict is the kernel's seccomp_notif_resp. The zero value has the call return 0
// without being made.
type verdict struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

var proceed = verdict{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func refuse(errno unix.Errno) verdict { return verdict{errno: -int32(errno)} }

// watch has handlers judge, one at a time, the system calls of the calling thread and
// of all that it starts.
func watch(handlers map[uint32]handler) error {
	architecture, known := map[string]uint32{
		"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64,
	}[runtime.GOARCH]
	if !known {
		return fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	code := filter(architecture, handlers)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	install := func(flags uintptr) (uintptr, unix.Errno) {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
			unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|flags, uintptr(unsafe.Pointer(&program)))
		return fd, errno
	}
	// From Linux 5.19, a signal need not interrupt a call that is being judged.
	listener, errno := install(unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL {
		listener, errno = install(0)
	}
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	go judge(listener, handlers)
	return nil
}

func judge(listener uintptr, handlers map[uint32]handler) {
	defer unix.Close(int(listener)) // after which every watched call fails
	for {
		c := call{listener: listener}
		err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue
		}
		if err != nil {
			return
		}
		v := handlers[c.number](&c)
		v.id = c.id
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &v) // fails if the caller has been killed
	}
}

func ioctl[T any](fd, request uintptr, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

// filter returns the BPF program that shows handlers their calls, and refuses the
// ways to a network that they would not see.
func filter(architecture uint32, handlers map[uint32]handler) []unix.SockFilter {
	type code = []unix.SockFilter
	const numberAt, architectureAt, argumentsAt = 0, 4, 16 // in the kernel's seccomp_data
	load := func(offset uint32) code { return code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}} }
	argument := func(i uint32) code { return load(argumentsAt + 8*i) }
	answer := func(action uint32) code { return code{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
	fail := func(errno unix.Errno) code { return answer(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
	// when runs then if what was loaded last is value, and unless does so if it is none of values.
	when := func(value uint32, then ...code) code {
		body := slices.Concat(then...)
		return append(code{{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jf: uint8(len(body))}}, body...)
	}
	unless := func(values []uint32, then code) (tests code) {
		for i, value := range values {
			tests = append(tests, unix.SockFilter{
				Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: uint8(len(values) - 1 - i + len(then)),
			})
		}
		return append(tests, then...)
	}
	allow, notify := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_USER_NOTIF)

	const x32 = 0x40000000 // marks the numbers of another calling convention
	program := slices.Concat(
		load(architectureAt), unless([]uint32{architecture}, fail(unix.ENOSYS)),
		load(numberAt), code{{Code: unix.BPF_JMP | unix.BPF_JGE, K: x32, Jf: 1}}, fail(unix.ENOSYS),
		when(unix.SYS_IO_URING_SETUP, fail(unix.ENOSYS)),
		when(unix.SYS_SOCKET,
			argument(0), when(unix.AF_UNIX, allow), when(unix.AF_NETLINK, allow),
			unless([]uint32{unix.AF_INET, unix.AF_INET6}, fail(unix.EAFNOSUPPORT)),
			argument(1), code{{Code: unix.BPF_ALU | unix.BPF_AND, K: 0xf}}, // the type, less its flags
			unless([]uint32{unix.SOCK_STREAM, unix.SOCK_DGRAM}, fail(unix.EPERM)),
			argument(2), unless([]uint32{0, unix.IPPROTO_TCP, unix.IPPROTO_UDP}, fail(unix.EPROTONOSUPPORT)),
			allow),
		// With no address, this is a plain send on a connection that has been judged.
		when(unix.SYS_SENDTO, argument(5), when(0, allow), notify),
	)
	for number := range handlers {
		program = append(program, when(number, notify)...)
	}
	return append(program, allow...)
}

// read returns up to size bytes of the caller's memory.
func (c *call) read(pointer uint64, size int) []byte {
	data := make([]byte, size)
	local := []unix.Iovec{{Base: unsafe.SliceData(data)}}
	local[0].SetLen(size)
	n, err := unix.ProcessVMReadv(int(c.thread), local, []unix.RemoteIovec{{Base: uintptr(pointer), Len: size}}, 0)
	if err != nil {
		return nil
	}
	return data[:n]
}

// proc returns the path of an entry in the caller's folder of /proc.
func (c *call) proc(entry string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + entry }

// resolve returns a path by which this process finds what the caller calls path.
func (c *call) resolve(start, path string) string {
	if entry, found := strings.CutPrefix(path, "/proc/self/"); found {
		return c.proc(entry)
	}
	if strings.HasPrefix(path, "/") {
		return path
	}
	return start + "/" + path
}

// replaceSocket puts fd in the place of the socket that is the call's first argument.
func (c *call) replaceSocket(fd int) error {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &struct {
		id                                uint64
		flags, source, target, targetMode uint32
	}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(fd), uint32(c.args[0]), unix.O_CLOEXEC})
}
