package verify

import (
	"fmt"
	"slices"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

// maxFaults is the number of faults that are listed. The rest are counted.
const maxFaults = 1000

const (
	noteWholeNumber = "The content that fails holds a whole number. JavaScript and jq 1.6 write 12.0 as 12, which changes " +
		"the hash: if the file went through such a tool, check the original."
	noteNoSigner = "The bundle does not name its signer, so the given key may be the wrong one."
	noteMismatch = "This clears nothing: a forger can name any signer. Check the bundle again with the right key."
	noteFindKey  = "Get the key from the signer, never from the bundle. A Pramana deployment serves its key at " +
		"/.well-known/pramana-evidence-public-key, and `traceforge-mcp key` prints a recorder's."
)

// A report gathers what is wrong with a bundle.
type report struct {
	faults []string
	total  int
	notes  []string
}

func (r *report) fault(format string, args ...any) {
	if r.total++; r.total <= maxFaults {
		r.faults = append(r.faults, fmt.Sprintf(format, args...))
	}
}

// flaw reports a value that has no canonical form, at a place under pointer.
func (r *report) flaw(subject any, pointer string, flaw *canon.FormError) {
	r.fault("%v: %s, at %s", subject, flaw.Problem, quotePointer(pointer+string(flaw.Pointer)))
}

func (r *report) note(sentence string) {
	if !slices.Contains(r.notes, sentence) {
		r.notes = append(r.notes, sentence)
	}
}

// err returns a [*TamperError] if there is any fault.
func (r *report) err(artifactType string) error {
	if r.total == 0 {
		return nil
	}
	faults := r.faults
	if r.total > maxFaults {
		faults = append(faults, fmt.Sprintf("and %d more faults", r.total-maxFaults))
	}
	return &TamperError{ArtifactType: artifactType, Faults: faults, Notes: r.notes}
}
