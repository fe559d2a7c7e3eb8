package verify

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

// maxLogSize keeps a log's size where tlog's arithmetic cannot overflow.
const maxLogSize = 1 << 53

// logFindings is what the proofs in a bundle's log member show.
type logFindings struct {
	logged      *Inclusion  // the proof that goes furthest
	saved       *Inclusion  // the same, among those to the saved checkpoint
	testimonies []testimony // by attester
	offered     bool        // some proof has a cosignature or a timestamp
}

// checkLog checks every proof in the log member.
func (d *document) checkLog(key ed25519.PublicKey, required Required) {
	d.log.testimonies = make([]testimony, len(required.Attesters))
	log := d.members["log"]
	if log == "" || log == "null" {
		return
	}
	if log.Get("proofs").Kind() != '[' {
		d.report.fault("log is not an object with an array of proofs")
	}
	if joined := log.Get("joined"); !isBlank(joined) && joined.Kind() != '[' {
		d.report.fault("log.joined is not an array")
	}
	for _, member := range []string{"proofs", "joined"} {
		n := 0
		for value := range log.Get(member).Elements() {
			if n++; n > maxProofs {
				d.report.fault("log has more than the %d proofs that the format allows", maxProofs)
				break
			}
			if err := d.checkProof(value, member == "joined", key, required); err != nil {
				d.report.fault("log proof %d: %v", n, err)
			}
		}
	}
}

// checkProof checks a proof against the checkpoint that it carries, and then
// that checkpoint against what the caller requires.
func (d *document) checkProof(value canon.Value, joined bool, key ed25519.PublicKey, required Required) error {
	paths, err := parseProof(value, joined)
	if err != nil {
		return err
	}
	signed, timestamps := paths[0].Checkpoint, paths[0].Timestamps
	c, err := openCheckpoint(string(signed), key)
	if err != nil {
		return errors.New("its checkpoint is not one that the given key signed")
	}
	if c.Origin != d.members["tenant_id"].Text() {
		return fmt.Errorf("its checkpoint is of the log %s, which is not the bundle's tenant_id", quote(c.Origin))
	}
	leaves := d.chain.originals.leaves
	for _, p := range paths {
		if p.Event < 1 || p.Event > int64(len(leaves)) {
			return fmt.Errorf("it is for event %d, and the bundle has %d", p.Event, len(leaves))
		}
		if c.Size > maxLogSize || tlog.CheckRecord(p.Hashes, c.Size, c.Root, p.Leaf, leaves[p.Event-1]) != nil {
			return fmt.Errorf("it does not show event %d at leaf %d of the log of %d entries", p.Event, p.Leaf, c.Size)
		}
	}

	found := &Inclusion{Events: d.chain.originals.fixedBy(paths), LogSize: c.Size}
	d.log.logged = further(d.log.logged, found)
	d.log.offered = d.log.offered || timestamps != nil || bytes.Count(signed, []byte("\n— ")) > 1
	if saved := required.Saved; saved != nil && saved.Origin == c.Origin && saved.Size == c.Size {
		if saved.Root != c.Root {
			return fmt.Errorf("event %d is proved to another root than the saved checkpoint's, "+
				"so the key has signed two histories of the log's first %d entries", paths[0].Event, saved.Size)
		}
		d.log.saved = further(d.log.saved, found)
	}
	for i, attester := range required.Attesters {
		if attestation, err := attester.Attest(signed, timestamps); err == nil {
			d.log.testimonies[i].improve(attestation, found.Events)
		} else if !errors.Is(err, ErrNotAttested) {
			return err
		}
	}
	return nil
}

func further(a, b *Inclusion) *Inclusion {
	if a == nil || b.Events > a.Events {
		return b
	}
	return a
}

// missing says which required proof a sound bundle lacks, if it lacks one.
func (f *logFindings) missing(s *Summary, required Required) error {
	saved := required.Saved
	switch {
	case saved == nil && len(required.Attesters) == 0:
		return nil
	case s.Run == nil:
		return fmt.Errorf("%w: the bundle is sound, but it is a comparison, which no checkpoint covers", ErrNotAttested)
	case saved != nil && s.TenantID != saved.Origin:
		return fmt.Errorf("the bundle is sound, but the saved checkpoint is of another log, %s", quote(saved.Origin))
	case saved != nil && f.saved == nil:
		return fmt.Errorf("the bundle is sound, but has no proof for the saved checkpoint of %d entries: "+
			"ask for one made with `traceforge-mcp export --checkpoint`", saved.Size)
	}
	// A word on the first events says nothing of those that a forger added after them.
	for i, t := range f.testimonies {
		if t.events < s.Run.Events {
			return fmt.Errorf("%w: the bundle is signed, but %d of its %d event(s) lack the proof of %v: "+
				"ask the signer to get one with `traceforge-mcp checkpoint`, and to export again",
				ErrNotAttested, s.Run.Events-t.events, s.Run.Events, required.Attesters[i])
		}
	}
	return nil
}

// summary returns what the attesters say, and the notes on all the findings.
func (f *logFindings) summary(events int64, joined bool) (attestations []Attestation, notes []string) {
	for _, t := range f.testimonies {
		attestations = append(attestations, t.Attestation)
		notes = append(notes, fmt.Sprintf("All %d event(s) %v.", events, t.Attestation))
	}
	switch {
	case f.saved == nil:
	case joined:
		notes = append(notes, fmt.Sprintf("The saved checkpoint holds: %d of the %d events were logged by then.", f.saved.Events, events))
	default:
		notes = append(notes, fmt.Sprintf("The saved checkpoint holds: events 1 to %d of %d were logged by then.", f.saved.Events, events))
	}
	if notes != nil {
		notes = append(notes, "One bundle cannot show that no later event of this run was withheld. The export of a period can.")
	}
	if f.offered && attestations == nil {
		notes = append(notes, "The bundle carries cosignatures or timestamps. They were not checked, since no witness's key or authority's certificate was given.")
	}
	return attestations, notes
}
