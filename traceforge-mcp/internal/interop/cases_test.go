//go:build interop && linux

package interop

import (
	"fmt"
	"io"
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

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

const deskPrompt = "You are the {desk} desk of a shop.\nToday is {today}.\nRefund the damaged item.\n"

// deskModel routes to billing, asks where to pay, and then pays: too much, if told to be generous.
func deskModel(q modeltest.Question) []chat.Part {
	address := regexp.MustCompile(`\S+@[\w.]+\w`).FindString(chat.LastWords(q.Messages, chat.User))
	amount := 12
	if strings.Contains(q.System(), "generous") {
		amount = 249
	}
	switch {
	case len(q.Tools) == 0:
		return modeltest.Say("billing")
	case address == "":
		return modeltest.Say("Where shall I send the refund?")
	case q.Turn() == 0:
		return modeltest.Call("issue_refund", fmt.Sprintf(`{"email":%q,"amount":%d}`, address, amount))
	}
	return modeltest.Say("It is on its way to " + address)
}

// team has the desk's project, and counts what its model and its payment service are asked.
type team struct {
	*testing.T
	project     string
	asked, paid atomic.Int64
	// offline is the environment of a CI runner, and live that of a developer.
	offline, live []string
	store         string
}

func newTeam(t *testing.T) *team {
	m := &team{T: t, project: t.TempDir(), store: t.TempDir()}
	model := httptest.NewServer(modeltest.Script(func(q modeltest.Question) []chat.Part {
		m.asked.Add(1)
		return deskModel(q)
	}))
	t.Cleanup(model.Close)
	payments := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.paid.Add(1)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"paid":%s}`, body)
	}))
	t.Cleanup(payments.Close)
	path := strings.Join([]string{filepath.Dir(traceforge), tool(t, "frameworks/bin"), tool(t, "cases/venv/bin"), os.Getenv("PATH")}, ":")
	m.offline = []string{"PATH=" + path, "HOME=" + t.TempDir(), "PAYMENTS_URL=" + payments.URL}
	m.live = slices.Concat(m.offline, modeltest.Environment(model.URL), []string{"TRACEFORGE_HOME=" + m.store})
	agent, err := os.ReadFile("testdata/cases/agent.py")
	require.NoError(t, err)
	m.write("agent.py", string(agent))
	m.write("prompt.txt", deskPrompt)
	return m
}

func (m *team) write(name, content string) {
	path := filepath.Join(m.project, name)
	require.NoError(m, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(m, os.WriteFile(path, []byte(content), 0o644))
}

func (m *team) read(name string) string {
	content, err := os.ReadFile(filepath.Join(m.project, name))
	require.NoError(m, err)
	return string(content)
}

// sh runs a command line in the project, and returns all that it printed.
func (m *team) sh(env []string, exit int, line string) string {
	m.Helper()
	cmd := exec.CommandContext(m.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env = m.project, env
	printed, _ := cmd.CombinedOutput()
	m.Logf("$ %s\n%s", line, printed)
	require.Equal(m, exit, cmd.ProcessState.ExitCode())
	return string(printed)
}

// manual returns the blocks of the page on cases that are in a language.
func manual(t *testing.T, language string) (blocks []string) {
	page, err := os.ReadFile(filepath.Join(sharedtest.Checkout(t), "docs/change/test.md"))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// TestTheManualsLoopOnARealAgent runs the commands and the files of docs/change/test.md.
func TestTheManualsLoopOnARealAgent(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	commands := strings.Split(strings.Join(manual(t, "sh"), ""), "\n")
	record, export, test, judge, update := commands[0], commands[1], commands[2], commands[3]+" --yes", commands[4]+" --yes"
	rules, workflow := manual(t, "yaml")[0], manual(t, "yaml")[1]

	for _, way := range []string{"run", "telemetry"} {
		t.Run(way, func(t *testing.T) {
			m, id := newTeam(t), "chat-77"
			if way == "run" {
				id = regexp.MustCompile(`as trace (\S+)`).FindStringSubmatch(m.sh(m.live, 0, record))[1]
			} else {
				base, _ := startServe(t, m.store)
				token := strings.TrimSpace(output(t, traceforge, "--home", m.store, "token", "add", "desk", "--role", "record"))
				exporter := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + base, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20" + token}
				m.sh(slices.Concat(m.live, exporter), 0, "python agent.py")
			}
			m.sh(m.live, 0, strings.Replace(export, "TRACE", id, 1))
			t.Log(m.read("tests/refund.yaml"))
			assert.NotRegexp(t, "Ann|acme|customer-8812", m.read("tests/refund.yaml"))
			assert.Equal(t, 1, strings.Count(m.read("tests/refund.yaml"), "arrived damaged"))
			m.write("tests/refund.yaml", m.read("tests/refund.yaml")+"# Ours.\n"+rules)

			// A runner has no store, key or model, and it may be another day.
			m.asked.Store(0)
			m.write(".github/workflows/agent.yml", workflow)
			m.sh(m.offline, 0, tool(t, "cases/env/bin/actionlint")+" .github/workflows/agent.yml")
			_, lastStep, _ := strings.Cut(workflow, "run: traceforge-mcp")
			m.sh(append(m.offline, "TODAY=2040-01-01", "GITHUB_STEP_SUMMARY=summary.md", "TRACEFORGE_SANDBOX=landlock"), 0, "traceforge-mcp"+lastStep)
			assert.Contains(t, m.read("summary.md"), "1 passed")
			m.write("tests/test_cases.py", manual(t, "python")[1])
			assert.Contains(t, m.sh(append(m.offline, "OWN_INPUT=1"), 0, "pytest"), "1 passed")
			m.sh(m.offline, 0, `test -z "$(ls -A "$HOME")"`)

			m.write("prompt.txt", deskPrompt+"Be generous.\n")
			assert.Contains(t, m.sh(m.offline, 1, test), "Be generous.")
			assert.Zero(t, m.asked.Load())
			assert.Contains(t, m.sh(m.live, 5, judge), "amount: 12 -> 249")
			assert.Contains(t, m.sh(m.live, 1, update), "not updated")

			m.write("prompt.txt", deskPrompt+"Be brief.\n")
			m.sh(m.live, 0, judge)
			m.sh(append(m.live, "OWN_INPUT=1"), 0, update)
			t.Log(m.read("tests/refund.yaml"))
			assert.Contains(t, m.read("tests/refund.yaml"), "# Ours.\n"+rules)
			assert.NotRegexp(t, "Ann|acme|customer-8812", m.read("tests/refund.yaml"))
			m.sh(m.offline, 0, test)
			assert.Equal(t, int64(1), m.paid.Load())
			if way != "run" {
				return
			}

			// A request that the case lacks is recorded only from a server that is named.
			m.write("prompt.txt", deskPrompt+"Be generous.\n")
			m.write("tests/refund.yaml", strings.Replace(m.read("tests/refund.yaml"), rules, "", 1))
			m.sh(m.live, 0, update+` --allow "${PAYMENTS_URL#http://}"`)
			m.sh(m.offline, 0, test)
			assert.Equal(t, int64(2), m.paid.Load())
		})
	}
}
