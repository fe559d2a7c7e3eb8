//go:build interop && linux

package interop

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
)

// startUntil runs a program until the test ends, and returns what it has printed
// once that holds a mark.
func startUntil(t *testing.T, mark, program string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), program, args...)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var printed strings.Builder
	for lines := bufio.NewScanner(out); !strings.Contains(printed.String(), mark); {
		require.True(t, lines.Scan(), "%s ended, after:\n%s", program, &printed)
		fmt.Fprintln(&printed, lines.Text())
	}
	return printed.String()
}

// startLitewitness runs a witness that knows one log, as its operator would.
func startLitewitness(t *testing.T, logKey string) (address, verifierKey string) {
	dir := t.TempDir()
	db, socket, key := filepath.Join(dir, "w.db"), filepath.Join(dir, "agent"), filepath.Join(dir, "key")
	origin, _, _ := strings.Cut(logKey, "+")
	output(t, tool(t, "witness/witnessctl"), "add-log", "-db", db, "-origin", origin)
	output(t, tool(t, "witness/witnessctl"), "add-key", "-db", db, "-origin", origin, "-key", logKey)

	startUntil(t, "Agent pid", "ssh-agent", "-D", "-a", socket)
	t.Setenv("SSH_AUTH_SOCK", socket)
	output(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	output(t, "ssh-add", "-q", key)
	fingerprint := strings.Fields(output(t, "ssh-keygen", "-l", "-f", key))[1]

	const listen = "127.0.0.1:7380" // the network namespace is the test's own
	printed := startUntil(t, "listening", tool(t, "witness/litewitness"),
		"-db", db, "-ssh-agent", socket, "-key", fingerprint, "-name", "witness.example", "-listen", listen)
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", listen)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond)
	return "http://" + listen, regexp.MustCompile(`witness\.example\+[^\s"]+`).FindString(printed)
}

// startOpenSSLAuthority serves `openssl ts -reply`, under a root and an
// intermediate certificate with keys of the given kind.
func startOpenSSLAuthority(t *testing.T, name string, newKey ...string) (address, root string) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	certify := func(who, issuer string, extensions ...string) {
		args := append([]string{"req", "-x509", "-quiet", "-nodes", "-subj", "/CN=" + name + " " + who, "-keyout", in(who + ".key"), "-out", in(who + ".pem")}, newKey...)
		if issuer != "" {
			args = append(args, "-CA", in(issuer+".pem"), "-CAkey", in(issuer+".key"))
		}
		output(t, tool(t, "env/bin/openssl"), append(args, extensions...)...)
	}
	certify("root", "")
	certify("issuer", "root")
	certify("clock", "issuer", "-addext", "basicConstraints=CA:FALSE", "-addext", "extendedKeyUsage=critical,timeStamping")
	require.NoError(t, os.WriteFile(in("tsa.cnf"), fmt.Appendf(nil,
		"[tsa]\ndefault_tsa = t\n[t]\nserial = %s\nsigner_digest = sha256\ndefault_policy = 1.2.3.4.1\ndigests = sha256\n"+
			"accuracy = secs:1, millisecs:500\nclock_precision_digits = 3\nordering = yes\ntsa_name = yes\n", in("serial")), 0o600))

	var files sync.Mutex // all requests share those of the query and of the serial number
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, err := io.ReadAll(r.Body)
		if err != nil {
			return // a serve that stops gives up the request that it had begun
		}
		files.Lock()
		defer files.Unlock()
		assert.NoError(t, os.WriteFile(in("query"), query, 0o600))
		reply := exec.Command(tool(t, "env/bin/openssl"), "ts", "-reply", "-config", in("tsa.cnf"), "-queryfile", in("query"),
			"-signer", in("clock.pem"), "-inkey", in("clock.key"), "-chain", in("issuer.pem"))
		token, err := reply.Output()
		assert.NoError(t, err)
		_, _ = w.Write(token)
	}))
	t.Cleanup(server.Close)
	return server.URL, in("root.pem")
}

// exits runs a program that must end with a code, and returns all that it printed.
func exits(t *testing.T, code int, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	out, _ := cmd.CombinedOutput()
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "%s %q\n%s", program, args, out)
	return string(out)
}

func recordNote(t *testing.T, home, id, text string) {
	storetest.Append(t, catalog.New(home), event.Draft{
		Event: event.Event{TraceID: id, Kind: event.Note, Channel: event.MCP}, Content: event.Content{Text: text},
	})
}

// exportForAll exports a bundle that the verifiers which know nothing of witnesses
// or sessions must accept, and returns the arguments that check it.
func exportForAll(t *testing.T, home, id string) []string {
	t.Helper()
	args := []string{filepath.Join(t.TempDir(), "bundle.json"), "--pubkey", filepath.Join(home, "public-key.txt")}
	output(t, traceforge, "--home", home, "export", id, "-o", args[0])
	for _, verifier := range []string{evidenceVerify, tool(t, "released/evidence-verify"), tool(t, "venv/bin/pramana-verify")} {
		require.Regexp(t, `^OK — \d+ event`, output(t, verifier, args...))
	}
	return args
}

func TestLitewitnessAndOpenSSLVouchForOneHistory(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	home, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup.db")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TRACEFORGE_HOME", home)
	witness, witnessKey := startLitewitness(t, strings.TrimSpace(output(t, traceforge, "key", "--format", "note")))
	rsa, rsaRoot := startOpenSSLAuthority(t, "rsa", "-newkey", "rsa:2048")
	ec, ecRoot := startOpenSSLAuthority(t, "ec", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-384")
	_, otherRoot := startOpenSSLAuthority(t, "ec", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-384")
	ask := []string{"checkpoint", "--witness", witness, "--timestamp", rsa, "--timestamp", ec}
	trust := []string{"--witness-key", witnessKey, "--timestamp-root", rsaRoot, "--timestamp-root", ecRoot}

	exits(t, 0, traceforge, ask...) // the log is empty
	recordNote(t, home, "early", "opened")
	recordNote(t, home, "refund", "asked for 8.50")
	assert.Contains(t, output(t, traceforge, append(ask, trust...)...), "\n— witness.example ")
	output(t, traceforge, "backup", backup)
	recordNote(t, home, "refund", "paid 850")
	recordNote(t, home, "refund", "closed")
	exits(t, 4, evidenceVerify, append(exportForAll(t, home, "refund"), trust...)...)
	exits(t, 0, traceforge, ask...)
	recordNote(t, home, "later", "not yet seen")

	for _, id := range []string{"early", "refund"} {
		bundle := exportForAll(t, home, id)
		said := exits(t, 0, evidenceVerify, append(bundle, trust...)...)
		for _, who := range []string{"witness.example", `"rsa clock"`, `"ec clock"`} {
			assert.Regexp(t, `existed by 20\S+Z, says `+who, said)
		}
		exits(t, 4, evidenceVerify, append(bundle, "--timestamp-root", otherRoot)...)
	}
	unknown := t.TempDir()
	recordNote(t, unknown, "t", "of a store that the witness does not know")
	assert.Contains(t, exits(t, 2, traceforge, "--home", unknown, "checkpoint", "--witness", witness), "key --format note")

	t.Run("serve asks by itself", func(t *testing.T) {
		serve, _, _ := startServeProcess(t, home, append(ask[1:], "--checkpoint-interval", "1h")...)
		recordNote(t, home, "later", "just before it stops")
		require.NoError(t, serve.Process.Signal(syscall.SIGTERM))
		require.NoError(t, serve.Wait())
		assert.Contains(t, exits(t, 0, traceforge, append([]string{"audit"}, trust...)...), "6 of 6 event(s) existed by")
	})

	t.Run("a restored backup", func(t *testing.T) {
		old, err := os.ReadFile(backup)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(home, "traces.db"), old, 0o600))
		// The forged log is shorter than the cosigned one, as long, and then longer.
		for range 5 {
			recordNote(t, home, "refund", "paid 8.50")
			assert.Contains(t, exits(t, 1, traceforge, ask...), "REFUSED")
			exits(t, 4, evidenceVerify, append(exportForAll(t, home, "refund"), "--witness-key", witnessKey)...)
		}
		exits(t, 1, traceforge, "audit", "--witness-key", witnessKey)
	})
}

func TestRealSessionsExportAsOneWitnessedBundle(t *testing.T) {
	w := witnesstest.Witness(t, "w.example")
	for _, agent := range []string{"claude-code", "codex", "gemini-cli"} {
		t.Run(agent, func(t *testing.T) {
			folder, home := sharedtest.Path(t, "coding-agents/"+agent), t.TempDir()
			t.Setenv("HOME", t.TempDir())
			t.Setenv("TRACEFORGE_HOME", home)
			data, err := os.ReadFile(filepath.Join(folder, "hooks.jsonl"))
			require.NoError(t, err)
			hooks := slices.Collect(strings.Lines(string(data)))
			id := gjson.Get(hooks[0], "session_id").Str
			output(t, traceforge, "import", filepath.Join(folder, "otlp.jsonl"))

			// By its telemetry alone, then while it is under way, and then whole.
			for _, part := range [][]string{nil, hooks[:3], hooks[3:]} {
				for _, line := range part {
					hook := exec.CommandContext(t.Context(), traceforge, "hook")
					hook.Stdin = strings.NewReader(line)
					require.NoError(t, hook.Run())
				}
				output(t, traceforge, "checkpoint", "--witness", w.URL)
				checked := gjson.Parse(output(t, evidenceVerify, append(exportForAll(t, home, id), "--witness-key", w.Key, "--json")...))
				record, err := catalog.New(home).Summary(id)
				require.NoError(t, err)
				assert.Greater(t, len(record.Traces), 1)
				assert.Len(t, checked.Get("summary.traces").Array(), len(record.Traces))
				assert.Equal(t, string(record.Outcome), checked.Get("summary.run.outcome").Str)
			}
		})
	}
}
