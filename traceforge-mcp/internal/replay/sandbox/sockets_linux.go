package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// address is where a system call sends to. It is the zero value for an address that
// leads to no other program, such as the kernel's.
type address struct {
	ip netip.AddrPort
	// path is a socket file's, without links, or @NAME.
	path string
}

// address reads a sockaddr in the caller's memory.
func (c *call) address(pointer, length uint64) (a address, ok bool) {
	size := min(int(uint32(length)), unix.SizeofSockaddrAny)
	if pointer == 0 || size < 2 {
		return a, true
	}
	raw := c.read(pointer, size)
	if len(raw) < size {
		return a, false
	}
	family, rest := binary.NativeEndian.Uint16(raw), raw[2:]
	switch {
	case family == unix.AF_INET && len(rest) >= 6:
		a.ip = netip.AddrPortFrom(destination(netip.AddrFrom4([4]byte(rest[2:]))), binary.BigEndian.Uint16(rest))
	case family == unix.AF_INET6 && len(rest) >= 22:
		a.ip = netip.AddrPortFrom(destination(netip.AddrFrom16([16]byte(rest[6:]))), binary.BigEndian.Uint16(rest))
	case family != unix.AF_UNIX || len(rest) == 0:
	case rest[0] == 0:
		a.path = "@" + strings.TrimRight(string(rest[1:]), "\x00")
	default:
		path, _, _ := strings.Cut(string(rest), "\x00")
		a.path = withoutLinks(c.resolve(c.proc("cwd"), path))
	}
	return a, true
}

// withoutLinks follows the links in a path whose last part need not exist yet.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	folder, name := filepath.Split(path)
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		return filepath.Join(resolved, name)
	}
	return path
}

func (c *call) socketPath() string { return c.proc("fd/" + strconv.Itoa(int(int32(c.args[0])))) }

// inode returns the number, as /proc/net gives it, of the call's socket.
func (c *call) inode() string {
	link, _ := os.Readlink(c.socketPath())
	return strings.TrimSuffix(strings.TrimPrefix(link, "socket:["), "]")
}

// network returns "udp" or "tcp", for a call on an Internet socket.
func (c *call) network() string {
	name := make([]byte, 32)
	_, _ = unix.Getxattr(c.socketPath(), "system.sockprotoname", name)
	if strings.HasPrefix(string(name), "UDP") {
		return "udp"
	}
	return "tcp"
}

// receivers returns the inodes of the sockets on this machine that could take what is
// sent to an address.
func receivers(network string, to netip.AddrPort) (inodes []string) {
	if !isLocal(to.Addr()) {
		return nil
	}
	const local, state, inode, listening = 1, 3, 9, "0A"
	for _, row := range slices.Concat(socketTable(network), socketTable(network+"6")) {
		if len(row) <= inode || network == "tcp" && row[state] != listening {
			continue
		}
		at := tableAddress(row[local])
		anyAddress := at.Addr().IsUnspecified() && (at.Addr().Is6() || to.Addr().Is4())
		if at.Port() == to.Port() && (anyAddress || at.Addr() == to.Addr()) {
			inodes = append(inodes, row[inode])
		}
	}
	return inodes
}

// hasName reports whether the Unix socket with the given inode is open and bound.
func hasName(socket string) bool {
	const inode, name = 6, 7
	return slices.ContainsFunc(socketTable("unix"), func(row []string) bool { return len(row) > name && row[inode] == socket })
}

func socketTable(name string) (rows [][]string) {
	table, _ := os.ReadFile("/proc/net/" + name) // a kernel without IPv6 lacks two
	for line := range strings.Lines(string(table)) {
		rows = append(rows, strings.Fields(line))
	}
	return rows
}

// tableAddress reads an address of /proc/net, which is in hexadecimal words of 32 bits.
func tableAddress(field string) netip.AddrPort {
	digits, portDigits, _ := strings.Cut(field, ":")
	raw, _ := hex.DecodeString(digits)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	ip, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portDigits, 16, 16)
	return netip.AddrPortFrom(ip.Unmap(), uint16(port))
}

func isLocal(ip netip.Addr) bool {
	if ip.IsLoopback() {
		return true
	}
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") })
}
