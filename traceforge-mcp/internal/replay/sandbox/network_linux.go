package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// privateNetwork is a network namespace in which every address is loopback. Nothing
// leaves it but through a relay, which stands at the address that it leads to.
type privateNetwork struct {
	outside dialer
	servers map[endpoint]io.Closer
}

type endpoint struct {
	network string
	address netip.AddrPort
}

func newPrivateNetwork(outside dialer) (*privateNetwork, error) {
	const loopbackIndex = 1
	up := unix.IfInfomsg{Index: loopbackIndex, Flags: unix.IFF_UP, Change: unix.IFF_UP}
	if err := configure(unix.RTM_SETLINK, 0, up); err != nil {
		return nil, fmt.Errorf("bring loopback up: %w", err)
	}
	routeAll := func(family uint8) error {
		return configure(unix.RTM_NEWROUTE, unix.NLM_F_CREATE, struct {
			Route     unix.RtMsg
			Attribute unix.RtAttr
			Device    uint32
		}{
			unix.RtMsg{Family: family, Table: unix.RT_TABLE_LOCAL, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL},
			unix.RtAttr{Len: unix.SizeofRtAttr + 4, Type: unix.RTA_OIF},
			loopbackIndex,
		})
	}
	if err := routeAll(unix.AF_INET); err != nil {
		return nil, fmt.Errorf("route every address to loopback: %w", err)
	}
	_ = routeAll(unix.AF_INET6) // the kernel may have no IPv6
	return &privateNetwork{outside, map[endpoint]io.Closer{}}, nil
}

// configure sends the kernel one netlink request, and returns its answer.
func configure(kind, flags uint16, body any) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{
		Len: uint32(unix.SizeofNlMsghdr + binary.Size(body)), Type: kind, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | flags,
	})
	request, _ = binary.Append(request, binary.NativeEndian, body)
	if _, err := unix.Write(fd, request); err != nil {
		return err
	}
	answer := make([]byte, 256)
	if _, err := unix.Read(fd, answer); err != nil {
		return err
	}
	if errno := -int32(binary.NativeEndian.Uint32(answer[unix.SizeofNlMsghdr:])); errno != 0 {
		return unix.Errno(errno)
	}
	return nil
}

// anywhere listens at an address that no device has.
var anywhere = net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1) })
}}

// relay sees to it that what is sent to an address inside goes to that address outside.
func (p *privateNetwork) relay(network string, to netip.AddrPort) error {
	dial := func() (net.Conn, error) { return p.outside(context.Background(), network, to.String()) }
	if network == "udp" {
		return p.serveUDP(to, func(conn net.PacketConn) { relayDatagrams(conn, dial) })
	}
	if p.servers[endpoint{network, to}] != nil {
		return nil
	}
	config := anywhere
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), network, to.String())
	if err != nil {
		return err
	}
	p.servers[endpoint{network, to}] = listener
	go relayStreams(listener, dial)
	return nil
}

// serveNames has names answer at an address. If it cannot, the lookup fails.
func (p *privateNetwork) serveNames(at netip.AddrPort, names *nameServer) {
	_ = p.serveUDP(at, names.serve)
}

func (p *privateNetwork) serveUDP(at netip.AddrPort, serve func(net.PacketConn)) error {
	if p.servers[endpoint{"udp", at}] != nil {
		return nil
	}
	conn, err := anywhere.ListenPacket(context.Background(), "udp", at.String())
	if err != nil {
		return err
	}
	p.servers[endpoint{"udp", at}] = conn
	go serve(conn)
	return nil
}

// release gives up a port that the program wants for a server of its own.
func (p *privateNetwork) release(network string, port uint16) {
	for at, server := range p.servers {
		if at.network == network && at.address.Port() == port {
			server.Close()
			delete(p.servers, at)
		}
	}
}

func relayStreams(listener net.Listener, dial func() (net.Conn, error)) {
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.(*net.TCPConn).CloseWrite()
	}
	for {
		inner, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer inner.Close()
			outer, err := dial()
			if err != nil {
				return
			}
			defer outer.Close()
			var directions sync.WaitGroup
			directions.Go(func() { pass(outer, inner) })
			directions.Go(func() { pass(inner, outer) })
			directions.Wait()
		}()
	}
}

// relayDatagrams gives each sender a socket of its own outside, so that answers find it.
func relayDatagrams(inner net.PacketConn, dial func() (net.Conn, error)) {
	const maxDatagram = 64 << 10
	passAnswers := func(outer net.Conn, sender net.Addr) {
		answer := make([]byte, maxDatagram)
		for {
			n, err := outer.Read(answer)
			if err == nil {
				_, _ = inner.WriteTo(answer[:n], sender)
			} else if !errors.Is(err, unix.ECONNREFUSED) {
				return
			}
		}
	}
	outers := map[string]net.Conn{}
	datagram := make([]byte, maxDatagram)
	for {
		n, sender, err := inner.ReadFrom(datagram)
		if err != nil {
			return
		}
		if outers[sender.String()] == nil {
			outer, err := dial()
			if err != nil {
				continue
			}
			outers[sender.String()] = outer
			go passAnswers(outer, sender)
		}
		_, _ = outers[sender.String()].Write(datagram[:n])
	}
}
