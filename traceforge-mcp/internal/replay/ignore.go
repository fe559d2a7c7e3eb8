package replay

import (
	"context"
	"os/exec"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
)

// Ignore says what to leave out when two requests are compared.
type Ignore struct{ compare.Ignore }

// ParseIgnore is [compare.ParseIgnore].
func ParseIgnore(values []string) (Ignore, error) {
	ig, err := compare.ParseIgnore(values)
	return Ignore{ig}, err
}

// Text is [compare.Ignore.From].
func (ig Ignore) Text(s string) string { return ig.From(s) }

// Play is [Player.Run] with no context.
func (p Player) Play(r *Recording, cmd *exec.Cmd) (*Performance, error) {
	return p.Run(context.Background(), r, cmd)
}
