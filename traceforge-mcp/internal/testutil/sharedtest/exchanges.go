package sharedtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

// ExchangeCase is a few requests to a model provider with their answers, and what a record
// of them must show. The real ones are from Pydantic AI's test recordings (MIT).
type ExchangeCase struct {
	Name, File string     `json:"-"`
	Exchanges  []Exchange `json:"exchanges"`
	// Expect holds the figures that the case checks.
	Expect struct {
		ModelCalls  *int64   `json:"model_calls"`
		ToolCalls   *int64   `json:"tool_calls"`
		Tokens      *int64   `json:"total_tokens"`
		Errors      *int64   `json:"errors"`
		USD         *float64 `json:"cost_usd"`
		FinalAnswer *string  `json:"final_answer"`
	} `json:"expect"`
}

// Exchange is one request of an [ExchangeCase], and its answer.
type Exchange struct {
	Method  string            `json:"method"`
	Path    string            `json:"path"`
	Request jsontext.Value    `json:"request"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	// The answer is Body or else Bytes, and BodyWithUsage for a stream that asks for its usage.
	Body          string `json:"body"`
	Bytes         []byte `json:"body_base64"`
	BodyWithUsage string `json:"body_if_usage_asked"`
}

// ExchangeCases returns every case.
func ExchangeCases(t testing.TB) (cases []ExchangeCase) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(Path(t, "exchanges"), "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		c := ExchangeCase{Name: strings.TrimSuffix(filepath.Base(file), ".json"), File: file}
		require.NoError(t, json.Unmarshal(data, &c), file)
		cases = append(cases, c)
	}
	return cases
}
