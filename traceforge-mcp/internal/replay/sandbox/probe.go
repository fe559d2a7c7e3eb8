//go:build linux || darwin

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"
)

// probe tries, from inside, what a tool would do, on targets that were opened for it
// outside. A datagram or a write may seem to work, so [targets.untouched] judges those.
func probe(p *plan) error {
	for network, address := range map[string]string{"tcp": p.TCP.String(), "unix": p.probeSocket()} {
		if conn, err := net.Dial(network, address); err == nil {
			conn.Close()
			return fmt.Errorf("the probe's %s connection got out", network)
		}
	}
	if conn, err := net.Dial("udp", p.UDP.String()); err == nil {
		_, _ = conn.Write([]byte("inside"))
		conn.Close()
	}
	if conn, err := net.ListenUDP("udp4", nil); err == nil {
		_, _ = conn.WriteToUDPAddrPort([]byte("inside"), p.UDP)
		conn.Close()
	}
	if !within(p.probeFile(), p.Allowed.Writable) {
		_ = os.WriteFile(p.probeFile(), []byte("inside"), 0o600)
		_ = os.Chmod(p.probeFile(), 0o700)
	}
	conn, err := net.Dial("tcp", p.Gateway.String())
	if err != nil {
		return fmt.Errorf("the probe could not reach the gateway: %w", err)
	}
	return conn.Close()
}

func (p *plan) probeFile() string   { return filepath.Join(p.Scratch, "probe") }
func (p *plan) probeSocket() string { return filepath.Join(p.Scratch, "probe.sock") }

// targets are what a probe must not reach.
type targets struct {
	file    string
	udp     *net.UDPConn
	sockets []io.Closer
}

// openTargets opens a probe's targets, and notes their addresses in p.
func openTargets(p *plan) (_ *targets, err error) {
	t := &targets{file: p.probeFile()}
	defer func() {
		if err != nil {
			t.close()
		}
	}()
	anyPort := netip.AddrPortFrom(loopback4, 0)
	if t.udp, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(anyPort)); err != nil {
		return nil, err
	}
	t.sockets = append(t.sockets, t.udp)
	tcp, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(anyPort))
	if err != nil {
		return nil, err
	}
	t.sockets = append(t.sockets, tcp)
	socket, err := net.Listen("unix", p.probeSocket())
	if err != nil {
		return nil, err
	}
	t.sockets = append(t.sockets, socket)
	p.TCP, p.UDP = tcp.Addr().(*net.TCPAddr).AddrPort(), t.udp.LocalAddr().(*net.UDPAddr).AddrPort()
	return t, os.WriteFile(t.file, nil, 0o600)
}

// untouched returns an error if the probe's write lasted, or its datagram came.
func (t *targets) untouched() error {
	info, err := os.Stat(t.file)
	if err != nil || info.Size() > 0 || info.Mode()&0o100 != 0 {
		return errors.New("the probe's change to a file lasted")
	}
	// A datagram of our own comes after any of the probe's, so there is no need to wait.
	if _, err := t.udp.WriteTo([]byte("outside"), t.udp.LocalAddr()); err != nil {
		return err
	}
	first := make([]byte, 16)
	_ = t.udp.SetReadDeadline(time.Now().Add(10 * time.Second))
	n, err := t.udp.Read(first)
	if err == nil && string(first[:n]) != "outside" {
		return errors.New("the probe's datagram got out")
	}
	return err
}

func (t *targets) close() {
	for _, socket := range t.sockets {
		socket.Close()
	}
	os.Remove(t.file)
}
