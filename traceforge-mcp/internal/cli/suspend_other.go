//go:build !unix

package cli

import "agent-evidence.example/mcp.git/traceforge-mcp/internal/store"

// suspendUnlocked has nothing to do where there is no Ctrl-Z.
func suspendUnlocked(*store.Store) {}
