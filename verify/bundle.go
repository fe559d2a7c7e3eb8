package verify

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
)

const runVersion = 2

const (
	maxValue  = 129 << 20
	maxSealed = 128 << 20
)

var errTooLarge = fmt.Errorf("over the limit of %d MiB on one value", maxSealed>>20)

// Bundle checks that the bundle in r was signed by key and has not changed.
func Bundle(r io.Reader, key ed25519.PublicKey) (*Summary, error) {
	return nil, errors.ErrUnsupported
}

// BundleAt is [Bundle], and also checks the bundle against a saved checkpoint.
func BundleAt(r io.Reader, key ed25519.PublicKey, saved Checkpoint) (*Summary, error) {
	return nil, errors.ErrUnsupported
}
