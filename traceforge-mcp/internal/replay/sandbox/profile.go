//go:build linux || darwin

package sandbox

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// profileStart is the part of a sandbox-exec profile that is always the same. Of two
// rules that match, the later one holds.
const profileStart = `(version 1)
(allow default)
(deny network-outbound)
(deny file-write*)
(deny appleevent-send)
(deny lsopen)
(deny signal)
(allow signal (target same-sandbox))
(allow file-write* (regex #"^/dev/(null|zero|ptmx|dtracehelper)$"))
(allow file-write* (regex #"^/dev/(tty|fd/)"))
`

// profileArgs returns the arguments with which macOS's sandbox-exec carries out p.
// Paths go as parameters, so that none needs quoting.
func profileArgs(p *plan) []string {
	var args []string
	profile := []string{profileStart}
	add := func(rule, path string) {
		name := fmt.Sprintf("PATH%d", len(args)/2)
		args = append(args, "-D", name+"="+path)
		profile = append(profile, fmt.Sprintf(rule+"\n", fmt.Sprintf("(param %q)", name)))
	}
	const write, connect = "(allow file-write* (subpath %s))", "(allow network-outbound (remote unix-socket (subpath %s)))"
	for _, path := range p.Allowed.Writable {
		add(write, path)
	}
	for _, path := range append(slices.Clip(p.Allowed.Sockets), p.temporary()) {
		add(connect, path)
	}

	// A profile knows only two hosts: this machine, and all of them.
	const reach = "(allow network-outbound (remote ip \"%s:%d\"))\n"
	profile = append(profile, fmt.Sprintf(reach, "localhost", p.Gateway.Port()))
	for _, h := range p.Allowed.Hosts {
		if len(h.Addresses) == 0 {
			continue
		}
		name := "localhost"
		if slices.ContainsFunc(h.Addresses, func(ip netip.Addr) bool { return !ip.IsLoopback() }) {
			name = "*"
		}
		profile = append(profile, fmt.Sprintf(reach, name, h.Port))
		if literal(h.Name) == nil {
			add(connect, "/private/var/run/mDNSResponder") // which looks names up
		}
	}
	return append(args, "-p", strings.Join(profile, ""))
}
