package transcript_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

var began = time.Date(2026, 6, 1, 9, 0, 0, 0, time.UTC)

// lines returns a file of the lines, with each TIME a second after the one before.
func lines(all ...string) string {
	text := strings.Join(all, "\n") + "\n"
	for at := began; strings.Contains(text, "TIME"); at = at.Add(time.Second) {
		text = strings.Replace(text, "TIME", `"timestamp":"`+at.Format(time.RFC3339)+`"`, 1)
	}
	return text
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func saved(t *testing.T, text string) string {
	return write(t, filepath.Join(t.TempDir(), "s.jsonl"), text)
}

func importFile(t *testing.T, st *catalog.Store, path string) sink.DraftCounts {
	t.Helper()
	importer := transcript.NewImporter(st)
	require.NoError(t, importer.Session(t.Context(), path))
	counts, err := importer.Close()
	require.NoError(t, err)
	return counts
}

func contents(t *testing.T, st *catalog.Store, id string) (all []event.Content) {
	for _, r := range storetest.Records(t, st, id) {
		all = append(all, r.Content)
	}
	return all
}

// turns returns a transcript of Claude Code with n prompts and their replies.
func turns(n int) string {
	var all []string
	for i := range n {
		all = append(all, `{"type":"mode","sessionId":"s"}`, claudeUser(fmt.Sprintf(`"é %d"`, i), ""), claudeReply(i, `{"type":"text","text":"Done."}`, ""))
	}
	return lines(all...)
}

func TestOnlyWhatIsNewIsRead(t *testing.T) {
	st, path := storetest.New(t), saved(t, turns(100))
	assert.Equal(t, sink.DraftCounts{Added: 200}, importFile(t, st, path))
	assert.Equal(t, sink.DraftCounts{}, importFile(t, st, path))
	write(t, path, turns(101))
	assert.Equal(t, sink.DraftCounts{Added: 2}, importFile(t, st, path))
	assert.Equal(t, sink.DraftCounts{Known: 202}, importFile(t, st, saved(t, turns(101))), "a copy adds nothing")
}

func TestFileCutAtAnyByteEndsUpTheSame(t *testing.T) {
	st, whole, path := storetest.New(t), turns(2), saved(t, "")
	for end := 0; end < len(whole); end += 7 {
		write(t, path, whole[:end])
		require.Zero(t, importFile(t, st, path).Refused, "at byte %d", end)
	}
	write(t, path, whole)
	importFile(t, st, path)
	records := storetest.Records(t, st, "s")
	require.Len(t, records, 4)
	assert.Contains(t, records[2].Content.Extra, `"before":[{"type":"mode","sessionId":"s"}]`)
}

func TestBookmarkIsCheckedBeforeItIsUsed(t *testing.T) {
	st, path := catalog.New(t.TempDir()), saved(t, turns(3))
	importFile(t, st, path)
	write(t, path, strings.ReplaceAll(turns(3), "Done.", "Over."))
	assert.Equal(t, sink.DraftCounts{Added: 3, Known: 3}, importFile(t, st, path), "the file was rewritten")

	importer := transcript.NewImporterTo(sink.Store{Store: storetest.New(t)}, st.Dir(), "")
	require.NoError(t, importer.File(t.Context(), path))
	counts, err := importer.Close()
	require.NoError(t, err)
	assert.Equal(t, 6, counts.Added, "the store was replaced")
}

func TestReadingThatWasStoppedGoesOn(t *testing.T) {
	st, path := storetest.New(t), saved(t, turns(10))
	ctx, stop := context.WithCancel(t.Context())
	importer, read := transcript.NewImporter(st), int64(0)
	importer.Progress = func(n int64) {
		if read += n; read > 2000 {
			stop()
		}
	}
	require.ErrorIs(t, importer.File(ctx, path), context.Canceled)
	stop()
	first, err := importer.Close()
	require.NoError(t, err)
	assert.Positive(t, first.Added)
	assert.Equal(t, sink.DraftCounts{Added: 20 - first.Added}, importFile(t, st, path))
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	clean, st := turns(2), storetest.New(t)
	importFile(t, st, saved(t, clean))
	want := agenttest.Read(t, st, "s")

	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	var indented strings.Builder
	for line := range strings.Lines(clean) {
		object := jsontext.Value(line)
		require.NoError(t, object.Indent())
		indented.WriteString(string(object) + "\n")
	}
	for _, text := range []string{
		"\uFEFF" + clean, utf16, indented.String(), strings.TrimSpace(clean), strings.ReplaceAll(clean, "\n", "\r"),
		"\r\n" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.ReplaceAll(clean, `":`, `": `),
	} {
		assert.Equal(t, "claude-code", transcript.Recognise([]byte(text)))
		assert.Equal(t, sink.DraftCounts{Known: 4}, importFile(t, st, saved(t, text)))
	}
	importFile(t, st, saved(t, strings.ReplaceAll(clean, "é", `\u00e9`)))
	assert.Equal(t, agenttest.Prompts(want), agenttest.Prompts(agenttest.Read(t, st, "s")))
}

func TestDamagedLineIsKeptAndCounted(t *testing.T) {
	st := storetest.New(t)
	counts := importFile(t, st, saved(t, strings.Replace(turns(2), "\n", "\n{\"cut\":\"sho\n", 1)))
	assert.Equal(t, []int{4, 1}, []int{counts.Added, counts.Refused})
	assert.ErrorContains(t, counts.Cause, "at byte 32: a line is not a JSON object")
	assert.Contains(t, storetest.Records(t, st, "s")[0].Content.Extra, "sho")
}

func TestOtherFilesAreRefused(t *testing.T) {
	importer := transcript.NewImporter(storetest.New(t))
	for _, text := range []string{"notes\n", `{"resourceSpans":[]}`, `{"display":"hello","sessionId":"s"}`, "[]\n"} {
		assert.Empty(t, transcript.Recognise([]byte(text)))
		assert.ErrorIs(t, importer.File(t.Context(), saved(t, text)), transcript.ErrUnknown, text)
	}
	assert.ErrorContains(t, importer.File(t.Context(), t.TempDir()), "not a regular file")
}

func TestSearchFindsTheSameBeforeAndAfterItHasMadeTheFilters(t *testing.T) {
	st := storetest.New(t)
	importFile(t, st, saved(t, turns(2)))
	for _, word := range []string{"absent", "done", "absent", "done"} {
		found, err := st.Search(t.Context(), catalog.Filter{Text: word}, "", 10)
		require.NoError(t, err)
		assert.Equal(t, word == "done", len(found.Runs) == 1)
	}
}

func TestErasedLinesStayErased(t *testing.T) {
	st, path := storetest.New(t), saved(t, turns(2)+claudeTotals(3))
	importFile(t, st, path)
	before := agenttest.Read(t, st, "s")
	require.NoError(t, st.Erase(t.Context(), "s", "asked", func(_, _ int64) {}))
	assert.Zero(t, importFile(t, st, saved(t, turns(2)+claudeTotals(3))).Added)
	assert.Equal(t, before.Spend, agenttest.Read(t, st, "s").Spend)

	// A turn that had not been read yet adds its cost, and none of its words.
	whole := storetest.New(t)
	for _, to := range []*catalog.Store{st, whole} {
		importFile(t, to, saved(t, turns(3)+claudeTotals(4)))
	}
	after := agenttest.Read(t, st, "s")
	assert.Empty(t, after.Task)
	assert.Equal(t, agenttest.Read(t, whole, "s").Spend, after.Spend)
}
