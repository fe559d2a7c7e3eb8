package files_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/files"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func importPath(t *testing.T, st *catalog.Store, path string) files.Result {
	return files.Import(t.Context(), st, path, func(_, _ int64) {})
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// runsIn returns the store's runs, oldest first.
func runsIn(t *testing.T, st *catalog.Store) (runs []*run.Run) {
	t.Helper()
	for record, err := range st.Summaries(t.Context(), catalog.Filter{}) {
		require.NoError(t, err)
		r, faults, err := st.Read(record, run.Whole)
		require.NoError(t, err)
		require.Empty(t, faults)
		runs = append(runs, r)
	}
	slices.Reverse(runs)
	return runs
}

// read imports a file with the given content, and returns its runs.
func read(t *testing.T, content string) []*run.Run {
	t.Helper()
	st := storetest.New(t)
	require.Empty(t, importPath(t, st, write(t, t.TempDir(), "file", content)).Errors)
	return runsIn(t, st)
}

func TestRealFilesEqualTheirTruth(t *testing.T) {
	dir := sharedtest.Path(t, "trace-files")
	var truths map[string]struct {
		Traces     int    `json:"traces"`
		ModelCalls *int64 `json:"model_calls"`
		ToolCalls  *int64 `json:"tool_calls"`
		Input      *int64 `json:"input_tokens"`
		Output     *int64 `json:"output_tokens"`
		Task       string `json:"task_contains"`
	}
	encoded, err := os.ReadFile(filepath.Join(dir, "truth.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &truths))
	require.NotEmpty(t, truths)

	for name, truth := range truths {
		t.Run(name, func(t *testing.T) {
			st := storetest.New(t)
			require.Empty(t, importPath(t, st, filepath.Join(dir, name)).Errors)
			runs := runsIn(t, st)
			require.Len(t, runs, truth.Traces)
			assert.Contains(t, runs[0].Task, truth.Task)
			stats, err := st.Stats(t.Context(), catalog.Filter{}, time.UTC)
			require.NoError(t, err)
			for want, got := range map[*int64]int64{
				truth.ModelCalls: stats.ModelCalls, truth.ToolCalls: stats.ToolCalls,
				truth.Input: stats.InputTokens, truth.Output: stats.OutputTokens,
			} {
				if want != nil {
					assert.Equal(t, *want, got)
				}
			}
			assert.Zero(t, importPath(t, st, filepath.Join(dir, name)).Spans.Stored, "the second time")
		})
	}
}

func TestSavingAFileAgainAddsNothing(t *testing.T) {
	for name, sample := range samples {
		t.Run(name, func(t *testing.T) {
			st, dir := storetest.New(t), t.TempDir()
			first := importPath(t, st, write(t, dir, "clean", sample))
			require.Empty(t, first.Errors)

			utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
			require.NoError(t, err)
			var zipped bytes.Buffer
			w := gzip.NewWriter(&zipped)
			_, err = w.Write([]byte(sample))
			require.NoError(t, errors.Join(err, w.Close()))
			saved := []string{"\ufeff" + sample, utf16, zipped.String(), "\r\n\r\n" + strings.ReplaceAll(sample, "\n", "\r\n\r\n")}
			if sorted := jsontext.Value(sample); sorted.Canonicalize() == nil {
				require.NoError(t, sorted.Indent())
				saved = append(saved, string(sorted))
			}
			for i, content := range saved {
				again := importPath(t, st, write(t, dir, "again", content))
				assert.Empty(t, again.Errors, "form %d", i)
				assert.Equal(t, [2]int64{0, first.Spans.Stored}, [2]int64{again.Spans.Stored, again.Spans.Duplicates}, "form %d", i)
			}
		})
	}
}

func TestOneBadFileDoesNotStopAFolder(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a/cut.json", samples["ATIF"][:200])
	write(t, dir, "a/zipkin.json", `[{"traceId":"463ac35c9f6413ad","id":"a2fb4a1d1a96d312","localEndpoint":{}}]`)
	write(t, dir, "b/any name", samples["Jaeger"])
	write(t, dir, "b/c/chat.jsonl", samples["chat log"])
	write(t, dir, "notes.md", "# Notes")
	write(t, dir, "output.txt", "[1/3] building")
	write(t, dir, "package.json", `{"name":"refunds"}`)

	st := storetest.New(t)
	result := importPath(t, st, dir)
	assert.Len(t, runsIn(t, st), 2)
	assert.Equal(t, 2, result.Files)
	assert.Len(t, result.Foreign, 3)
	require.Len(t, result.Errors, 2)
	assert.ErrorContains(t, result.Errors[0], "cut.json: it is not valid JSON: its record 1 is cut short")
	assert.ErrorContains(t, result.Errors[1], "zipkin.json: it is a trace in Zipkin's form")
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	for content, want := range map[string][2]string{
		"SQLite format 3\x00...":                           {"an SQLite database", "traceforge-migrate"},
		"PK\x03\x04":                                       {"a zip archive", "unpack it"},
		"id,traceId,name\n1,2,3\n":                         {"a table in CSV", "as JSON"},
		`{"artifact_type":"x","signature_hex":"00"}`:       {"an evidence bundle", "evidence-verify"},
		`{"context.span_id":"a","span_kind":"LLM"}`:        {"Phoenix", "serve"},
		"{\n  traceId: '" + strings.Repeat("a", 32) + "',": {"JavaScript's console exporter", "serve"},
		`{"name":"refunds"}`:                               {"no format that import reads", "import reads OTLP"},
		"":                                                 {"holds no spans", ""},
	} {
		result := importPath(t, storetest.New(t), write(t, t.TempDir(), "file", content))
		require.Len(t, result.Errors, 1, content)
		assert.ErrorContains(t, result.Errors[0], want[0])
		assert.Contains(t, hint.Of(result.Errors[0]), want[1])
	}
}

func TestRecordsAroundAFaultAreKeptAndTheFaultIsNamed(t *testing.T) {
	line := `{"messages":[{"role":"user","content":"Hello"},{"role":"assistant","content":"Hi"}]}` + "\n"
	for content, want := range map[string]string{
		line + `{"messages":[}`: "in its record 2",
		line + `{"other":1}`:    "1 of its 2 records",
		`{"other":1}` + line:    "1 of its 2 records",
		samples["console"][:140] + "interrupted\n" + samples["console"]: "its span 1 is cut short",
	} {
		st := storetest.New(t)
		result := importPath(t, st, write(t, t.TempDir(), "file", content))
		require.Len(t, result.Errors, 1, content)
		assert.ErrorContains(t, result.Errors[0], want)
		assert.Len(t, runsIn(t, st), 1, content)
	}
}

func TestAValueThatCannotBeReadIsNamedAndNotGuessed(t *testing.T) {
	for content, want := range map[string]string{
		`{"id":"a","run_type":"llm","start_time":"01/02/2026 10:00","end_time":"2026-02-01T10:01:00"}`: `a time is "01/02/2026 10:00"`,
		`{"id":"a","run_type":"llm","operation":"post","start_time":"1 Feb 2026"}`:                     `a time is "1 Feb 2026"`,
		`{"steps":[{"step_id":1,"source":"agent","message":"Hi","timestamp":"1.2.2026"}]}`:             `a time is "1.2.2026"`,
		`{"steps":[{"step_id":1,"source":"robot","message":"Hi"}]}`:                                    `a step's source is "robot"`,
	} {
		st := storetest.New(t)
		result := importPath(t, st, write(t, t.TempDir(), "file", content))
		require.ErrorContains(t, errors.Join(result.Errors...), want)
		assert.Empty(t, runsIn(t, st), content)
	}

	runs := read(t, `{"steps":[{"step_id":1,"source":"User","message":"Hi","timestamp":null},{"step_id":2,"source":"AGENT","message":"Hello"}]}`)
	require.Len(t, runs, 1)
	assert.Equal(t, "Hi", runs[0].Task)
}
