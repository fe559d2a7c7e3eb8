//go:build interop

package interop

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
	"agent-evidence.example/mcp.git/pramana-mcp/internal/testkit"
)

func run(t *testing.T, env []string, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &out, &log
	require.NoError(t, cmd.Run(), log.String())
	return out.String(), log.String()
}

// Each script starts the server, makes the calls it is given, and prints what it saw.
func TestOfficialClients(t *testing.T) {
	bundle, key := testkit.SignedRun(t, 2)
	calls := `[
		["list_traces", {"status": "diverged"}],
		["get_trace", {"trace_id": "trip-osaka"}],
		["list_model_diffs", {}],
		["get_model_diff", {"change_id": "` + standin.SampleChange + `"}],
		["verify_bundle", ` + testkit.VerifyArguments(t, testkit.File(t, bundle), testkit.File(t, key)) + `],
		["get_trace", {"trace_id": "nope"}]]`
	wants := []string{`"trip-quito"`, `12345678901234567890`, `"total":5`, `"standing_findings":1`, `"VALID"`, `"error"`}

	node, python, modules := tool(t, "env/bin/node"), tool(t, "venv/bin/python"), tool(t, "node/package.json")
	for name, command := range map[string][]string{
		"TypeScript v1":           {node, "testdata/client.mjs", modules, "v1"},
		"TypeScript v2":           {node, "testdata/client.mjs", modules, "v2"},
		"Python, with handshake":  {python, "testdata/client.py", "legacy"},
		"Python, latest protocol": {python, "testdata/client.py", "auto"},
	} {
		t.Run(name, func(t *testing.T) {
			// The latency keeps progress ahead of the reply that would overtake it.
			api := startAPI(t, standin.Sample(), standin.Options{Latency: requestTime})
			stdout, _ := run(t, api.Env(), command[0], append(command[1:], ours, calls)...)
			seen := decode[struct {
				Tools    []string         `json:"tools"`
				Progress int              `json:"progress"`
				Results  []testkit.Result `json:"results"`
			}](t, jsontext.Value(stdout))

			assert.ElementsMatch(t, []string{"list_traces", "get_trace", "list_model_diffs", "get_model_diff", "verify_bundle"}, seen.Tools)
			assert.Positive(t, seen.Progress)
			require.Len(t, seen.Results, len(wants))
			for i, result := range seen.Results {
				assert.Contains(t, result.Content[0].Text, wants[i])
				assert.NotEmpty(t, decode[object](t, result.Structured))
				assert.Equal(t, i == len(wants)-1, result.IsError)
			}
		})
	}
}

func TestTheInspectorFindsNothing(t *testing.T) {
	env := startAPI(t, standin.Sample(), standin.Options{}).Env()
	stdout, stderr := run(t, []string{"HOME=" + t.TempDir()}, tool(t, "node/node_modules/.bin/mcp-inspector"),
		"--cli", ours, "-e", env[0], "-e", env[1], "--method", "tools/list", "--strict")
	assert.Len(t, decode[map[string][]object](t, jsontext.Value(stdout))["tools"], 5)
	assert.Empty(t, stderr)
}
