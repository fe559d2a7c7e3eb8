//go:build !unix

package cli

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
)

// suspendUnlocked has nothing to do where there is no Ctrl-Z.
func suspendUnlocked(*catalog.Store) {}
