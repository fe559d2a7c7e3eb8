package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// connections judges where a program may connect and send to, and notes where it may not.
type connections struct {
	plan  *plan
	names *nameServer
	// private is nil if the program shares the machine's network.
	private *privateNetwork

	mu sync.Mutex
	// own holds the inodes of the program's sockets that can be sent to, and ownPaths
	// those that it bound to each path.
	own      map[string]bool
	ownPaths map[string][]string
	listens  bool
	// served holds the loopback ports that the program served or was let through to. It
	// is no news that such a port was also tried too early, or at localhost's other address.
	served   map[uint16]bool
	stopped  []address
	more     bool
	stopFile io.Writer
}

func newConnections(p *plan) *connections {
	return &connections{
		plan: p, stopFile: io.Discard, names: newNameServer(p.Allowed.Hosts),
		own: map[string]bool{}, ownPaths: map[string][]string{}, served: map[uint16]bool{},
	}
}

func (n *connections) handlers() map[uint32]handler {
	locked := func(h handler) handler {
		return func(c *call) verdict {
			n.mu.Lock()
			defer n.mu.Unlock()
			return h(c)
		}
	}
	return map[uint32]handler{
		unix.SYS_BIND:     locked(n.bind),
		unix.SYS_LISTEN:   locked(n.listen),
		unix.SYS_CONNECT:  locked(func(c *call) verdict { return n.send(c, c.args[1], c.args[2]) }),
		unix.SYS_SENDTO:   locked(func(c *call) verdict { return n.send(c, c.args[4], c.args[5]) }),
		unix.SYS_SENDMSG:  locked(func(c *call) verdict { return n.sendMessages(c, 1) }),
		unix.SYS_SENDMMSG: locked(func(c *call) verdict { return n.sendMessages(c, min(uint32(c.args[2]), 1024)) }),
	}
}

func (n *connections) bind(c *call) verdict {
	at, _ := c.address(c.args[1], c.args[2])
	switch {
	case at.path != "":
		n.ownPaths[at.path] = append(n.ownPaths[at.path], c.inode())
	case at.ip.IsValid():
		n.own[c.inode()] = true
		if n.private != nil && at.ip != n.plan.Gateway {
			n.private.release(c.network(), at.ip.Port())
		}
		n.served[at.ip.Port()] = true
	}
	return proceed
}

func (n *connections) listen(c *call) verdict {
	n.own[c.inode()], n.listens = true, true
	return proceed
}

// sendMessages judges the addresses in an array of the kernel's mmsghdr, or in one msghdr.
func (n *connections) sendMessages(c *call, count uint32) verdict {
	const headerSize = 64
	for i := range uint64(count) {
		header := c.read(c.args[1]+i*headerSize, 12)
		if len(header) < 12 {
			return refuse(unix.EFAULT)
		}
		v := n.send(c, binary.NativeEndian.Uint64(header), uint64(binary.NativeEndian.Uint32(header[8:])))
		if v != proceed {
			return v
		}
	}
	return proceed
}

// send judges a call that connects or sends to the sockaddr at pointer.
func (n *connections) send(c *call, pointer, length uint64) verdict {
	to, ok := c.address(pointer, length)
	switch {
	case !ok:
		return refuse(unix.EFAULT)
	case to.path != "":
		return n.sendToPath(to.path)
	case to.ip.IsValid():
		return n.sendToIP(c, to.ip)
	}
	return proceed
}

// nameServices are sockets that the C library asks first, and does without.
var nameServices = []string{"/run/nscd", "/var/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/run/avahi-daemon"}

func (n *connections) sendToPath(path string) verdict {
	if slices.Contains(n.plan.Allowed.Sockets, path) || slices.ContainsFunc(n.ownPaths[path], hasName) {
		return proceed
	}
	if _, err := os.Stat(path); !isAbstract(path) && errors.Is(err, os.ErrNotExist) {
		return refuse(unix.ENOENT)
	}
	if !within(path, nameServices) {
		n.stop(address{path: path})
	}
	return refuse(unix.ECONNREFUSED)
}

func (n *connections) sendToIP(c *call, to netip.AddrPort) verdict {
	network := c.network()
	if network == "udp" {
		n.own[c.inode()] = true // the answer will be sent to it
	}
	isGateway := to == n.plan.Gateway && network == "tcp"
	switch {
	case !isGateway && n.isOwn(network, to):
		n.served[to.Port()] = true
		return proceed
	case isGateway || n.plan.Allowed.reaches(to):
		if to.Addr().IsLoopback() {
			n.served[to.Port()] = true
		}
		if n.private != nil && n.private.relay(network, to) != nil {
			return refuse(unix.ENETUNREACH)
		}
		return proceed
	case network == "udp" && to.Port() == 53 && n.private != nil:
		n.private.serveNames(to, n.names)
		return proceed
	case network == "udp" && to.Port() == 53 && c.number == unix.SYS_CONNECT:
		if n.names.connect(c) != nil {
			return refuse(unix.ECONNREFUSED)
		}
		return verdict{}
	}

	if to.Port() != 0 { // to which the C library connects only to learn a route
		n.stop(address{ip: to})
	}
	// A datagram is lost and not refused where that can be done, as on a real network.
	switch {
	case network == "udp" && n.private != nil:
		return proceed
	case network == "udp" && c.number == unix.SYS_SENDTO:
		return verdict{value: int64(c.args[2])}
	}
	return refuse(unix.ECONNREFUSED)
}

// isOwn reports whether what is sent to an address can reach only the program itself.
func (n *connections) isOwn(network string, to netip.AddrPort) bool {
	if network == "tcp" && !n.listens { // which saves reading a table that can take milliseconds
		return false
	}
	inodes := receivers(network, to)
	return len(inodes) > 0 && !slices.ContainsFunc(inodes, func(inode string) bool { return !n.own[inode] })
}

func (n *connections) dialOwn(ctx context.Context, network, hostPort string) (net.Conn, error) {
	name, port, err := splitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	for _, ip := range literal(name) {
		to := netip.AddrPortFrom(ip, port)
		n.mu.Lock()
		own := n.isOwn(network, to)
		n.mu.Unlock()
		if own {
			return new(net.Dialer).DialContext(ctx, network, to.String())
		}
	}
	return nil, ErrNotOwn
}

func (n *connections) stop(to address) {
	_, _ = n.stopFile.Write([]byte{0})
	switch {
	case slices.Contains(n.stopped, to):
	case len(n.stopped) < maxStopped:
		n.stopped = append(n.stopped, to)
	default:
		n.more = true
	}
}

// begin forgets what has happened so far, and counts the refusals in stopFile from now on.
func (n *connections) begin(stopFile io.Writer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.own)
	n.stopped, n.stopFile = nil, stopFile
}

func (n *connections) result() Result {
	n.mu.Lock()
	defer n.mu.Unlock()
	result := Result{More: n.more}
	for _, to := range n.stopped {
		if len(n.ownPaths[to.path]) > 0 || slices.Contains(literal("localhost"), to.ip.Addr()) && n.served[to.ip.Port()] {
			continue
		}
		stopped := Stopped{Address: to.path}
		if to.ip.IsValid() {
			stopped.Address = n.names.describe(to.ip)
		}
		if !slices.Contains(result.Stopped, stopped) {
			result.Stopped = append(result.Stopped, stopped)
		}
	}
	return result
}
