// Package catalog holds what is known across runs: the summary of each, lists to search
// by, and totals. It shows each caller only what they may see.
//
// All of it is read from the ledger's events, after they are written, and can be made
// again from them. It is kept in the ledger's signed table, so that damage to it is an
// error and never a wrong answer.
package catalog

import (
	"context"
	"sync"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
)

// version names what the entries hold. Raise layout with any change to them.
const (
	layout  = 4
	version = run.Version + layout
)

// Store is a ledger with its catalog. It is safe for concurrent use.
type Store struct {
	*ledger.Ledger
	derived ledger.Derived

	// Short and long runs are read apart, so that the first never wait for the second.
	readingShort, readingLong sync.Mutex
}

// New returns the store in dir, whose every write passes through filters. It touches
// no file.
func New(dir string, filters ...ledger.Filter) *Store { return over(ledger.New(dir, filters...)) }

func over(l *ledger.Ledger) *Store { return &Store{Ledger: l, derived: l.Derived(version)} }

// Rebuild is [ledger.Ledger.Rebuild], after which it reads every trace again.
func (s *Store) Rebuild(ctx context.Context, progress ledger.Progress) error {
	if err := s.Ledger.Rebuild(ctx, progress); err != nil {
		return err
	}
	return s.Refresh(ctx)
}

// Compact is [ledger.Ledger.Compact], after which it reads every trace again.
func (s *Store) Compact(ctx context.Context, progress ledger.Progress) error {
	if err := s.Ledger.Compact(ctx, progress); err != nil {
		return err
	}
	return s.Refresh(ctx)
}
