package verify

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

const (
	// maxProofs is the limit on the proofs in one bundle.
	maxProofs = 100
	// maxLogSize keeps a log's size where tlog's arithmetic cannot overflow.
	maxLogSize = 1 << 53
)

// A Proof shows that one of a bundle's events is in its signer's log. Through
// the hash chain, it also fixes every event before that one.
type Proof struct {
	Checkpoint []byte           // from [Checkpoint.Sign]
	Event      int64            // the event's position in the bundle, from 1
	Leaf       int64            // its index in the log, from 0
	Hashes     tlog.RecordProof // the path from that leaf to the checkpoint's root
}

// writeLog writes the log member of a bundle that has the given number of
// events. It leaves write errors for w to keep.
func writeLog(w io.Writer, proofs []Proof, events int64) error {
	if len(proofs) == 0 {
		return nil
	}
	if len(proofs) > maxProofs {
		return fmt.Errorf("%d proofs are over the limit of %d", len(proofs), maxProofs)
	}
	lines := make([]string, len(proofs))
	for i, p := range proofs {
		if p.Event < 1 || p.Event > events {
			return fmt.Errorf("proof %d is for event %d of %d", i+1, p.Event, events)
		}
		if !utf8.Valid(p.Checkpoint) {
			return fmt.Errorf("the checkpoint of proof %d is not text", i+1)
		}
		hashes := make([]string, len(p.Hashes))
		for j, hash := range p.Hashes {
			hashes[j] = `"` + digest(hash).String() + `"`
		}
		lines[i] = fmt.Sprintf(`{"checkpoint":%s,"event":%d,"hashes":[%s],"leaf":%d}`,
			canon.Quote(string(p.Checkpoint)), p.Event, strings.Join(hashes, ","), p.Leaf)
	}
	fmt.Fprintf(w, "\"log\": {\"proofs\": [\n%s\n]},\n", strings.Join(lines, ",\n"))
	return nil
}

// parseProof is the inverse of one line of writeLog.
func parseProof(v canon.Value) (p Proof, ok bool) {
	checkpoint, hashes := v.Get("checkpoint"), v.Get("hashes")
	event, eventErr := strconv.ParseInt(string(v.Get("event")), 10, 64)
	leaf, leafErr := strconv.ParseInt(string(v.Get("leaf")), 10, 64)
	if checkpoint.Kind() != '"' || hashes.Kind() != '[' || eventErr != nil || leafErr != nil {
		return Proof{}, false
	}
	p = Proof{Checkpoint: []byte(checkpoint.Text()), Event: event, Leaf: leaf}
	for value := range hashes.Elements() {
		hash, ok := parseDigest(value.Text())
		if !ok {
			return Proof{}, false
		}
		p.Hashes = append(p.Hashes, tlog.Hash(hash))
	}
	return p, true
}

// checkLog checks every proof in the log member. It returns the one that goes
// furthest, and the same among those that hold against saved, if that is set.
func (d *document) checkLog(key ed25519.PublicKey, saved *Checkpoint) (logged, atSaved *Inclusion) {
	log := d.members["log"]
	if log == "" || log == "null" {
		return nil, nil
	}
	proofs := log.Get("proofs")
	if proofs.Kind() != '[' {
		d.report.fault("log is not an object with an array of proofs")
	}
	n := 0
	for value := range proofs.Elements() {
		if n++; n > maxProofs {
			d.report.fault("log has more than the %d proofs that the format allows", maxProofs)
			break
		}
		event, checkpoint, err := d.checkProof(value, key)
		if err != nil {
			d.report.fault("log proof %d: %v", n, err)
			continue
		}
		found := &Inclusion{Events: event, LogSize: checkpoint.Size}
		logged = further(logged, found)
		switch {
		case saved == nil || saved.Origin != checkpoint.Origin || saved.Size != checkpoint.Size:
		case saved.Root == checkpoint.Root:
			atSaved = further(atSaved, found)
		default:
			d.report.fault("log proof %d: event %d is proved to another root than the saved checkpoint's, "+
				"so the key has signed two histories of the log's first %d entries", n, event, saved.Size)
		}
	}
	return logged, atSaved
}

// checkProof checks a proof against the checkpoint that it carries, and returns
// that and the event's position.
func (d *document) checkProof(value canon.Value, key ed25519.PublicKey) (event int64, c Checkpoint, err error) {
	p, ok := parseProof(value)
	if !ok {
		return 0, c, errors.New("it must have a checkpoint, an event, a leaf and hashes, each of the right type")
	}
	c, err = openCheckpoint(string(p.Checkpoint), key)
	leaves := d.chain.leaves
	switch {
	case err != nil:
		err = errors.New("its checkpoint is not one that the given key signed")
	case c.Origin != d.members["tenant_id"].Text():
		err = fmt.Errorf("its checkpoint is of the log %s, which is not the bundle's tenant_id", quote(c.Origin))
	case p.Event < 1 || p.Event > int64(len(leaves)):
		err = fmt.Errorf("it is for event %d, and the bundle has %d", p.Event, len(leaves))
	case c.Size > maxLogSize || tlog.CheckRecord(p.Hashes, c.Size, c.Root, p.Leaf, leaves[p.Event-1]) != nil:
		err = fmt.Errorf("it does not show event %d at leaf %d of the log of %d entries", p.Event, p.Leaf, c.Size)
	}
	return p.Event, c, err
}

func further(a, b *Inclusion) *Inclusion {
	if a == nil || b.Events > a.Events {
		return b
	}
	return a
}

// missingProof says why a sound bundle proves nothing about saved, if it does not.
func missingProof(s *Summary, saved Checkpoint) error {
	switch {
	case s.Run == nil:
		return errors.New("the bundle is sound, but it is a comparison, which no checkpoint covers")
	case s.TenantID != saved.Origin:
		return fmt.Errorf("the bundle is sound, but the saved checkpoint is of another log, %s", quote(saved.Origin))
	case s.Run.Saved == nil:
		return fmt.Errorf("the bundle is sound, but has no proof for the saved checkpoint of %d entries: "+
			"ask for one made with `traceforge-mcp export --checkpoint`", saved.Size)
	}
	return nil
}

func savedNotes(run *RunSummary) []string {
	if run.Saved == nil {
		return nil
	}
	return []string{
		fmt.Sprintf("The saved checkpoint holds: events 1 to %d of %d were logged by then.", run.Saved.Events, run.Events),
		"Only an audit of the store can show that no later event of this run was withheld.",
	}
}
