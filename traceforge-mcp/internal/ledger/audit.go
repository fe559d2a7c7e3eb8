package ledger

import (
	"context"
	"crypto/ed25519"
	"os"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/verify"
)

// AuditOptions are what an auditor brings.
type AuditOptions struct {
	// Key checks the signatures. If nil, it is the one in the store's folder,
	// which whoever can change the store can also swap.
	Key ed25519.PublicKey
	// Saved, if set, is an earlier checkpoint that the log must extend.
	Saved *verify.Checkpoint
	// Reread asks the user of the [Derived] table to derive it again, and compare. The
	// table is signed, so that is a check on the key's holder, as Saved is.
	Reread   bool
	Progress Progress
}

// Audited describes a store that has been checked from end to end.
type Audited struct {
	// Checkpoint is the store's own. It is zero if its signature failed.
	Checkpoint verify.Checkpoint
	// Fingerprint is that of the key that was used.
	Fingerprint string
	// Erased counts the events whose content was removed by an erasure.
	Events, Traces, Erased int64
	// FaultCount counts all faults; the error lists the first hundred.
	FaultCount int64
	// Derived is the version that wrote the [Derived] table, or 0.
	Derived int
}

// DeriveAgain is the advice for faults that lie only in the index.
const DeriveAgain = "the events are sound, and only what is derived from them is not: " +
	"`traceforge-mcp rebuild` derives it again"

// Audit checks the whole store: payloads, chains, the log, its checkpoint and
// the index. It changes nothing, and writers carry on meanwhile.
//
// Faults come as a [*TamperError], beside what was counted. Any other error
// means that there is no verdict.
func (l *Ledger) Audit(ctx context.Context, options AuditOptions) (Audited, error) {
	if _, err := l.locate(); err != nil {
		return Audited{}, err
	}
	r, err := l.newPass(options.Key, options.Progress)
	if err != nil {
		return Audited{}, err
	}
	r.saved = options.Saved
	linked, version := false, 0
	_ = r.viewIndex(ctx, func(x *indexed) { linked, version = x.linked(), x.Version }) // any fault is found later
	// Without the store's own links, only new ones show that no two traces share an id.
	if !linked {
		temp, remove, err := l.file.Temp(os.TempDir())
		if err != nil {
			return Audited{}, err
		}
		defer remove()
		if r.scratch, err = newScratch(temp, linksOnly); err != nil {
			return Audited{}, err
		}
	}
	if err := r.checkEvents(ctx); err != nil {
		return Audited{}, err
	}
	advice := startAfresh
	if r.faultCount == 0 {
		if err := r.checkIndex(ctx); err != nil {
			return Audited{}, err
		}
		advice = DeriveAgain
	}
	if r.saved != nil && !r.extendsSaved() {
		r.faults, r.faultCount = append(r.faults, Fault{Problem: notExtended}), r.faultCount+1
		advice = "keep the store's folder and the saved checkpoint for inspection"
	}

	audited := Audited{
		Fingerprint: verify.Fingerprint(r.key), Events: r.next,
		Traces: r.traces, Erased: r.erased, FaultCount: r.faultCount,
		Derived: version,
	}
	if r.signed != nil {
		audited.Checkpoint = r.signed.Checkpoint
	}
	if r.faultCount > 0 {
		return audited, hint.With(&TamperError{Faults: r.faults}, advice)
	}
	return audited, nil
}

func (r *pass) extendsSaved() bool {
	return (r.savedFound || r.saved.Size == 0) && (r.signed == nil || r.signed.Origin == r.saved.Origin)
}
