package files_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/unpack"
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

func TestCompressedFilesAreHeldInProportion(t *testing.T) {
	const start = `{"messages":[{"role":"user","content":"`
	for name, text := range map[string]string{
		"one record":     start + strings.Repeat("a", 34<<20),
		"parts of a run": strings.Repeat(`{"operation":"patch","id":"a","x":"`+strings.Repeat("a", 1<<20)+`"}`, 34),
	} {
		file := write(t, t.TempDir(), "file", string(zstd.EncodeTo(nil, []byte(text))))
		assert.ErrorIs(t, errors.Join(importPath(t, storetest.New(t), file).Errors...), unpack.ErrExpands, name)
	}
	assert.Len(t, read(t, string(zstd.EncodeTo(nil, []byte(start+strings.Repeat("a", 2<<20)+`"}]}`)))), 1)
}
