//go:build interop && linux

package interop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
)

// The programs only print where they would send a request.
func TestAnAddressThatAProgramSetsItselfWins(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	t.Setenv("TRACEFORGE_HOME", t.TempDir())
	t.Setenv("OPENAI_BASE_URL", "")
	const own, asLiteLLM = "http://own.example/v1", `print(os.getenv("OPENAI_BASE_URL") or os.getenv("OPENAI_API_BASE"))`
	for setUp, wins := range map[string]bool{
		`os.environ["OPENAI_API_BASE"] = OWN`:                                       true,
		`os.environ.setdefault("OPENAI_BASE_URL", OWN)`:                             true,
		`"OPENAI_BASE_URL" in os.environ or os.environ.update(OPENAI_BASE_URL=OWN)`: true,
		`os.environ["ANTHROPIC_API_BASE"] = OWN`:                                    false,
	} {
		program := "import os\n" + strings.ReplaceAll(setUp, "OWN", `"`+own+`"`) + "\n" + asLiteLLM
		address := strings.TrimSpace(output(t, traceforge, "run", "--", tool(t, "env/bin/python"), "-c", program))
		assert.Equal(t, wins, address == own, "%s gave %s", setUp, address)
		assert.Equal(t, wins, !strings.HasPrefix(address, "http://127.0.0.1:"), "the gateway's")
	}
}
