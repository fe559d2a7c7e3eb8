package verify

import (
	"errors"
	"fmt"
	"strings"
)

// A Verdict is the outcome of a check, as the programs report it.
type Verdict string

// The verdicts. Only Tampered says that something is wrong with the evidence:
// the last three say that it could not be checked.
const (
	Valid       Verdict = "VALID"
	Tampered    Verdict = "TAMPERED_OR_INVALID"
	Unsupported Verdict = "UNSUPPORTED"
	KeyMismatch Verdict = "KEY_MISMATCH"
	Unreadable  Verdict = "COULD_NOT_READ"
)

// VerdictOf returns the verdict that an error from this package stands for.
func VerdictOf(err error) Verdict {
	switch {
	case err == nil:
		return Valid
	case errors.As(err, new(*TamperError)):
		return Tampered
	case errors.As(err, new(*UnsupportedError)):
		return Unsupported
	case errors.As(err, new(*KeyMismatchError)):
		return KeyMismatch
	}
	return Unreadable
}

// A TamperError reports evidence that was read, and failed a check.
type TamperError struct {
	// ArtifactType is the type that a bundle claims. It is empty for a lone
	// event or checkpoint.
	ArtifactType string
	// Faults has a line for each failed check. Past 1,000, a last line counts
	// the rest.
	Faults []string
	// Notes are sentences that help to read the faults, such as an innocent
	// cause that would fit them.
	Notes []string
}

// Error gives the first few faults.
func (e *TamperError) Error() string {
	const shown = 3
	text := "tampered or invalid: " + strings.Join(e.Faults[:min(len(e.Faults), shown)], "; ")
	if len(e.Faults) > shown {
		text += "; and more"
	}
	return text
}

// An UnsupportedError reports JSON that is no bundle, or a bundle of a type or
// version that this package does not check.
type UnsupportedError struct {
	// ArtifactType is the type that the file claims, if this package knows it.
	ArtifactType string
	// Reason says what the file is instead.
	Reason string
	// Notes are sentences that say what else was found, and what to do.
	Notes []string
}

func (e *UnsupportedError) Error() string { return e.Reason }

// A KeyMismatchError reports evidence that names another signer, and whose
// signature does not fit the given key. It clears nothing, since a forger can
// name any signer.
type KeyMismatchError struct {
	// ArtifactType is the type that a bundle claims. It is empty for a
	// checkpoint.
	ArtifactType string
	// Given is the [Fingerprint] of the key that the caller gave.
	Given string
	// Claimed is the [Fingerprint] of the key that a bundle names. It is empty
	// for a checkpoint, which does not carry its key.
	Claimed string
	// Notes are sentences that say what this means, and what to do.
	Notes []string
}

func (e *KeyMismatchError) Error() string {
	if e.Claimed == "" {
		return fmt.Sprintf("not signed by the given key (%s)", e.Given)
	}
	return fmt.Sprintf("the bundle names its signer as %s, but the given key is %s", e.Claimed, e.Given)
}
