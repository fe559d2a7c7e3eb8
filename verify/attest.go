package verify

import (
	"errors"
	"fmt"
	"time"
)

// An Attester is a third party whose word the caller trusts about when a
// checkpoint existed: a [Witness], or an Authority of package timestamp.
type Attester interface {
	// Attest returns what this party says of a signed checkpoint, through the
	// note's signature lines or through the RFC 3161 tokens that come with it.
	// It does not check the log's own signature.
	//
	// The error is [ErrNotAttested] if the party says nothing of the checkpoint.
	// Any other means that something which claims to be its word is false.
	Attest(checkpoint []byte, timestamps [][]byte) (Attestation, error)
	// String names what is asked of the party, as in "a cosignature by NAME".
	String() string
}

// ErrNotAttested reports that an [Attester] has said nothing of a checkpoint,
// or of a bundle.
var ErrNotAttested = errors.New("not attested")

// The kinds of attestation.
const (
	// Cosignature is a witness's word that it saw a checkpoint, and that the
	// checkpoint extends every earlier one that it saw of that log.
	Cosignature = "cosignature"
	// Timestamp is an authority's word on the time alone.
	Timestamp = "timestamp"
)

// An Attestation is a third party's word that a checkpoint, and so every event
// that it covers, existed by some time.
type Attestation struct {
	Kind      string    `json:"kind"` // [Cosignature] or [Timestamp]
	ExistedBy time.Time `json:"existed_by"`
	// Says is the witness's name, or the subject of the authority's certificate.
	Says string `json:"says"`
}

// String returns "existed by TIME, says WHOM", which is safe to print.
func (a Attestation) String() string {
	return fmt.Sprintf("existed by %s, says %s (%s)", a.ExistedBy.UTC().Format(time.RFC3339Nano), quoteIfOdd(a.Says), a.Kind)
}

// A testimony is the best that one attester says in a bundle.
type testimony struct {
	Attestation
	events int64 // how many of the bundle's it covers
}

// extend keeps the word that covers the most events, and then the latest.
func (t *testimony) extend(a Attestation, events int64) {
	if events > t.events || events == t.events && a.ExistedBy.After(t.ExistedBy) {
		*t = testimony{a, events}
	}
}

// improve keeps the word that covers the most events, and then the earliest.
func (t *testimony) improve(a Attestation, events int64) {
	if events > t.events || events == t.events && a.ExistedBy.Before(t.ExistedBy) {
		*t = testimony{a, events}
	}
}
