package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
	"agent-evidence.example/mcp.git/verify"
)

// A Period is the export of all the runs of a selection, in the making. It is of the
// log as it stood at the start, whatever is written meanwhile.
type Period struct {
	verify.Statement
	// Checkpoint is that of the log as it was listed.
	Checkpoint verify.Checkpoint
	// Found says, by their ids, which traces the folder must hold and which are late.
	Found map[string]verify.Found
	// Agents gives, by trace id, the agents that the events of the period seal.
	Agents map[string][]string

	ledger   *Ledger
	attested []Attested // each party's latest word
	lastLeaf int64      // the furthest that a bundle reaches into the log
}

// ListPeriod starts an export, and writes its [verify.ListingFile] to w. If saved is
// set, the log must extend it.
//
// A log that fails a check gives a [*TamperError].
func (l *Ledger) ListPeriod(
	ctx context.Context, w io.Writer, selection verify.Selection, saved *verify.Checkpoint,
) (*Period, error) {
	p := &Period{ledger: l, Agents: map[string][]string{}}
	p.Selection, p.ExportedAt = selection, l.now().UTC()
	err := l.viewIndex(func(x *indexed) error { return p.begin(x, saved) })
	if err != nil {
		return nil, err
	}
	if p.Checkpoint.Size == 0 {
		return nil, errors.New("the store has no events to export")
	}
	p.Found, err = verify.WriteListing(w, selection, func(yield func([]byte, error) bool) {
		err := p.eachSealed(ctx, func(sealed []byte) bool { return yield(sealed, nil) })
		if err != nil {
			yield(nil, err)
		}
	})
	return p, err
}

// begin takes the checkpoints that the statement carries.
func (p *Period) begin(x *indexed, saved *verify.Checkpoint) error {
	if err := x.flawError(); err != nil {
		return err
	}
	p.Checkpoint, p.TenantID = x.signed.Checkpoint, x.signed.Origin
	if saved != nil && !x.tree.Extends(p.Checkpoint, *saved) {
		return Tampered(Fault{Problem: notExtended})
	}
	p.Checkpoints = []verify.SignedCheckpoint{{Note: string(x.signed.note)}}
	p.attested = x.latestWords()
	for _, a := range p.attested {
		if !x.tree.Extends(p.Checkpoint, a.Checkpoint) {
			return Tampered(a.notExtended())
		}
		note, timestamps := a.Evidence()
		p.Checkpoints = append(p.Checkpoints, verify.SignedCheckpoint{Note: string(note), Timestamps: timestamps})
	}
	return nil
}

// eachSealed gives use every event of the listed log, until it returns false. Only the
// absence of an error shows that they are the ones that were signed.
func (p *Period) eachSealed(ctx context.Context, use func(sealed []byte) bool) error {
	var edge tree.Edge
	for edge.Size < p.Checkpoint.Size {
		var slice []*StoredEvent
		err := p.ledger.view(func(t *tx) error {
			for leaf := edge.Size; leaf < min(edge.Size+maxSlice, p.Checkpoint.Size); leaf++ {
				slice = append(slice, t.sealedEvent(readEventKey(t.log.Get(numberBytes(leaf)))))
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
		for _, r := range slice {
			if !r.openEvent() {
				return Tampered(r.Faults...)
			}
			hash, err := verify.LeafHash(r.Hash)
			if err != nil {
				return err
			}
			edge.Push(hash)
			p.noteAgent(&r.Event)
			if !use(r.sealed) {
				return nil
			}
		}
	}
	if edge.Root() != p.Checkpoint.Root {
		return Tampered(Fault{Problem: logNotSigned})
	}
	return nil
}

func (p *Period) noteAgent(e *event.Event) {
	const most = 10 // of one trace
	agents := p.Agents[e.TraceID]
	if p.Selection.Spans(e.Time) && len(agents) < most && !slices.Contains(agents, e.Agent) {
		p.Agents[strings.Clone(e.TraceID)] = append(agents, strings.Clone(e.Agent))
	}
}

// Listed returns the heads that the traces had when the log was listed, and leaves out
// those that had not begun.
func (p *Period) Listed(traces []Head) (listed []Head, err error) {
	err = p.ledger.view(func(t *tx) error {
		for _, head := range traces {
			covered := t.eventsBefore(p.Checkpoint.Size, head)
			if covered < head.ErasureSeq {
				return fmt.Errorf("trace %q was erased during the export; export again", head.ID)
			}
			if covered < head.LastSeq {
				head.LastSeq, head.Hash = covered, ""
			}
			if covered > 0 {
				listed = append(listed, head)
				p.lastLeaf = max(p.lastLeaf, t.sealedEvent(eventKey{head.Number, covered}).Leaf)
			}
		}
		return nil
	})
	return listed, err
}

// eventsBefore counts a trace's events among the log's first size.
func (t *tx) eventsBefore(size int64, trace Head) int64 {
	return int64(sort.Search(int(trace.LastSeq), func(i int) bool {
		return t.sealedEvent(eventKey{trace.Number, int64(i) + 1}).Leaf >= size
	}))
}

// Vouchers returns the word of each third party that a verifier of the folder will
// accept: it covers every bundle and, if it is a witness's, came after the period.
func (p *Period) Vouchers() []verify.Attestation {
	until := p.Selection.Until
	over := !until.IsZero() && !p.ExportedAt.Before(until)
	return attestations(slices.DeleteFunc(slices.Clone(p.attested), func(a Attested) bool {
		early := over && a.Kind == verify.Cosignature && a.ExistedBy.Before(until.Truncate(time.Second))
		return early || a.Checkpoint.Size <= p.lastLeaf
	}))
}

// Sign writes the [verify.StatementFile], once the caller has filled in its runs and
// its index's hash.
func (p *Period) Sign(w io.Writer) error {
	key, err := p.ledger.keys.Signer()
	if err != nil {
		return err
	}
	return verify.SignStatement(w, key.Private, p.Statement)
}

// latestWords returns each party's last word, latest first. A damaged one is passed
// over, and left for an audit to report.
func (x *indexed) latestWords() (attested []Attested) {
	for party := range x.parties() {
		var lastKey, lastValue []byte
		for lastKey, lastValue = range x.kept(party, party) { //nolint:revive // only the last is wanted
		}
		if a, sound := openKept[Attested](x.signed.key, lastKey, lastValue); sound {
			attested = append(attested, a)
		}
	}
	slices.SortStableFunc(attested, func(a, b Attested) int {
		return cmp.Compare(b.ExistedBy.Unix(), a.ExistedBy.Unix())
	})
	return attested[:min(len(attested), 2*maxVouchers)]
}
