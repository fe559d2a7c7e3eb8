package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// Policy says what a sandbox lets through. Its fields are the flags of those names.
type Policy struct {
	// Allow holds addresses as [Stopped] gives them. HOST:PORT is for TCP and UDP.
	Allow []string
	// Writable holds files and folders, which must exist. Writes to them last.
	Writable []string
	// Unsealed runs the program with no sandbox.
	Unsealed bool
}

// allowed is a policy whose names were looked up and whose paths have no links.
type allowed struct {
	Hosts    []host
	Sockets  []string
	Writable []string
}

// host is an allowed HOST:PORT.
type host struct {
	Name      string
	Addresses []netip.Addr
	Port      uint16
}

func (p Policy) resolve(ctx context.Context) (allowed, error) {
	var a allowed
	for _, address := range p.Allow {
		if err := a.add(ctx, address); err != nil {
			return a, hint.With(fmt.Errorf("--allow %q: %w", address, err),
				"give HOST:PORT, as in localhost:5432, or the path of a socket file")
		}
	}
	for _, path := range p.Writable {
		resolved, err := realPath(path)
		if err != nil {
			return a, hint.With(fmt.Errorf("--writable %q: %w", path, err),
				"to let the program make a file, name the folder that will hold it")
		}
		a.Writable = append(a.Writable, resolved)
	}
	return a, nil
}

func (a *allowed) add(ctx context.Context, address string) error {
	if strings.HasPrefix(address, "@") {
		a.Sockets = append(a.Sockets, address)
		return nil
	}
	if info, err := os.Stat(address); err == nil && info.Mode().Type() == os.ModeSocket {
		path, err := realPath(address)
		a.Sockets = append(a.Sockets, path)
		return err
	}
	if strings.Contains(address, "/") {
		return errors.New("it is neither HOST:PORT nor a socket file")
	}
	name, port, err := splitHostPort(address)
	if err != nil {
		return err
	}
	addresses := literal(name)
	if addresses == nil {
		addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", name) // it may be known only to a company's proxy
	}
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	a.Hosts = append(a.Hosts, host{name, addresses, port})
	return nil
}

// names reports whether hostPort is allowed by its name or by its address.
func (a *allowed) names(hostPort string) bool {
	name, port, err := splitHostPort(hostPort)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(a.Hosts, func(h host) bool { return h.Name == name && h.Port == port }) ||
		slices.ContainsFunc(literal(name), func(ip netip.Addr) bool { return a.reaches(netip.AddrPortFrom(ip, port)) })
}

func (a *allowed) reaches(to netip.AddrPort) bool {
	return slices.ContainsFunc(a.Hosts, func(h host) bool {
		return h.Port == to.Port() && slices.Contains(h.Addresses, to.Addr())
	})
}

func splitHostPort(address string) (name string, port uint16, err error) {
	name, digits, err := net.SplitHostPort(address)
	if err != nil || name == "" {
		return "", 0, errors.New("it needs a host and a port")
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || n == 0 {
		return "", 0, errors.New("its port is no number from 1 to 65535")
	}
	return hostName(name), uint16(n), nil
}

// hostName returns the one spelling of a host's name.
func hostName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// literal returns the addresses of a host that needs no lookup, or else nil.
func literal(name string) []netip.Addr {
	if name == "localhost" {
		return []netip.Addr{loopback4, netip.IPv6Loopback()}
	}
	if ip, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{destination(ip)}
	}
	return nil
}

// destination returns where a connection to ip goes.
func destination(ip netip.Addr) netip.Addr {
	switch ip = ip.Unmap().WithZone(""); ip {
	case netip.IPv4Unspecified():
		return loopback4
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return ip
}

// realPath returns the absolute path, without links, of something that exists.
func realPath(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
