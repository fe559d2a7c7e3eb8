package files_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
)

func times(n int, element string) string { return strings.Repeat(element+",", n-1) + element }

func TestWhatWouldExpandIsRefusedAndStoresNothing(t *testing.T) {
	const (
		empty   = `{"role":"assistant","content":""}`
		tooMany = "over the limit of 100000 messages"
		crowded = "too many parts for its size"
	)
	otlp := func(rest string) string { return `{"resourceSpans":[{"scopeSpans":[` + rest + `]}]}` }
	for name, c := range map[string]struct{ file, cause string }{
		"messages in a record": {`{"messages":[` + times(100_001, empty) + `]}`, tooMany},
		"messages alone":       {strings.Repeat(empty+"\n", 100_001), tooMany},
		"numbers as messages":  {`{"messages":[` + empty + "," + times(100_000, "0") + `]}`, tooMany},
		"steps":                {`{"schema_version":"ATIF","steps":[` + times(100_001, "{}") + `]}`, tooMany},
		"parts of a message":   {`{"messages":[{"role":"user","content":[` + times(400_000, "{}") + `]}]}`, crowded},
		"events of a span":     {otlp(`{"spans":[{"events":[` + times(500_000, "{}") + `]}]}`), crowded},
		"scopes":               {otlp(times(250_001, "{}")), "over the limit of 250000 scopes"},
	} {
		st := storetest.New(t)
		result := importPath(t, st, write(t, t.TempDir(), "file", c.file))
		require.ErrorContains(t, errors.Join(result.Errors...), c.cause, name)
		assert.Empty(t, runsIn(t, st), name)
	}
}

func TestTokenIDsAreNoParts(t *testing.T) {
	step := `{"step_id":1,"source":"agent","message":"hi","metrics":{"prompt_token_ids":[` + times(400_000, "7") + `]}}`
	assert.Len(t, read(t, `{"steps":[`+step+`]}`), 1)
}
