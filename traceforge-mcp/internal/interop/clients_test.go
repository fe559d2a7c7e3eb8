//go:build interop && linux

package interop

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
)

// desk is a user's folder and environment, with a store of its own.
type desk struct {
	t          *testing.T
	dir, store string
	env        []string
}

func newDesk(t *testing.T, env ...string) desk {
	home := t.TempDir()
	return desk{t, home, t.TempDir(), append(env, "HOME="+home, "PATH="+os.Getenv("PATH"))}
}

func (d desk) run(exit int, args []string, command []string) (stdout, stderr string) {
	d.t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(d.t.Context(), traceforge, slices.Concat([]string{"--home", d.store}, args, command)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.dir, d.env, &out, &errs
	_ = cmd.Run()
	require.Equal(d.t, exit, cmd.ProcessState.ExitCode(), "%q\n%s%s", cmd.Args, &out, &errs)
	return out.String(), errs.String()
}

func traceIn(said string) string {
	return regexp.MustCompile(`as trace (\S+)`).FindStringSubmatch(said)[1]
}

func TestAToolThatUsesHTTPSIsRecordedAndReplayed(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	scripts, err := filepath.Abs("testdata/replay")
	require.NoError(t, err)
	for language, c := range map[string]struct {
		program, script string
		clients         int64
	}{
		"Python": {"clients/bin/python", "refund.py", 5},
		"Node":   {"env/bin/node", "refund.mjs", 2},
	} {
		t.Run(language, func(t *testing.T) {
			var paid atomic.Int64
			api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"object":"refund","id":"re_%d"}`, paid.Add(1))
			}))
			defer api.Close()
			// The API's certificate stands for a company's own, which the user has every client trust.
			roots := filepath.Join(t.TempDir(), "company.pem")
			require.NoError(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}), 0o600))
			d := newDesk(t, "SSL_CERT_FILE="+roots, "REQUESTS_CA_BUNDLE="+roots, "NODE_EXTRA_CA_CERTS="+roots)
			refund := func(amount string) []string {
				return []string{"--", tool(t, c.program), filepath.Join(scripts, c.script), api.URL, amount}
			}

			_, said := d.run(0, []string{"run"}, refund("12"))
			assert.Contains(t, said, "--https "+api.Listener.Addr().String(), "a host that is not named passes untouched")
			require.Equal(t, c.clients, paid.Swap(0))

			printed, said := d.run(0, []string{"run", "--https", "127.0.0.1"}, refund("12"))
			assert.Contains(t, said, fmt.Sprint(c.clients, " other requests"))
			require.Equal(t, c.clients, paid.Swap(0))
			trace := traceIn(said)
			shown, _ := d.run(0, []string{"export", trace}, nil)
			assert.NotContains(t, shown, "made-up-payments-key")
			requireBothVerifiersAccept(t, d.store, trace)

			again, _ := d.run(0, []string{"replay", trace}, refund("12"))
			assert.Equal(t, printed, again)
			_, said = d.run(1, []string{"replay", trace}, refund("249"))
			assert.Regexp(t, `recorded: 12\s+asked: +249`, said)
			assert.Zero(t, paid.Load())
		})
	}
}

func TestClaudeCodeIsRecordedAndReplayed(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	model := httptest.NewServer(&scriptedModel{main: []scriptedReply{
		say("", scriptedCall{tool: "Bash", arguments: `{"command":"echo paid >>ledger.txt"}`}),
		say("It is paid."),
	}})
	defer model.Close()
	claude := codingAgents[0]
	d := newDesk(t, append([]string{"ANTHROPIC_BASE_URL=" + model.URL}, claude.env...)...)
	asking := func(prompt string) []string {
		program := tool(t, "agents/node_modules/"+claude.program)
		return []string{"--", program, "--model", "claude-sonnet-5-5", "--allowedTools", "Bash", "-p", prompt}
	}

	printed, said := d.run(0, []string{"run"}, asking("Pay the refund"))
	require.Equal(t, "It is paid.\n", printed)
	model.Close()
	again, _ := d.run(0, []string{"replay", traceIn(said)}, asking("Pay the refund"))
	assert.Equal(t, printed, again)
	ledger, err := os.ReadFile(filepath.Join(d.dir, "ledger.txt"))
	require.NoError(t, err)
	assert.Equal(t, "paid\n", string(ledger))

	d.run(1, []string{"replay", traceIn(said)}, asking("Refuse the refund"))
}

func TestAProgramsOwnServerRunsAgainInAReplay(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	var paid atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "paid ", paid.Add(1)) }))
	defer api.Close()
	script, err := filepath.Abs("testdata/replay/own_server.py")
	require.NoError(t, err)
	d, command := newDesk(t), []string{"--", tool(t, "env/bin/python"), script, api.URL}
	_, said := d.run(0, []string{"run"}, command)
	for _, mechanism := range []string{"", "landlock"} {
		d.env = append(d.env, "TRACEFORGE_SANDBOX="+mechanism)
		again, notes := d.run(0, []string{"replay", traceIn(said)}, command)
		assert.Equal(t, "paid 1\n", again)
		assert.NotContains(t, notes, "stopped")
	}
	assert.EqualValues(t, 1, paid.Load())
}
