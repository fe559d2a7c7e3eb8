//go:build platforms

// Package platforms runs the programs that are built for other systems, under
// Wine and qemu. `make platforms` installs those.
package platforms

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// home is the store's folder. Like every path here it is relative, so that it means
// the same to both systems.
const home = "störe of runs"

// platform is a folder of programs, and the way to start them.
type platform struct {
	emulator, suffix string
}

func TestWindows(t *testing.T) {
	p := build(t, "windows", "amd64", platform{"wine", ".exe"})
	library, err := os.ReadFile(filepath.Join(os.Getenv("TOOLS"), "platforms", "bcryptprimitives.dll"))
	require.NoError(t, err, "run this with `make platforms`")
	prefix := t.TempDir()
	t.Setenv("WINEPREFIX", prefix)
	t.Setenv("WINEDEBUG", "-all")
	t.Setenv("WINEDLLOVERRIDES", "mscoree,mshtml=") // or Wine offers to download them
	t.Setenv("LC_ALL", "C.UTF-8")
	// Wine's own processes outlive the program that starts them, so that one gets no pipes.
	require.NoError(t, exec.Command("wineserver", "--persistent").Run())
	t.Cleanup(func() { _, _ = exec.Command("wineserver", "--kill").Run(), exec.Command("wineserver", "--wait").Run() })
	require.NoError(t, exec.Command("wineboot", "--init").Run())
	require.NoError(t, os.WriteFile(filepath.Join(prefix, "drive_c/windows/system32/bcryptprimitives.dll"), library, 0o600))
	p.try(t)
}

func TestARM64(t *testing.T) { build(t, "linux", "arm64", platform{"qemu-aarch64-static", ""}).try(t) }

// build builds the programs into a new folder, and makes that the working one.
func build(t *testing.T, system, architecture string, p platform) platform {
	dir := t.TempDir()
	cmd := exec.Command("go", "build", "-trimpath", "-o", dir, "./traceforge-mcp", "./pramana-mcp", "./verify/cmd/evidence-verify")
	cmd.Dir, cmd.Env = sharedtest.Checkout(t), append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Chdir(dir)
	t.Setenv("TRACEFORGE_HOME", home)
	for _, name := range []string{"PRAMANA_API_URL", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"} {
		t.Setenv(name, "http://127.0.0.1:9")
	}
	return p
}

func (p platform) command(program string, args ...string) *exec.Cmd {
	return exec.Command(p.emulator, append([]string{"./" + program + p.suffix}, args...)...)
}

func (p platform) run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	cmd := p.command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), t.Output()
	out, err := cmd.Output()
	assert.NoError(t, err, "%s %q\n%s", program, args, out)
	return string(out)
}

func (p platform) recorder(t *testing.T, args ...string) string {
	t.Helper()
	return p.run(t, "", "traceforge-mcp", args...)
}

func (p platform) server(t *testing.T, program string) *pipetest.Server {
	return pipetest.Start(t, p.emulator, "./"+program+p.suffix)
}

func (p platform) try(t *testing.T) {
	for _, job := range []struct {
		name string
		do   func(*testing.T)
	}{
		{"two writers at once", p.writeTogether}, {"export and verify", p.exportAndVerify}, {"serve", p.serve},
		{"import and run", p.importAndRun}, {"erase, back up and compact beside a writer", p.keep},
	} {
		require.True(t, t.Run(job.name, job.do))
	}
	assert.Contains(t, p.recorder(t, "audit"), "SOUND")
	_, err := catalog.New(home).Audit(t.Context(), ledger.AuditOptions{})
	assert.NoError(t, err, "this system reads what the other wrote")
}

// record has a new server record a run of n tool calls, and returns its trace's id.
func (p platform) record(t *testing.T, n int) string {
	server := p.server(t, "traceforge-mcp")
	started, err := server.Call("trace_start", `{"agent_id":"refunds","task_description":"Refund order 7"}`)
	assert.NoError(t, err)
	id := regexp.MustCompile(`[0-9a-f-]{36}`).FindString(started)
	for i := range n {
		_, err := server.Call("trace_tool_call", fmt.Sprintf(`{"trace_id":%q,"tool_name":"lookup","args":{"n":%d},"result_preview":"found","status":"success","duration_ms":1}`, id, i))
		assert.NoError(t, err)
	}
	return id
}

func toolCalls(t *testing.T, id string) int64 {
	record, err := catalog.New(home).Summary(id)
	require.NoError(t, err)
	return record.ToolCalls
}

func (p platform) writeTogether(t *testing.T) {
	var ids [2]string
	var writers sync.WaitGroup
	for i := range ids {
		writers.Go(func() { ids[i] = p.record(t, 100) })
	}
	p.run(t, `{"hook_event_name":"UserPromptSubmit","session_id":"hook-session","prompt":"A secret plan"}`+"\r\n", "traceforge-mcp", "hook")
	writers.Wait()
	assert.Equal(t, [2]int64{100, 100}, [2]int64{toolCalls(t, ids[0]), toolCalls(t, ids[1])})
	assert.Contains(t, p.recorder(t, "list", "--query", "plan", "--tz", "Asia/Tokyo"), "hook-session")
}

func (p platform) exportAndVerify(t *testing.T) {
	key := filepath.Join(home, "public-key.txt")
	for range 2 { // the second replaces the first
		p.recorder(t, "export", "hook-session", "-o", "bundle.json")
	}
	assert.Contains(t, p.run(t, "", "evidence-verify", "bundle.json", "--pubkey", key), "OK")
	verdict, err := p.server(t, "pramana-mcp").Call("verify_bundle", fmt.Sprintf(`{"bundle_path":"bundle.json","public_key_path":%q}`, key))
	require.NoError(t, err)
	assert.Contains(t, verdict, `"VALID"`)
}

func (p platform) serve(t *testing.T) {
	cmd := p.command("traceforge-mcp", "serve", "--no-auth", "--listen", "127.0.0.1:0")
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	base := ""
	for lines := bufio.NewScanner(stdout); base == "" && lines.Scan(); {
		base = regexp.MustCompile(`http://[\d.:]+`).FindString(lines.Text())
	}

	const id = "0af7651916cd43dd8448eb211c80319c"
	response, err := http.Post(base+"/v1/traces", "application/json", strings.NewReader(`{"resourceSpans":[{"scopeSpans":[{"spans":[
		{"traceId":"`+id+`","spanId":"b7ad6b7169203331","attributes":[{"key":"gen_ai.tool.name","value":{"stringValue":"pay"}}]}]}]}]}`))
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)
	assert.Contains(t, p.recorder(t, "show", id), "pay")
}

func (p platform) importAndRun(t *testing.T) {
	require.NoError(t, os.Mkdir("saved", 0o700))
	require.NoError(t, os.WriteFile("saved/chat.json", []byte(`[{"role":"user","content":"Hello"},{"role":"assistant","content":"Hi"}]`), 0o600))
	assert.Contains(t, p.recorder(t, "import", "saved"), "3 new events")

	child := p.command("evidence-verify", "--version").Args
	if p.suffix != "" {
		child = child[1:] // Wine starts a Windows program itself
	}
	assert.Contains(t, p.recorder(t, slices.Concat([]string{"run", "--"}, child)...), "evidence-verify")
}

func (p platform) keep(t *testing.T) {
	var id string
	var writer sync.WaitGroup
	writer.Go(func() { id = p.record(t, 200) })
	p.recorder(t, "erase", "hook-session", "--reason", "asked", "--yes")
	p.recorder(t, "backup", "backup.db")
	p.recorder(t, "compact")
	p.recorder(t, "rebuild")
	writer.Wait()
	assert.EqualValues(t, 200, toolCalls(t, id))
	assert.NotContains(t, p.recorder(t, "show", "hook-session"), "secret plan")
}
