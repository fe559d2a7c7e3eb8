package verify

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

// maxProofs is the limit on the proofs in one bundle.
const maxProofs = 100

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
