package verify

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/verify/internal/canon"
)

// The format versions that this package checks and writes.
const (
	runVersion        = 2
	comparisonVersion = 3
)

// Bundle checks that the bundle in r was signed by key and has not changed
// since. A key within the bundle is never trusted. The text may be UTF-8, or
// UTF-16 with a byte order mark.
//
// Success shows that this is what the key's holder signed. It does not show
// that the recording is complete, or that the agent did right.
//
// A bundle that fails a check yields a [*TamperError]. Any other error means
// that it could not be checked: an [*UnsupportedError], a [*KeyMismatchError],
// or a plain error that gives the cause and never quotes r.
func Bundle(r io.Reader, key ed25519.PublicKey) (*Summary, error) {
	return BundleWith(r, key, Required{})
}

// BundleAt is [Bundle], and also proves that some of the run's events were in
// the signer's log by the time of saved, a checkpoint that the caller has kept
// from the signer's reach. [RunSummary.Saved] says how many. It does not show
// that no later event was withheld.
//
// A proof that fails against saved yields a [*TamperError]. Anyone can strip a
// proof, so a sound bundle with none for saved yields a plain error.
func BundleAt(r io.Reader, key ed25519.PublicKey, saved Checkpoint) (*Summary, error) {
	return BundleWith(r, key, Required{Saved: &saved})
}

// Required lists what a bundle must prove beyond its signer's own word.
type Required struct {
	// Saved, if set, is a checkpoint to prove events against, as [BundleAt] does.
	Saved *Checkpoint
	// Attesters must each vouch for a checkpoint that covers all of the events.
	// [Summary.Attestations] gives their word.
	Attesters []Attester
}

// BundleWith is [Bundle], and also checks what is required. It does not show
// that no later event was withheld.
//
// A false proof yields a [*TamperError]. Anyone can strip a proof, so a sound
// bundle that lacks a required one could not be checked. For an attester's,
// the error then wraps [ErrNotAttested].
func BundleWith(r io.Reader, key ed25519.PublicKey, required Required) (*Summary, error) {
	if err := checkKeySize(key, ed25519.PublicKeySize); err != nil {
		return nil, err
	}
	d, err := readDocument(r)
	if err != nil {
		return nil, err
	}
	return d.check(key, required)
}

// check makes the checks that d's type calls for.
func (d *document) check(key ed25519.PublicKey, required Required) (summary *Summary, err error) {
	if d.members["artifact_type"] == "" && d.members["merkle_root"] == "" && (d.members["events"] == "" || d.members["format_version"] == "") {
		return nil, &UnsupportedError{Reason: "not an evidence bundle: it has neither artifact_type nor merkle_root"}
	}

	var current int
	switch d.artifactType() {
	case TypeRun:
		current = runVersion
		summary, err = d.checkRun(key, required)
	case TypeComparison:
		current = comparisonVersion
		summary, err = d.checkComparison(key)
	case TypePeriod:
		return nil, errors.New("it is the statement of a folder, which proves nothing by itself: give the whole folder")
	default:
		return nil, d.unknownType()
	}
	// With a name given twice, there is no telling which version was meant.
	if version := d.version(); version != float64(current) && !d.repeated {
		return nil, d.otherVersion(version, current, err)
	}
	if err == nil {
		err = d.log.missing(summary, required)
	}
	if err != nil {
		return nil, err
	}
	summary.KeyFingerprint = Fingerprint(key)
	return summary, nil
}

const noteNewer = "A newer version of this verifier may read it. Nothing was found out about whether it is intact."

func (d *document) unknownType() error {
	if d.members["artifact_type"].Kind() != '"' {
		d.report.fault("artifact_type is not a string")
	} else if !d.repeated {
		return &UnsupportedError{
			Reason: fmt.Sprintf("artifact_type is %s, and this verifier reads %s and %s", quote(d.artifactType()), TypeRun, TypeComparison),
			Notes:  []string{noteNewer},
		}
	}
	return d.report.err("")
}

// version returns the format version, or -1 if it is not a number.
func (d *document) version() float64 {
	value := d.members["format_version"]
	if value == "" {
		return 1
	}
	version, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return -1
	}
	return version
}

// otherVersion refuses a version other than the current one. For an older one
// it adds what the current rules made of the bundle, which is outcome.
func (d *document) otherVersion(version float64, current int, outcome error) error {
	e := &UnsupportedError{
		ArtifactType: d.artifactType(),
		Reason:       fmt.Sprintf("%s format_version %v, and this verifier reads version %d", d.artifactType(), version, current),
	}
	rules := fmt.Sprintf("This is no verdict, but by the rules of version %d ", current)
	switch verdict := VerdictOf(outcome); {
	case version < 0:
		e.Reason = d.artifactType() + " with a format_version that is not a version number"
	case version > float64(current):
		e.Notes = []string{noteNewer}
	case verdict == Valid:
		e.Notes = []string{rules + "its hashes and signature hold."}
	case verdict == KeyMismatch:
		e.Notes = []string{"Its hashes and signature were not checked, because " + outcome.Error() + "."}
	default:
		e.Notes = []string{rules + "its hashes or signature do not hold. Its own version's rules may differ."}
	}
	e.Notes = append(e.Notes, d.typeNotes()...)
	return e
}

// checkSignature checks signature_hex over message. The key that the bundle
// names serves only to tell a wrong key from a bad signature.
func (d *document) checkSignature(key ed25519.PublicKey, message []byte) error {
	signature := decodeHex(d.members["signature_hex"], ed25519.SignatureSize)
	fits := signature != nil && ed25519.Verify(key, message, signature)

	named := d.members["signer_public_key_hex"]
	switch signer := decodeHex(named, ed25519.PublicKeySize); {
	case isBlank(named):
		if signature != nil && !fits {
			d.report.note(noteNoSigner)
		}
	case signer == nil:
		d.report.fault("signer_public_key_hex is not 64 hex digits")
	case bytes.Equal(signer, key):
	case fits:
		d.report.fault("signer_public_key_hex was changed: the given key made the signature, but the bundle names another")
	case !d.repeated:
		return &KeyMismatchError{
			ArtifactType: d.artifactType(), Given: Fingerprint(key), Claimed: Fingerprint(signer),
			Notes: append([]string{noteMismatch, noteFindKey}, d.typeNotes()...),
		}
	}

	if signature == nil {
		d.report.fault("signature_hex is missing, or is not 128 hex digits")
	} else if !fits {
		d.report.fault("the signature does not match what it covers, under the given key (%s)", Fingerprint(key))
	}
	return nil
}

// decodeHex returns the bytes in a hex string, or nil unless there are size.
func decodeHex(v canon.Value, size int) []byte {
	data, err := hex.DecodeString(strings.TrimSpace(v.Text()))
	if err != nil || len(data) != size {
		return nil
	}
	return data
}

// checkForms reports the signed members that have no canonical form, and a
// name given twice in any member. It returns the members that are not signed.
func (d *document) checkForms(signed func(name string) bool) (unsigned []string) {
	for _, name := range d.names() {
		if flaw := d.flaws[name]; flaw != nil && (flaw.Duplicate || signed(name)) {
			d.report.flaw("member "+quoteIfOdd(name), string(jsontext.Pointer("").AppendToken(name)), flaw)
		}
		if !signed(name) && name != "signature_hex" {
			unsigned = append(unsigned, name)
		}
	}
	return unsigned
}

// usualUnsigned are the unsigned members that a run's format defines.
var usualUnsigned = []string{"artifact_type", "format_version", "bundle_id", "code_version", "signer_public_key_hex", "log"}

// unsignedNotes names the unsigned members, setting apart any that were added.
func unsignedNotes(unsigned []string) (notes []string) {
	var usual, added []string
	for _, name := range unsigned {
		if slices.Contains(usualUnsigned, name) {
			usual = append(usual, name)
		} else {
			added = append(added, quote(name))
		}
	}
	if added != nil {
		notes = append(notes, "These members are no part of the format, and the signature does not cover them, so anyone may have added them: "+strings.Join(added, ", ")+".")
	}
	if usual != nil {
		notes = append(notes, "The signature does not cover these members: "+strings.Join(usual, ", ")+".")
	}
	return notes
}
