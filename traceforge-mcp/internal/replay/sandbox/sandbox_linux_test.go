package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// refusedHere asks the kernel itself, so that a fault of ours is no reason to skip a test.
func refusedHere(mechanism string) bool {
	if mechanism == landlock {
		_, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
		return errno != 0
	}
	cmd := exec.Command("true")
	cmd.SysProcAttr = asRootOfNamespaces()
	cmd.SysProcAttr.Unshareflags = unix.CLONE_NEWNS // for which Go also mounts
	return cmd.Run() != nil
}

func asRootOfNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
}

// alone reports whether the test has namespaces of its own, with only loopback. If it
// has not, alone runs it again in some.
func alone(t *testing.T) bool {
	if os.Getenv("SANDBOX_TEST_ALONE") != "" {
		require.NoError(t, configure(unix.RTM_SETLINK, 0, unix.IfInfomsg{Index: 1, Flags: unix.IFF_UP, Change: unix.IFF_UP}))
		require.NoError(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
		return true
	}
	if refusedHere(namespaces) || refusedHere(landlock) {
		t.Skip("this needs both user namespaces and Landlock")
	}
	again := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env, again.SysProcAttr = append(os.Environ(), "SANDBOX_TEST_ALONE=1"), asRootOfNamespaces()
	output, err := again.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return false
}

func TestEverythingAsAnUnprivilegedUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests have just done so")
	}
	folder, err := os.MkdirTemp("/tmp", "unprivileged") //nolint:usetesting // another user must reach it
	require.NoError(t, err)
	defer os.RemoveAll(folder)
	self, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	require.NoError(t, errors.Join(os.Chmod(folder, 0o755), os.WriteFile(folder+"/test", self, 0o755)))
	const nobody = 65534
	if err := os.Chown(folder, nobody, nobody); err != nil {
		t.Skip("there is no other user here:", err)
	}
	cmd := exec.Command(folder+"/test", "-test.v")
	cmd.Dir, cmd.Env = folder, []string{"HOME=" + folder, "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "--- PASS: TestToolsChangeNothing")
}

func TestTheProgramKeepsItsUser(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		answers, _ := w.run(Policy{}, "uid")
		assert.Equal(t, []string{strconv.Itoa(os.Getuid())}, answers)
	})
}

func TestOwnServersAreReached(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		answers, result := w.run(Policy{}, "own tcp", "own udp", "own unix")
		assert.Equal(t, []string{"agent", "agent", "agent"}, answers)
		assert.Empty(t, result.Stopped)
	})
}

func TestAnotherProgramsAddressDoesNotBecomeOwn(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		abstract, err := net.Listen("unix", "@"+w.folder)
		require.NoError(t, err)
		defer abstract.Close()
		go echoStreams(abstract, func() { w.connections.Add(1) })
		sameNumber := strings.Replace(w.tcp, "127.0.0.1", "127.0.0.2", 1)
		w.run(Policy{}, "serve "+sameNumber, "tcp "+w.tcp, "serve "+w.tcp, "tcp "+w.tcp,
			"serve-unix "+w.socket, "unix "+w.socket, "unix @"+w.folder, "serve-unix @"+w.folder, "unix @"+w.folder)
		assert.Zero(t, w.reached())
	})
}

func TestTheGatewaysPortOpensNoOtherAddress(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		other, err := net.Listen("tcp", fmt.Sprintf("127.0.0.2:%d", w.gateway.Port()))
		require.NoError(t, err)
		defer other.Close()
		go echoStreams(other, func() { w.connections.Add(1) })
		_, result := w.run(Policy{}, "tcp "+other.Addr().String())
		assert.Zero(t, w.reached())
		assert.Equal(t, []Stopped{{other.Addr().String()}}, result.Stopped)
	})
}

func TestDialOwnAndStopsWhileItRuns(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		ctx, cancel := context.WithCancel(t.Context())
		box := w.box(Policy{})
		answers, wait := w.start(ctx, box, "serve 127.0.0.1:0", "tcp "+w.tcp, "tcp "+w.tcp)
		defer wait() //nolint:errcheck // it is cancelled
		defer cancel()
		assert.Equal(t, 2, box.Stops())

		conn, err := box.DialOwn(ctx, strings.Replace(answers[0], "127.0.0.1", "localhost", 1))
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "proxy")
		echo, err := io.ReadAll(io.LimitReader(conn, 5))
		require.NoError(t, err)
		assert.Equal(t, "proxy", string(echo))

		for _, address := range []string{w.tcp, w.gateway.String()} {
			_, err = box.DialOwn(ctx, address)
			assert.ErrorIs(t, err, ErrNotOwn)
		}
		assert.Zero(t, w.reached())
	})
}

func TestNothingIsLeftRunning(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		answers, _ := w.run(Policy{}, "leave")
		require.Regexp(t, `^\d+$`, answers[0])
		assert.NoDirExists(t, "/proc/"+answers[0])
	})
}

func TestHostsAreNamedAndNoLookupGetsOut(t *testing.T) {
	if !alone(t) {
		return
	}
	conf := filepath.Join(t.TempDir(), "resolv.conf")
	require.NoError(t, os.WriteFile(conf, []byte("nameserver 127.0.0.1\n"), 0o644))
	require.NoError(t, unix.Mount(conf, "/etc/resolv.conf", "", unix.MS_BIND, ""))
	server, err := net.ListenPacket("udp", "127.0.0.1:53")
	require.NoError(t, err)
	known := newNameServer([]host{{Name: "db.test", Addresses: literal("127.0.0.1")}})
	go known.serve(server)

	underEach(t, func(t *testing.T, w *world, _ string) {
		_, port, _ := net.SplitHostPort(w.tcp)
		answers, result := w.run(Policy{Allow: []string{"db.test:" + port}}, "tcp db.test:"+port, "tcp Mail.test:25")
		assert.Equal(t, "agent", answers[0])
		assert.Equal(t, []Stopped{{"mail.test:25"}}, result.Stopped)
		known.mu.Lock()
		defer known.mu.Unlock()
		assert.NotContains(t, known.addresses, "mail.test")
	})
}

func TestLandlockTakesOverWhereNamespacesAreRefused(t *testing.T) {
	if !alone(t) {
		return
	}
	require.NoError(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
	w := newWorld(t)
	before := w.files()
	_, result := w.run(Policy{}, w.everyTool()...)
	assert.Equal(t, landlock, result.Mechanism)
	assert.Zero(t, w.reached())
	assert.Equal(t, before, w.files())

	t.Setenv(mechanismVariable, namespaces)
	_, err := w.box(Policy{}).Run(t.Context(), w.agent(w.everyTool()...), w.gateway)
	assert.ErrorIs(t, err, ErrUnavailable)
	assert.Contains(t, hint.Of(err), "--unsealed")
	assert.Zero(t, w.reached())
	assert.Equal(t, before, w.files())
}

func TestAFolderThatHoldsAMountRefusesWrites(t *testing.T) {
	if !alone(t) {
		return
	}
	w := newWorld(t)
	require.NoError(t, unix.Mount(w.elsewhere+"/notes", w.home+"/notes", "", unix.MS_BIND, ""))
	answers, result := w.run(Policy{}, "read $HOME/notes", "write $HOME/new", "write new", "write $TMPDIR/new")
	assert.Equal(t, namespaces, result.Mechanism)
	assert.Equal(t, "before", answers[0])
	assert.Contains(t, answers[1], "read-only")
	assert.Equal(t, []string{"done", "done"}, answers[2:])
}
