//go:build interop && linux

package interop

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay/comparison"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// studio runs traceforge-mcp on a store of its own, with one server as both providers.
type studio struct {
	t         *testing.T
	home, url string
}

func (s studio) run(exit int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(s.t.Context(), traceforge, append([]string{"--home", s.home}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(modeltest.Environment(s.url), "PATH="+os.Getenv("PATH"), "HOME="+s.t.TempDir()), &out, &errs
	_ = cmd.Run()
	require.Equal(s.t, exit, cmd.ProcessState.ExitCode(), "%q\n%s%s", args, &out, &errs)
	return out.String(), errs.String()
}

// record returns what a command printed, and its trace.
func (s studio) record(command ...string) (printed, trace string) {
	s.t.Helper()
	printed, said := s.run(0, append([]string{"run", "--"}, command...)...)
	return printed, regexp.MustCompile(`as trace (\S+)`).FindStringSubmatch(said)[1]
}

func (s studio) replay(trace string, command ...string) (printed string) {
	s.t.Helper()
	printed, _ = s.run(0, append([]string{"replay", trace, "--"}, command...)...)
	return printed
}

func (s studio) modelDiff(exit int, args ...string) (result comparison.Result) {
	s.t.Helper()
	printed, _ := s.run(exit, append([]string{"model-diff", "--yes", "--json", "--fail-on=behavioural"}, args...)...)
	require.NoError(s.t, json.Unmarshal([]byte(printed), &result))
	return result
}

// lookupModel asks for two orders at once, and then repeats the task.
var lookupModel = modeltest.Script(func(q modeltest.Question) []chat.Part {
	if q.Turn() == 0 && len(q.Tools) > 0 {
		return slices.Concat(modeltest.Say("Looking…"), modeltest.Call("lookup", `{"order":"A"}`), modeltest.Call("lookup", `{"order":"B"}`))
	}
	return modeltest.Say("Done: " + q.Messages[0].Text())
})

func pythonAgent(t *testing.T, args ...string) []string {
	return append([]string{tool(t, "venv/bin/python"), "testdata/replay/agent.py"}, args...)
}

func TestOfficialSDKsAreRecordedAndReplayed(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	script, err := os.ReadFile("testdata/replay/agent.mts")
	require.NoError(t, err)
	project := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(project, "agent.mts"), script, 0o600))
	require.NoError(t, os.Symlink(tool(t, "models/node/node_modules"), filepath.Join(project, "node_modules")))

	for language, agent := range map[string][]string{
		"Python": pythonAgent(t, "tools"), "TypeScript": {tool(t, "env/bin/node"), filepath.Join(project, "agent.mts")},
	} {
		t.Run(language, func(t *testing.T) {
			provider := httptest.NewServer(lookupModel)
			defer provider.Close()
			s := studio{t, t.TempDir(), provider.URL}
			printed, trace := s.record(agent...)
			assert.Equal(t, "Done: chat whole\nDone: chat streamed\nDone: responses whole\nDone: responses streamed\n"+
				"Done: messages whole\nDone: messages streamed\n", printed)
			read, err := catalog.New(s.home).Find(t.Context(), trace)
			require.NoError(t, err)
			assert.Equal(t, [4]int64{12, 12, 12 * modeltest.Usage.Total(), 0}, [4]int64{read.ModelCalls, read.ToolCalls, read.Tokens, read.Unpriced})

			// Each question can be asked of either provider, and by the program itself.
			for _, change := range [][]string{{"--model", "gpt-4o-mini"}, {"--model", "claude-haiku-4-5"}, append([]string{"--"}, agent...)} {
				assert.Equal(t, comparison.Counts{Calls: 12, Unchanged: 12}, s.modelDiff(0, change...).Counts)
			}
			requireBothVerifiersAccept(t, s.home, trace)

			provider.Close()
			assert.Equal(t, printed, s.replay(trace, agent...))
		})
	}
}

func TestARealMCPServerIsNotCalledInAReplay(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	provider := httptest.NewServer(lookupModel)
	defer provider.Close()
	s, note := studio{t, t.TempDir(), provider.URL}, filepath.Join(t.TempDir(), "note.txt")
	agent := pythonAgent(t, "mcp", note, traceforge, "proxy", "--", tool(t, "node/node_modules/.bin/mcp-server-filesystem"), filepath.Dir(note))
	printed, trace := s.record(agent...)
	require.NoError(t, os.Remove(note))
	assert.Equal(t, printed, s.replay(trace, agent...))
	assert.NoFileExists(t, note)
}

func TestModelDiffOnARealModel(t *testing.T) {
	weights := filepath.Join(tool(t, "models"), "tiny.gguf")
	if _, err := os.Stat(weights); err != nil {
		output(t, tool(t, "models/venv/bin/python"), sharedtest.Path(t, "tiny-model.py"), weights+".part")
		require.NoError(t, os.Rename(weights+".part", weights))
	}
	if !offlinetest.Enter(t) {
		return
	}
	const address = "127.0.0.1:8080" // free, in a network of the test's own
	server := exec.CommandContext(t.Context(), tool(t, "models/env/bin/llama-server"),
		"-m", weights, "--jinja", "--offline", "--host", "127.0.0.1", "--port", "8080", "--ctx-size", "512", "--parallel", "1", "--threads", "1")
	server.Env = []string{"HOME=" + t.TempDir()}
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "server is listening"); {
		require.True(t, lines.Scan(), "llama-server ended")
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the server

	s, agent := studio{t, t.TempDir(), "http://" + address}, pythonAgent(t, "ask", "Which city do I live in?")
	printed, trace := s.record(agent...)
	require.Contains(t, printed, "Paris")
	assert.Equal(t, printed, s.replay(trace, agent...))

	prompt, signed := filepath.Join(t.TempDir(), "prompt.txt"), filepath.Join(t.TempDir(), "result.json")
	assert.Equal(t, comparison.Counts{Calls: 3, Unchanged: 3}, s.modelDiff(0, "--model", "the-same-model").Counts)

	require.NoError(t, os.WriteFile(prompt, []byte("The user lives in Lima, Peru."), 0o600))
	finding := s.modelDiff(5, "--system", prompt, "-o", signed).Traces[0].Calls[0]
	assert.Equal(t, `city: "Paris" -> "Lima"`, finding.Detail)
	assert.Zero(t, finding.Old.Departed)
	for _, verifier := range []string{evidenceVerify, tool(t, "venv/bin/pramana-verify")} {
		assert.Regexp(t, "^OK", output(t, verifier, signed, "--pubkey", filepath.Join(s.home, "public-key.txt")))
	}
}
