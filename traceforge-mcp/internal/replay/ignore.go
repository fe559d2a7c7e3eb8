package replay

import "agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"

// Ignore says what to leave out when two requests are compared.
type Ignore = compare.Ignore
