package sandbox

import (
	"net"
	"net/netip"
	"strconv"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

// nameServer answers a program's DNS queries, so that none leaves the machine. An
// allowed host gets its real addresses. Any other gets one that is made up, by which
// a connection to it can be named when it is stopped.
type nameServer struct {
	// port opens the server on loopback, for a program that shares the machine's network.
	port func() (int, error)

	mu        sync.Mutex
	addresses map[string][]netip.Addr
	names     map[netip.Addr]string
	last      netip.Addr
}

// madeUp is a range that is set aside for benchmarks, and leads nowhere.
var madeUp = netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, 0, 0}), 15)

func newNameServer(allowed []host) *nameServer {
	s := &nameServer{addresses: map[string][]netip.Addr{}, names: map[netip.Addr]string{}, last: madeUp.Addr()}
	s.addresses["localhost"] = literal("localhost")
	for _, h := range allowed {
		s.add(h.Name, h.Addresses...)
	}
	s.port = sync.OnceValues(func() (int, error) {
		conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback4, 0)))
		if err != nil {
			return 0, err
		}
		go s.serve(conn)
		return conn.LocalAddr().(*net.UDPAddr).Port, nil
	})
	return s
}

func (s *nameServer) add(name string, addresses ...netip.Addr) {
	s.addresses[name] = addresses
	for _, ip := range addresses {
		if !ip.IsLoopback() {
			s.names[ip] = name
		}
	}
}

func (s *nameServer) lookup(name string) []netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.addresses[name]; !known && madeUp.Contains(s.last.Next()) {
		s.last = s.last.Next()
		s.add(name, s.last)
	}
	return s.addresses[name]
}

// describe returns an address by the name under which the program looked it up, if it did.
func (s *nameServer) describe(to netip.AddrPort) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name := s.names[to.Addr()]; name != "" {
		return net.JoinHostPort(name, strconv.Itoa(int(to.Port())))
	}
	return to.String()
}

// connect gives the caller a socket that is connected to this server, in place of its own.
func (s *nameServer) connect(c *call) error {
	port, err := s.port()
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: loopback4.As4(), Port: port}); err != nil {
		return err
	}
	return c.replaceSocket(fd)
}

func (s *nameServer) serve(conn net.PacketConn) {
	query := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		if answer, err := s.answer(query[:n]); err == nil {
			_, _ = conn.WriteTo(answer, from)
		}
	}
}

func (s *nameServer) answer(query []byte) ([]byte, error) {
	var m dnsmessage.Message
	if err := m.Unpack(query); err != nil {
		return nil, err
	}
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	for _, q := range m.Questions {
		for _, ip := range s.lookup(hostName(q.Name.String())) {
			record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}}
			switch {
			case q.Type == dnsmessage.TypeA && ip.Is4():
				record.Body = &dnsmessage.AResource{A: ip.As4()}
			case q.Type == dnsmessage.TypeAAAA && ip.Is6():
				record.Body = &dnsmessage.AAAAResource{AAAA: ip.As16()}
			default:
				continue
			}
			m.Answers = append(m.Answers, record)
		}
	}
	return m.Pack()
}
