package catalog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/gofrs/flock"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
)

// A view runs transactions on a catalog that takes in every write that was acknowledged
// before the first of them, but for those to the long traces that it does not wait for.
type view struct {
	store *Store
	ctx   context.Context //nolint:containedctx // a view lasts for one call
	waits func(long ledger.Head) bool

	// left holds the long traces that are still unread.
	left []ledger.Head
	// ran says that there is a store, so that the last function was run.
	ran bool
	// swept is how far the catalog had got. It falls back only if the catalog is emptied.
	swept int64
	// yields says that a catalog which a newer program wrote is not to be replaced.
	yields bool
}

func (s *Store) newView(ctx context.Context, waits func(long ledger.Head) bool) *view {
	return &view{store: s, ctx: ctx, waits: waits, swept: math.MaxInt64}
}

func everyTrace(ledger.Head) bool { return true }

// mayBeSeen returns a function that reports whether the caller may come to see the run
// of a trace. One who reads only their own runs never sees a trace that another began.
func (s *Store) mayBeSeen(ctx context.Context) func(ledger.Head) bool {
	who := caller.Of(ctx)
	if who.May(caller.ReadAll) {
		return everyTrace
	}
	return func(trace ledger.Head) bool {
		first, err := s.Event(trace, 1)
		return err != nil || first.Sender == who.Name // reading it meets the error again
	}
}

func (v *view) run(f func(entries) error) error {
	for {
		stale := false
		err := v.store.derived.View(func(tx *ledger.Tx) error {
			stale = tx.Swept() < v.swept && hasUnread(tx)
			if stale {
				return nil
			}
			v.swept, v.ran = tx.Swept(), true
			return f(entries{tx})
		})
		if err != nil || !stale {
			return err
		}
		if err := v.catchUp(); err != nil {
			return err
		}
	}
}

func hasUnread(tx *ledger.Tx) bool {
	for range tx.Unread(0) {
		return true
	}
	return false
}

// Refresh brings the catalog up to date with every write that was acknowledged before
// the call. Each read that needs that does so by itself.
func (s *Store) Refresh(ctx context.Context) error { return s.newView(ctx, everyTrace).catchUp() }

// A Background brings the catalog up to date for a server, whenever that has time. While
// one is open, a search in any process leaves the long traces to it.
type Background struct {
	store *Store
	lock  *flock.Flock
}

// serverLock returns the lock that each [Background] shares.
func (s *Store) serverLock() *flock.Flock {
	return flock.New(filepath.Join(s.Dir(), fmt.Sprintf("traces.db.reader-%d", version)))
}

// InBackground opens a [Background]. The caller must call its Refresh now and then.
func (s *Store) InBackground() *Background {
	b := &Background{s, s.serverLock()}
	_ = b.lock.RLock() // without it, a search only waits longer
	return b
}

// Refresh is [Store.Refresh], except that it leaves a newer program's catalog alone.
func (b *Background) Refresh(ctx context.Context) error {
	v := b.store.newView(ctx, everyTrace)
	v.yields = true
	if err := v.catchUp(); !errors.Is(err, errNewerProgram) {
		return err
	}
	return nil
}

// Close lets searches know that they must read long traces themselves.
func (b *Background) Close() error { return b.lock.Unlock() }

func (s *Store) readByServer() bool {
	lock := s.serverLock()
	defer lock.Unlock() //nolint:errcheck // closing the file releases it in any case
	free, err := lock.TryLock()
	return !free && err == nil
}
