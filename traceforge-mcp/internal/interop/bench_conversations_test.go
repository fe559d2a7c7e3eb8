//go:build interop && linux

package interop

import (
	"bufio"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/tautest"
)

// releasedProgram is where .ci/released puts the recorder that writes format 1.
const releasedProgram = "released/traceforge-mcp"

// receiver is a server that takes OTLP.
type receiver struct {
	home, base string
	serve      *exec.Cmd
	// await returns once so many spans can be read, with the memory that it took
	// outside the server.
	await func(spans int) (mb float64)

	secs, readerMB float64
}

func (r *receiver) peakMB() float64 { return peakMB(r.serve) + r.readerMB }

// recorder is one build of our program, with a store of its own.
type recorder struct {
	receiver
	b       *testing.B
	program string
}

func startRecorder(b *testing.B, program string) *recorder {
	r := &recorder{b: b, program: program, receiver: receiver{home: b.TempDir()}}
	r.serve = exec.CommandContext(b.Context(), program, "--home", r.home, "serve", "--listen", "127.0.0.1:0", "--no-auth")
	stdout, err := r.serve.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, r.serve.Start())
	b.Cleanup(func() { _ = r.serve.Wait() })
	address := regexp.MustCompile(`http://[0-9.:]+`)
	for lines := bufio.NewScanner(stdout); r.base == "" && lines.Scan(); {
		r.base = address.FindString(lines.Text())
	}
	// What is acknowledged is stored, and the totals wait until all of it is read.
	r.await = func(int) float64 { _, mb := r.run("stats"); return mb }
	return r
}

func (r *recorder) run(args ...string) (secs, mb float64) {
	return measureCommand(r.b, 0, exec.Command(r.program, append([]string{"--home", r.home}, args...)...))
}

// sendByTurns sends each tenth of the runs to every receiver in turn, so that all
// see the same machine. It times each until what it was sent can be read.
func sendByTurns(b *testing.B, runs int, receivers ...*receiver) (spans int) {
	work := tautest.Load(b)
	for tenth := range 10 {
		var bodies [][]byte
		for body, n := range work.Requests(tenth*runs/10, (tenth+1)*runs/10) {
			bodies, spans = append(bodies, body), spans+n
		}
		for _, r := range receivers {
			r.secs += seconds(func() {
				for _, body := range bodies {
					postSpans(b, r.base, body)
				}
				r.readerMB = max(r.readerMB, r.await(spans))
			})
		}
	}
	return spans
}

// BenchmarkConversations measures the recorder beside the released one, on real
// conversations.
func BenchmarkConversations(b *testing.B) {
	b.Run("smaller", func(b *testing.B) { besideReleased(b, *benchRuns) })
	b.Run("larger", func(b *testing.B) { besideReleased(b, 10**benchRuns) })
}

func besideReleased(b *testing.B, runs int) {
	ours, released := startRecorder(b, traceforge), startRecorder(b, tool(b, releasedProgram))
	spans := sendByTurns(b, runs, &ours.receiver, &released.receiver)
	report(b, "intake", map[string]float64{
		"spans/s": float64(spans) / ours.secs, "x-released": released.secs / ours.secs,
		"MB": ours.peakMB(), "released-MB": released.peakMB(),
	})
	per200 := func(r *recorder) float64 { return folderMB(b, r.home) * 200 / float64(runs) }
	report(b, "disk", map[string]float64{"MB/200-runs": per200(ours), "released-MB/200-runs": per200(released)})

	compare := func(name string, times int, do func(*recorder) func()) {
		ms := medians(times, do(ours), do(released))
		report(b, name, map[string]float64{"ms": ms[0], "released-ms": ms[1], "x-released": ms[1] / ms[0]})
	}
	for _, q := range [][2]string{{"rare", tautest.Word(3)}, {"absent", "submarine"}, {"common", "thank"}} {
		var found [][]string
		compare("search-"+q[0], 3, func(r *recorder) func() {
			server := pipetest.Start(b, r.program, "--home", r.home)
			toolCall(b, server, "health_check", "{}")() // so that its start is not timed
			return func() { found = append(found, search(b, server, q[1])) }
		})
		require.Len(b, slices.CompactFunc(found, slices.Equal), 1, "both find the same for %q", q[1])
	}
	compare("audit", 1, func(r *recorder) func() { return func() { r.run("audit") } })
	compare("erase", 1, func(r *recorder) func() {
		return func() { r.run("erase", tautest.TraceID(3), "--reason", "benchmark", "--yes") }
	})

	before := folderMB(b, ours.home)
	prune, _ := ours.run("prune", "--older-than", "0s", "--force", "--yes")
	report(b, "prune-all", map[string]float64{"s": prune, "ms/run": 1000 * prune / float64(runs)})
	compact, _ := ours.run("compact")
	report(b, "compact", map[string]float64{"s": compact, "disk-MB-before": before, "disk-MB-after": folderMB(b, ours.home)})
}

// search returns the ids of the first page of traces that hold a word. It goes on
// from where a search has run out of time.
func search(b *testing.B, server *pipetest.Server, word string) (ids []string) {
	stopped := regexp.MustCompile(`before\W+([0-9a-f]{32})`)
	for before := ""; len(ids) < 20; {
		require.NoError(b, server.SendCall("search_traces", fmt.Sprintf(`{"query":%q,"limit":%d%s}`, word, 20-len(ids), before)))
		line, err := server.Line()
		require.NoError(b, err)
		text, err := pipetest.Text(line)
		require.NoError(b, err)
		var page []struct {
			ID string `json:"trace_id"`
		}
		require.NoError(b, json.Unmarshal([]byte(text), &page))
		for _, trace := range page {
			ids = append(ids, trace.ID)
		}
		match := stopped.FindSubmatch(line)
		if match == nil {
			break
		}
		before = fmt.Sprintf(`,"before":%q`, match[1])
	}
	return ids
}
