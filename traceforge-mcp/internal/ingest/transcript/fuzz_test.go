package transcript_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/sink"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/transcript"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// readers is a sink that reads what it is given, at both levels of detail.
type readers struct{ whole, brief *run.Reader }

func (r readers) Mark() string                 { return "" }
func (r readers) Reached(string) (bool, error) { return false, nil }

func (r readers) Put(drafts []event.Draft) func() (sink.DraftCounts, error) {
	for _, d := range drafts {
		coding.LabelLine(&d)
		r.whole.Add(&d.Event, &d.Content)
		r.brief.Add(&d.Event, &d.Content)
	}
	return func() (sink.DraftCounts, error) { return sink.DraftCounts{}, nil }
}

func FuzzAnyTranscriptReadsAlikeInBrief(f *testing.F) {
	f.Add(turns(2) + claudeTotals(3))
	f.Add(lines(codexLine("session_meta", `"id":"s"`), codexSays("user", "One"), codexSays("assistant", "Two"), codexRecord(1), codexCount(1, 1)))
	f.Add(lines(geminiHeader, geminiReply+`,"toolCalls":[`+geminiCall("a", "error", `"error":"no"`)+`]}`))
	f.Fuzz(func(t *testing.T, text string) {
		to := readers{run.NewReader(run.Whole), run.NewReader(run.Brief)}
		importer := transcript.NewImporterTo(to, "", "")
		if err := importer.Read(t.Context(), strings.NewReader(text), ""); err != nil {
			require.ErrorIs(t, err, transcript.ErrUnknown)
		}
		_, err := importer.Close()
		require.NoError(t, err)
		require.Equal(t, to.whole.Run().Figures, to.brief.Run().Figures)
	})
}
