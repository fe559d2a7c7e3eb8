package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/cores"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog/words"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/proven"
)

// maxFaults is how many faults are kept of one audit, or of one reading.
const maxFaults = 100

// Audit is [ledger.Ledger.Audit]. If the ledger is sound, it also checks the lists and
// totals against the summaries and, with Reread or Saved, the summaries against the events.
func (s *Store) Audit(ctx context.Context, options ledger.AuditOptions) (ledger.Audited, error) {
	audited, err := s.Ledger.Audit(ctx, options)
	if err != nil || audited.Derived != version { // another version's catalog is never used
		return audited, err
	}
	key := options.Key
	if key == nil {
		if key, err = s.PublicKey(); err != nil {
			return ledger.Audited{}, err
		}
	}
	a := &audit{
		store: over(s.CheckedWith(key)), reread: options.Reread || options.Saved != nil,
		counters: counters{}, roots: map[string]bool{},
	}
	err = a.store.derived.Sweep(a.take, func() error { return cmp.Or(ctx.Err(), a.compare(ctx)) })
	switch {
	case errors.Is(err, proven.ErrCorrupt):
		a.faults = append(a.faults, ledger.Fault{Problem: err.Error()})
	case err != nil:
		return ledger.Audited{}, err
	case len(a.roots) == 1 && !a.balances(): // or a reader changed it, and the slices show different moments
		a.faults = append(a.faults, ledger.Fault{Problem: "the index's lists and totals do not agree with its summaries"})
	}
	audited.FaultCount = int64(len(a.faults))
	if len(a.faults) == 0 {
		return audited, nil
	}
	return audited, hint.With(&ledger.TamperError{Faults: a.faults[:min(len(a.faults), maxFaults)]}, ledger.DeriveAgain)
}

// audit finds out whether the names, lists and counters are just those that the
// summaries call for. Its memory grows only with the counters.
type audit struct {
	store  *Store
	reread bool

	// balance is the sum of the hashes of the entries that are called for, less
	// that of the entries that are there.
	balance  [2]uint64
	counters counters
	roots    map[string]bool

	held   []*reading // those of this slice that are to be read again
	faults []ledger.Fault
}

func (a *audit) take(tx *ledger.Tx, key, value []byte) {
	a.roots[tx.Root()] = true
	switch key[0] {
	case summaryKeys:
		a.takeSummary(entries{tx}, key, value)
	case bookmarkKeys: // what comes of it is checked when it has become a summary
	case wordKeys:
		a.weigh(-1, key, nil) // only reading the run again shows whether it is right
	default:
		a.weigh(-1, key, value)
	}
}

func (a *audit) takeSummary(x entries, key, value []byte) {
	s := proven.Decode[Summary](x.Table, key, value)
	if len(s.Traces) == 0 || s.number() != lastNumber(key) {
		x.Table.Corrupt(key)
		return
	}
	a.weigh(+1, wordKey(s.position()), nil)
	for pointer, value := range s.pointers() {
		a.weigh(+1, []byte(pointer), value)
	}
	a.counters.add(&s)
	if a.reread && len(s.Faults) == 0 {
		a.held = append(a.held, &reading{Summary: s, words: slices.Clone(x.Table.Get(wordKey(s.position())))})
	}
}

func (a *audit) weigh(sign int64, key, value []byte) {
	hash := sha256.Sum256(slices.Concat(appendNumber(nil, int64(len(key))), key, value))
	for i := range a.balance {
		a.balance[i] += uint64(sign) * binary.BigEndian.Uint64(hash[8*i:])
	}
}

// balances reports, once every entry has been taken in, whether they agree.
func (a *audit) balances() bool {
	for of, totals := range a.counters {
		if *totals != (Totals{}) {
			a.weigh(+1, of.key(), proven.Encode(totals))
		}
	}
	return a.balance == [2]uint64{}
}

// compare reads the slice's runs again, and holds what is stored against that.
func (a *audit) compare(ctx context.Context) error {
	held := a.held
	a.held = nil
	again, err := a.store.readAgain(ctx, held)
	if err != nil || len(held) == 0 {
		return err
	}
	return a.store.derived.View(func(tx *ledger.Tx) error {
		for i, stored := range held {
			again[i].keepPlace(&stored.Summary)
			sound := slices.Equal(proven.Encode(again[i].Summary), proven.Encode(stored.Summary)) &&
				stored.words.Covers(again[i].words)
			if !sound && (entries{tx}).holds(stored.ID, runName, stored) { // or it has been erased meanwhile
				a.faults = append(a.faults,
					ledger.Fault{
						TraceID: stored.ID, Problem: "its summary or its filter of words does not agree with its events",
					})
			}
		}
		return nil
	})
}

// readAgain returns, in the same order, what reading each run from its start gives.
func (s *Store) readAgain(ctx context.Context, held []*reading) ([]*reading, error) {
	var short []ledger.Head
	var others []int
	for i, r := range held {
		if len(r.Traces) == 1 && isShort(r.Traces[0]) {
			short = append(short, r.Traces[0])
		} else {
			others = append(others, i)
		}
	}
	again, err := s.readEach(ctx, short, true)
	if err != nil {
		return nil, err
	}
	for _, i := range others {
		again = slices.Insert(again, i, nil)
	}
	errs := make([]error, len(others))
	cores.Each(len(others), 1, func(n int) {
		i := others[n]
		in := &intake{store: s, ctx: ctx, texts: words.Into(make(words.Filter, len(held[i].words)))}
		again[i], errs[n] = in.read(held[i].ID, held[i].Traces, nil, math.MaxInt64)
	})
	return again, cmp.Or(errs...)
}
