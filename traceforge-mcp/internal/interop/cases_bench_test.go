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
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// BenchmarkCases has one program make the model calls of every tenth run of tau-bench. It
// measures what `test` and vcrpy each add to the program's time against an instant server,
// and the size of their files. The targets are under 50 ms a case, and a fifth of vcrpy's size.
func BenchmarkCases(b *testing.B) {
	var conversation atomic.Pointer[gjson.Result]
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n := gjson.GetBytes(body, "messages.#").Raw
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"chatcmpl-%s","object":"chat.completion","created":1767225600,"model":"gpt-4o-2024-08-06",`+
			`"choices":[{"index":0,"finish_reason":"stop","message":%s}],"usage":{"prompt_tokens":%d,"completion_tokens":50}}`,
			n, conversation.Load().Get(n).Raw, len(body)/4)
	}))
	defer model.Close()

	cases, cassettes, work := b.TempDir(), b.TempDir(), b.TempDir()
	env := append(modeltest.Environment(model.URL), "HOME="+b.TempDir(), "TRACEFORGE_HOME="+b.TempDir())
	run := func(args ...string) (printed string, processorMS float64) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = env
		out, err := cmd.CombinedOutput()
		require.NoError(b, err, "%s", out)
		return string(out), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() * 1000
	}
	var wall, processor [2]float64 // of the program alone, and with vcrpy
	runs := sharedtest.TauBench[struct {
		Messages jsontext.Value `json:"traj"`
	}](b)
	for i := 0; i < len(runs); i += 10 {
		conversation.Store(new(gjson.ParseBytes(runs[i].Messages)))
		name := fmt.Sprint(i, ".yaml")
		input, file := filepath.Join(work, fmt.Sprint(i, ".json")), filepath.Join(cases, name)
		require.NoError(b, os.WriteFile(input, runs[i].Messages, 0o600))
		program := []string{tool(b, "cases/venv/bin/python"), "testdata/cases/conversation.py", input}
		withVCR := append(slices.Clip(program), filepath.Join(cassettes, name))

		said, _ := run(slices.Concat([]string{traceforge, "run", "--"}, program)...)
		trace := regexp.MustCompile(`as trace (\S+)`).FindStringSubmatch(said)[1]
		run(slices.Concat([]string{traceforge, "export", trace, "--format", "case", "-o", file, "--"}, program)...)
		run(withVCR...)

		for j, command := range [][]string{program, withVCR} {
			wall[j] += 1000 * seconds(func() {
				_, ms := run(command...)
				processor[j] += ms
			})
		}
	}
	var testProcessor float64
	testWall := 1000 * seconds(func() { _, testProcessor = run(traceforge, "test", cases, "--concurrency", "1") })
	n := float64(len(runs) / 10)
	report(b, "tau-bench", map[string]float64{
		"cases-MB": folderMB(b, cases), "cassettes-MB": folderMB(b, cassettes), "own-ms": wall[0] / n,
		"test-adds-ms": (testWall - wall[0]) / n, "test-adds-cpu-ms": (testProcessor - processor[0]) / n,
		"vcrpy-adds-ms": (wall[1] - wall[0]) / n, "vcrpy-adds-cpu-ms": (processor[1] - processor[0]) / n,
	})
}
