package shorthand_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/shorthand"
)

func seal(t require.TestingT, agent, tool string) []byte {
	hash := strings.Repeat("5f3a", 16)
	e := event.Event{
		ID: "90d71281-af5b-4f90-8b17-000000000005", StoreID: "a4839265-f39b-4299-bf2c-9c5729938945", TraceID: hash[:32],
		Seq: 6, Kind: event.ToolCall, Channel: event.OTLP, Agent: agent, Tool: tool, Status: event.OK, Duration: time.Second,
		SpanID: hash[:16], ParentID: hash[:16], Time: time.Unix(1_780_000_000, 0), Recorded: time.Unix(1_780_000_001, 0),
		PayloadRef: hash, PrevHash: hash,
	}
	sealed, err := e.Seal()
	require.NoError(t, err)
	return sealed
}

func TestEventShrinksAndComesBack(t *testing.T) {
	sealed := seal(t, "refunds", "lookup_order")
	short := shorthand.Append(nil, sealed)
	assert.Less(t, len(short), len(sealed)*4/10)
	assert.Equal(t, sealed, shorthand.Expand(short))
	assert.Equal(t, sealed, shorthand.Expand(sealed), "an event stored in full reads as itself")
	for end := range short {
		assert.NotEqual(t, sealed, shorthand.Expand(short[:end]))
	}
}

func TestAnyNameComesBack(t *testing.T) {
	name := rapid.OneOf(rapid.String(), rapid.StringMatching(`[0-9a-fA]{0,20}`), rapid.StringMatching(`[0-9a-f]{505,515}`),
		rapid.StringMatching(`[0-9a-f]{8}(-[0-9aA]{4}){3}-[0-9a-g]{11,13}`), rapid.Just(`","tool":"`))
	rapid.Check(t, func(t *rapid.T) {
		sealed := seal(t, name.Draw(t, "agent"), name.Draw(t, "tool"))
		require.Equal(t, sealed, shorthand.Expand(shorthand.Append(nil, sealed)))
	})
}

func TestPhrasesNeverChange(t *testing.T) {
	var all []byte
	for code := byte(0x01); code < 0x20; code++ {
		all = append(all, code, ' ')
	}
	assert.Equal(t, "6b522702694e42a6", fmt.Sprintf("%.8x", sha256.Sum256(shorthand.Expand(all))))
}
