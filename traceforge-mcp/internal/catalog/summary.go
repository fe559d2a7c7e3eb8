// Package catalog answers questions across runs: which there are, and what they add
// up to. It shows each caller only what they may see.
package catalog

import (
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/index"
)

// Store is a ledger with its catalog. It is safe for concurrent use.
type Store struct{ *ledger.Ledger }

// New returns the store in dir, whose every write passes through filters.
func New(dir string, filters ...ledger.Filter) *Store { return &Store{ledger.New(dir, filters...)} }

// MaxListedTask is the most bytes of a task that a list gives.
const MaxListedTask = 2000

// The verdicts on what has been read of a run.
const (
	Verified = index.Verified
	Tampered = index.Tampered
)

// Summary describes a run: one trace, or all the traces of a coding agent's session.
type Summary = index.Summary
