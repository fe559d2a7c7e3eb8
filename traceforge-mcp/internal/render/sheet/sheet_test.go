package sheet

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

func TestNoNameStartsAFormula(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "a; @SUM(A1)": "a;' @SUM(A1)", "-2": "'-2", "＝1": "'＝1", "a;+1": "a;'+1", "\r=1": `\r=1`, "a\n=1": `a\n=1`, "a-b": "a-b",
	} {
		assert.Equal(t, want, cell(name))
	}
	assert.Equal(t, "' @SUM(A1)", cell(" @SUM(A1)"))
}

func TestAnUnknownCostIsEmptyNotZero(t *testing.T) {
	groups := []catalog.Group{{Name: "a, b"}, {Name: "home-made"}}
	groups[0].ModelCalls, groups[0].Cost = 2, 3000
	groups[1].ModelCalls, groups[1].Unpriced = 1, 1
	var out strings.Builder
	require.NoError(t, Write(&out, catalog.ByModel, groups))
	assert.Equal(t, `model,model_calls,tool_calls,errors,denied,tokens,input_tokens,output_tokens,cache_read_tokens,cache_write_tokens,unpriced_calls,cost_usd,guessed_calls
"a, b",2,0,0,0,0,0,0,0,0,0,0.000003,0
home-made,1,0,0,0,,,,,,1,,0
`, out.String())
}
