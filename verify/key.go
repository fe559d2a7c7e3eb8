package verify

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ReadPublicKey reads one Ed25519 public key, as 64 hex digits or as a PEM
// "PUBLIC KEY" block. The text may be UTF-8, or UTF-16 with a byte order mark.
//
// An error says what r seems to hold instead, and never quotes it.
func ReadPublicKey(r io.Reader) (ed25519.PublicKey, error) {
	text, err := readSmallFile(r, "public key")
	if err != nil {
		return nil, err
	}
	if strings.Contains(text, "-----BEGIN") {
		return parsePEMKey(text)
	}
	digits := strings.Join(strings.Fields(text), "")
	key, err := hex.DecodeString(digits)
	switch {
	case errors.As(err, new(hex.InvalidByteError)):
		return nil, errors.New("not a public key: it is neither 64 hex digits nor PEM")
	case len(digits) == 2*ed25519.PrivateKeySize:
		return nil, errors.New("not a public key: it has 128 hex digits, so it is a private key or two keys")
	case len(digits) != 2*ed25519.PublicKeySize:
		return nil, fmt.Errorf("not a public key: it has %d hex digits, not 64", len(digits))
	}
	return key, nil
}

// ed25519Prefix is all of an Ed25519 SubjectPublicKeyInfo but the key (RFC
// 8410). Matching it spares us crypto/x509, which links in the network.
const ed25519Prefix = "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"

func parsePEMKey(text string) (ed25519.PublicKey, error) {
	block, rest := pem.Decode([]byte(strings.Join(trimmedLines(text), "\n")))
	if block == nil || block.Type != "PUBLIC KEY" {
		return nil, errors.New("not a public key: it has no whole PEM block of type PUBLIC KEY")
	}
	if next, _ := pem.Decode(rest); next != nil {
		return nil, errors.New("not one public key: it has several PEM blocks")
	}
	key, ok := bytes.CutPrefix(block.Bytes, []byte(ed25519Prefix))
	if !ok || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("not an Ed25519 public key: its PEM block is of another algorithm, or damaged")
	}
	return key, nil
}

// Fingerprint returns a short name for key: "sha256:" and the first 16 hex
// digits of its hash. It helps people to tell keys apart, and is too short to
// establish trust in one.
func Fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return "sha256:" + hex.EncodeToString(sum[:8])
}

// checkKeySize turns what would be a panic in crypto/ed25519 into an error.
func checkKeySize(key []byte, want int) error {
	if len(key) != want {
		return fmt.Errorf("the Ed25519 key has %d bytes, not %d", len(key), want)
	}
	return nil
}
