package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const advice = "it takes Linux 5.13 or later with seccomp, and either user namespaces or Landlock, " +
	"outside any other sandbox that watches system calls"

// mechanismVariable names the one mechanism to try, so that a laptop can do as CI does.
const mechanismVariable = "TRACEFORGE_SANDBOX"

func mechanisms() ([]string, error) {
	all := []string{namespaces, landlock}
	chosen := strings.ToLower(strings.TrimSpace(os.Getenv(mechanismVariable)))
	switch {
	case chosen == "":
		return all, nil
	case slices.Contains(all, chosen):
		return []string{chosen}, nil
	}
	return nil, fmt.Errorf("%s is %q, and must be %s", mechanismVariable, chosen, strings.Join(all, " or "))
}

func supervisorCommand(p *plan, args []string) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{os.Args[0], supervisorArg}, args...)}
	if p.Mechanism != namespaces {
		return cmd, nil
	}
	setgroups, _ := os.ReadFile("/proc/self/setgroups")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:                 unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC,
		UidMappings:                sameIDs("/proc/self/uid_map", os.Geteuid()),
		GidMappings:                sameIDs("/proc/self/gid_map", os.Getegid()),
		GidMappingsEnableSetgroups: os.Geteuid() == 0 && bytes.HasPrefix(setgroups, []byte("allow")),
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, // to mount
			unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, // to stand in for any address
			unix.CAP_SYS_PTRACE, // to read the arguments of a system call
		},
	}
	return cmd, nil
}

// sameIDs maps a user's own id to itself. For root it maps every id in the file, so
// that root can still read everyone's files.
func sameIDs(file string, own int) []syscall.SysProcIDMap {
	table, err := os.ReadFile(file)
	if err != nil || os.Geteuid() != 0 {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	var ids []syscall.SysProcIDMap
	for line := range strings.Lines(string(table)) {
		var first, outer, size int
		if _, err := fmt.Sscan(line, &first, &outer, &size); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ids
}

// sealed is a supervisor's sandbox.
type sealed struct {
	*connections
	// writable holds where a write works, whether or not it lasts.
	writable []string
}

// seal shuts the calling thread in, with every process that it starts.
func seal(p *plan, outside dialer) (*sealed, error) {
	s := &sealed{connections: newConnections(p), writable: p.Allowed.Writable}
	if p.Mechanism == namespaces {
		discarded, err := mountAll(p)
		if err != nil {
			return nil, err
		}
		s.writable = append(discarded, s.writable...)
		if s.private, err = newPrivateNetwork(outside); err != nil {
			return nil, err
		}
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("adopt the program's orphans: %w", err)
	}
	if err := dropPrivileges(); err != nil {
		return nil, fmt.Errorf("give up privileges: %w", err)
	}

	// A read-only mount leaves devices and named pipes open, so namespaces use Landlock
	// too, if the kernel has it.
	err := restrictWrites(s.writable)
	if err != nil && (p.Mechanism == landlock || !errors.Is(err, errNoLandlock)) {
		return nil, err
	}
	handlers := s.handlers()
	if p.Mechanism == landlock {
		guardAttributes(handlers, s.writable)
	}
	return s, watch(handlers)
}

// dropPrivileges leaves root only its rights over files, users and ports, and others none.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		const ofRoot = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH | 1<<unix.CAP_FOWNER |
			1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE
		kept[0] = unix.CapUserData{Effective: held[0].Effective & ofRoot, Permitted: held[0].Permitted & ofRoot}
	}
	return unix.Capset(&header, &kept[0])
}

// prepare forgets what the probe tried, and ties program's life to the supervisor's.
func (s *sealed) prepare(program *exec.Cmd, stopFile *os.File) {
	s.begin(stopFile)
	program.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
}

// finish kills what the program left running, and returns what was stopped.
func (s *sealed) finish() Result {
	options := unix.WNOHANG
	for {
		pid, err := unix.Wait4(-1, nil, options, nil)
		if errors.Is(err, unix.ECHILD) {
			return s.result()
		}
		options = unix.WNOHANG
		if pid != 0 {
			continue
		}
		if killChildren() == 0 {
			return s.result()
		}
		options = 0 // their own children become ours as they end
	}
}

// killChildren kills the children of this process, and returns how many it killed.
func killChildren() (killed int) {
	entries, _ := os.ReadDir("/proc")
	ours := fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
		if bytes.Contains(status, ours) && unix.Kill(pid, unix.SIGKILL) == nil {
			killed++
		}
	}
	return killed
}
