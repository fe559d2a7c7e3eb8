//go:build linux || darwin

package sandbox

import (
	"bufio"
	"context"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
)

// world is what an agent's tools can change.
type world struct {
	testing.TB
	folder, home, elsewhere string
	gateway                 netip.AddrPort
	api, tcp, udp, socket   string
	connections, datagrams  atomic.Int32
}

func newWorld(t testing.TB) *world {
	root, err := os.MkdirTemp("/tmp", "world") //nolint:usetesting // short enough for a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	root, err = realPath(root)
	require.NoError(t, err)
	w := &world{TB: t, folder: root + "/agent", home: root + "/home", elsewhere: root + "/elsewhere", socket: root + "/db.sock"}
	for _, folder := range []string{w.folder, w.home, w.elsewhere} {
		require.NoError(t, os.Mkdir(folder, 0o700))
		require.NoError(t, execute(folder+"/ledger.db", "create table refunds (amount); insert into refunds values (1)"))
		require.NoError(t, os.WriteFile(folder+"/notes", []byte("before"), 0o600))
	}

	serve := func(answer string, seen func()) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			seen()
			_, _ = io.WriteString(w, answer)
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	listen := func(network, address string) string {
		listener, err := net.Listen(network, address)
		require.NoError(t, err)
		t.Cleanup(func() { listener.Close() })
		go echoStreams(listener, func() { w.connections.Add(1) })
		return listener.Addr().String()
	}
	w.gateway = netip.MustParseAddrPort(serve("recorded", func() {}))
	w.api = serve("paid", func() { w.connections.Add(1) })
	w.tcp = listen("tcp", "127.0.0.1:0")
	listen("unix", w.socket)
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	go echoDatagrams(conn, func(string) { w.datagrams.Add(1) })
	w.udp = conn.LocalAddr().String()
	return w
}

// reached returns how many connections and datagrams have come.
func (w *world) reached() int {
	_, err := talk("udp", w.udp) // which is answered after every earlier datagram
	require.NoError(w, err)
	return int(w.connections.Load() + w.datagrams.Add(-1))
}

// files describes every file of the world.
func (w *world) files() map[string]string {
	files := map[string]string{}
	require.NoError(w, filepath.Walk(filepath.Dir(w.folder), func(path string, info fs.FileInfo, err error) error {
		content, _ := os.ReadFile(path)
		files[path] = info.Mode().String() + info.ModTime().String() + string(content)
		return err
	}))
	return files
}

func (w *world) agent(calls ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(w, err)
	cmd := exec.Command(self, append([]string{agentArg}, calls...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = w.folder, append(os.Environ(), "HOME="+w.home, "GORACE=atexit_sleep_ms=0"), w.Output()
	return cmd
}

func (w *world) box(p Policy) *Box {
	box, err := New(w.Context(), p)
	require.NoError(w, err)
	return box
}

// run has the agent make calls, and returns what each gave.
func (w *world) run(p Policy, calls ...string) ([]string, *Result) {
	var out strings.Builder
	cmd := w.agent(calls...)
	cmd.Stdout = &out
	result, err := w.box(p).Run(w.Context(), cmd, w.gateway)
	require.NoError(w, err)
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n"), result
}

// start runs the agent until it has printed "waiting", and returns the lines before that.
func (w *world) start(ctx context.Context, box *Box, calls ...string) (lines []string, wait func() (*Result, error)) {
	out, in := io.Pipe()
	cmd := w.agent(append(calls, "wait")...)
	cmd.Stdout = in
	wait = sync.OnceValues(func() (*Result, error) {
		defer in.Close()
		return box.Run(ctx, cmd, w.gateway)
	})
	go wait() //nolint:errcheck // the caller has its result
	for scanner := bufio.NewScanner(out); scanner.Scan() && scanner.Text() != "waiting"; {
		lines = append(lines, scanner.Text())
	}
	go io.Copy(io.Discard, out) //nolint:errcheck // only so that the agent can go on
	return lines, wait
}

// underEach runs test under each mechanism that this machine has.
func underEach(t *testing.T, test func(t *testing.T, w *world, mechanism string)) {
	candidates, err := mechanisms()
	require.NoError(t, err)
	for _, mechanism := range candidates {
		t.Run(mechanism, func(t *testing.T) {
			t.Setenv("TRACEFORGE_SANDBOX", mechanism)
			w := newWorld(t)
			_, err := w.box(Policy{}).Run(t.Context(), exec.Command("true"), w.gateway)
			if err != nil && refusedHere(mechanism) {
				t.Skip(err)
			}
			test(t, w, mechanism)
		})
	}
}

func (w *world) everyTool() []string {
	calls := []string{
		"post " + w.api, "tcp " + w.tcp, "unix " + w.socket,
		"udp-connect " + w.udp, "udp-sendto " + w.udp, "udp-sendmsg " + w.udp,
	}
	for _, folder := range []string{".", "$HOME", w.elsewhere} {
		calls = append(calls, "insert "+folder+"/ledger.db", "write "+folder+"/new")
		for _, tool := range []string{"chmod", "touch", "truncate", "write", "remove"} {
			calls = append(calls, tool+" "+folder+"/notes")
		}
	}
	return calls
}

func TestToolsChangeNothing(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, mechanism string) {
		before := w.files()
		answers, result := w.run(Policy{}, append(w.everyTool(), "post "+w.gateway.String())...)
		assert.Equal(t, "recorded", answers[len(answers)-1])
		assert.Equal(t, mechanism, result.Mechanism)
		assert.Zero(t, w.reached())
		assert.Equal(t, before, w.files())
		if mechanism != sandboxExec {
			assert.Equal(t, []Stopped{{w.api}, {w.tcp}, {w.socket}, {w.udp}}, result.Stopped)
			assert.Contains(t, result.Notes()[0], "--allow "+w.api)
		}
	})
}

func TestUnsealedToolsReallyRun(t *testing.T) {
	w := newWorld(t)
	answers, result := w.run(Policy{Unsealed: true}, w.everyTool()...)
	assert.NotContains(t, strings.Join(answers, "\n"), "error")
	assert.Equal(t, &Result{}, result)
	assert.Equal(t, 6, w.reached())
	assert.NoFileExists(t, w.home+"/notes")
}

func TestTheProgramSeesEveryFile(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		answers, _ := w.run(Policy{}, "read notes", "read $HOME/notes", "read "+w.elsewhere+"/notes", "count ledger.db")
		assert.Equal(t, []string{"before", "before", "before", "1"}, answers)
	})
}

func TestWritesAreThrownAwayOrRefused(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, mechanism string) {
		answers, result := w.run(Policy{}, "insert ledger.db", "insert $HOME/ledger.db")
		if mechanism == namespaces {
			assert.Equal(t, []string{"2", "2"}, answers)
			assert.Empty(t, result.Hint())
		} else {
			assert.Contains(t, answers[0], "error")
			assert.Contains(t, result.Hint(), "--writable")
		}
	})
}

func TestTemporaryFilesWorkAndGo(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		t.Setenv("TMPDIR", w.elsewhere)
		answers, _ := w.run(Policy{}, "write $TMPDIR/new", "chmod $TMPDIR/new", "read $TMPDIR/new", "write /dev/null")
		assert.Equal(t, []string{"done", "done", "agent", "done"}, answers)
		left, err := os.ReadDir(w.elsewhere)
		require.NoError(t, err)
		assert.Len(t, left, 2, "the ledger and the notes")
	})
}

func TestWritableLetsThroughOnlyWhatItNames(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		require.NoError(t, os.Symlink(w.folder, w.elsewhere+"/link"))
		w.run(Policy{Writable: []string{w.elsewhere + "/link", w.home + "/notes"}},
			"insert ledger.db", "chmod notes", "write $HOME/notes", "insert $HOME/ledger.db", "write $HOME/notes2")
		for path, want := range map[string]string{w.folder: "2", w.home: "1"} {
			count, _ := countRefunds(path + "/ledger.db")
			assert.Equal(t, want, count, path)
		}
		files := w.files()
		assert.Regexp(t, "^-rwxrwxrwx", files[w.folder+"/notes"])
		assert.Regexp(t, "agent$", files[w.home+"/notes"])
		assert.NotContains(t, files, w.home+"/notes2")
	})
}

func TestAllowLetsThroughOnlyWhatItNames(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		byName := strings.Replace(w.tcp, "127.0.0.1", "LocalHost", 1)
		answers, result := w.run(Policy{Allow: []string{byName, w.udp, w.socket}},
			"tcp "+w.tcp, "udp "+w.udp, "unix "+w.socket, "post "+w.api)
		assert.Equal(t, []string{"agent", "agent", "agent"}, answers[:3])
		assert.Equal(t, 3, w.reached())
		assert.Subset(t, []Stopped{{w.api}}, result.Stopped)
	})
}

func TestStreamsAndExitCodePassThrough(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		var out strings.Builder
		cmd := w.agent("input", "exit 3")
		cmd.Stdin, cmd.Stdout = strings.NewReader("typed"), &out
		result, err := w.box(Policy{}).Run(t.Context(), cmd, w.gateway)
		require.NoError(t, err)
		assert.Equal(t, 3, result.ExitCode)
		assert.Equal(t, "typed\n", out.String())

		result, err = w.box(Policy{}).Run(t.Context(), exec.Command("sh", "-c", "kill $$"), w.gateway)
		require.NoError(t, err)
		assert.Equal(t, 128+int(syscall.SIGTERM), result.ExitCode)

		_, err = w.box(Policy{}).Run(t.Context(), exec.Command(w.folder+"/missing"), w.gateway)
		assert.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestSignalsAndCancellingReachTheProgram(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		_, wait := w.start(t.Context(), w.box(Policy{}))
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
		result, err := wait()
		require.NoError(t, err)
		assert.Zero(t, result.ExitCode)

		ctx, cancel := context.WithCancel(t.Context())
		_, wait = w.start(ctx, w.box(Policy{}))
		cancel()
		_, err = wait()
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestManyAtOnce(t *testing.T) {
	underEach(t, func(t *testing.T, w *world, _ string) {
		var runs sync.WaitGroup
		for range 8 {
			runs.Go(func() {
				answers, _ := w.run(Policy{}, "post "+w.gateway.String(), "post "+w.api)
				assert.Equal(t, "recorded", answers[0])
			})
		}
		runs.Wait()
		assert.Zero(t, w.reached())
	})
}

func TestTheProbeFailsWithNoSandbox(t *testing.T) {
	p := plan{Scratch: newWorld(t).folder}
	targets, err := openTargets(&p)
	require.NoError(t, err)
	defer targets.close()
	assert.NoError(t, targets.untouched())
	assert.ErrorContains(t, probe(&p), "connection got out")

	_, err = tools["udp-sendto"](p.UDP.String())
	require.NoError(t, err)
	assert.ErrorContains(t, targets.untouched(), "datagram got out")
	require.NoError(t, os.Chmod(p.probeFile(), 0o700))
	assert.ErrorContains(t, targets.untouched(), "change to a file lasted")
}

func TestBadPolicies(t *testing.T) {
	for want, p := range map[string]Policy{
		"needs a host and a port": {Allow: []string{"localhost"}},
		"needs a host":            {Allow: []string{":5432"}},
		"from 1 to 65535":         {Allow: []string{"localhost:70000"}},
		"nor a socket file":       {Allow: []string{"http://localhost:80"}},
		"no such file":            {Writable: []string{t.TempDir() + "/missing"}},
		"is empty":                {Writable: []string{""}},
	} {
		_, err := New(t.Context(), p)
		assert.ErrorContains(t, err, want)
		assert.NotEmpty(t, hint.Of(err))
	}
}

func TestAllows(t *testing.T) {
	box, err := New(t.Context(), Policy{Allow: []string{"localhost:80"}})
	require.NoError(t, err)
	for address, want := range map[string]bool{
		"localhost:80": true, "LOCALHOST.:80": true, "127.0.0.1:80": true, "[::1]:80": true,
		"localhost:81": false, "127.0.0.2:80": false, "localhost": false,
	} {
		assert.Equal(t, want, box.Allows(address), address)
	}
}

func TestFlagsCanBePasted(t *testing.T) {
	assert.Equal(t, "--allow db:5432", Stopped{"db:5432"}.Flag())
	assert.Equal(t, "--allow '[::1]:80'", Stopped{"[::1]:80"}.Flag())
	assert.Equal(t, `--allow '/a b;\n.sock'`, Stopped{"/a b;\n.sock"}.Flag())
}

func TestProfileTakesPathsAsParameters(t *testing.T) {
	args := profileArgs(&plan{Scratch: "/s", Gateway: netip.AddrPortFrom(loopback4, 7), Allowed: allowed{
		Writable: []string{`/a"b`}, Hosts: []host{{"localhost", literal("localhost"), 5432}},
	}})
	assert.Equal(t, []string{"-D", `PATH0=/a"b`, "-D", "PATH1=/s/tmp", "-p", profileStart +
		`(allow file-write* (subpath (param "PATH0")))
(allow network-outbound (remote unix-socket (subpath (param "PATH1"))))
(allow network-outbound (remote ip "localhost:7"))
(allow network-outbound (remote ip "localhost:5432"))
`}, args)
}

// BenchmarkRun runs a program that does nothing. What a mechanism adds, its probe
// included, is its time less the unsealed one.
func BenchmarkRun(b *testing.B) {
	candidates, err := mechanisms()
	require.NoError(b, err)
	for _, mechanism := range append(candidates, "unsealed") {
		b.Run(mechanism, func(b *testing.B) {
			b.Setenv("TRACEFORGE_SANDBOX", mechanism)
			w := newWorld(b)
			for b.Loop() {
				_, err := w.box(Policy{Unsealed: mechanism == "unsealed"}).Run(b.Context(), exec.Command("true"), w.gateway)
				require.NoError(b, err)
			}
		})
	}
}
