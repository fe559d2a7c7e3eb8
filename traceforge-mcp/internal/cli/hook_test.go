package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

func TestHookTurnsAPanicIntoAnError(t *testing.T) {
	a := &app{store: catalog.New(t.TempDir(), func(*event.Draft) error { panic("a bug") })}
	cmd := a.hookCommand()
	cmd.SetIn(strings.NewReader(`{"session_id":"s","hook_event_name":"Stop"}`))
	assert.ErrorContains(t, cmd.RunE(cmd, nil), "not recorded: internal error: a bug")
}
