package verify

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Checkpoint commits to the whole of a log at one moment. Signed, it is a
// note in the form of https://c2sp.org/tlog-checkpoint:
//
//	sample-store
//	3
//	d2mWCISFqmKHjoHxPRyIGQv/eBcLuWbv4iZzfm1Mybw=
//
//	— sample-store AQb0o7Ug…
type Checkpoint struct {
	Origin string    // names the log, and is the tenant_id of its bundles
	Size   int64     // the number of leaves
	Root   tlog.Hash // their tree hash; for none, the SHA-256 of nothing
}

// Sign returns the checkpoint as a signed note, with Origin as the key's name.
// Origin must not be empty, nor hold a space, a plus or a control character.
func (c Checkpoint) Sign(key ed25519.PrivateKey) ([]byte, error) {
	if err := checkKeySize(key, ed25519.PrivateKeySize); err != nil {
		return nil, err
	}
	if c.Size < 0 {
		return nil, fmt.Errorf("sign checkpoint: size %d is negative", c.Size)
	}
	signer := noteKey{name: c.Origin, public: key.Public().(ed25519.PublicKey), private: key}
	signed, err := note.Sign(&note.Note{Text: c.text()}, signer)
	if err != nil || strings.ContainsFunc(c.Origin, unicode.IsControl) {
		return nil, fmt.Errorf("sign checkpoint: origin %s cannot name a key", quote(c.Origin))
	}
	return signed, nil
}

func (c Checkpoint) text() string {
	return c.Origin + "\n" + strconv.FormatInt(c.Size, 10) + "\n" + c.Root.String() + "\n"
}

// ReadCheckpoint reads one signed checkpoint and checks that key signed it.
// Signatures by others, such as witnesses, are ignored.
//
// It undoes what saving or mailing does to a file: a byte order mark, UTF-16,
// other line endings, indentation, blank lines and a garbled dash.
//
// The error is a [*KeyMismatchError] if no signature claims to be key's, and a
// [*TamperError] if one does and fails. Any other means that r could not be
// read as a checkpoint.
func ReadCheckpoint(r io.Reader, key ed25519.PublicKey) (Checkpoint, error) {
	if err := checkKeySize(key, ed25519.PublicKeySize); err != nil {
		return Checkpoint{}, err
	}
	text, err := readSmallFile(r, "checkpoint")
	if err != nil {
		return Checkpoint{}, err
	}
	lines := trimmedLines(text)
	if len(lines) < 4 {
		return Checkpoint{}, errors.New("not a checkpoint: it must have an origin, a size, a root and a signature, each on a line")
	}
	body, signatures := lines[:3], lines[3:]
	for i, line := range signatures {
		words := strings.Fields(line)
		if len(words) != 3 {
			return Checkpoint{}, errors.New("not one checkpoint: what follows its third line is not all signatures")
		}
		signatures[i] = "— " + words[1] + " " + words[2] + "\n"
	}
	return openCheckpoint(strings.Join(body, "\n")+"\n\n"+strings.Join(signatures, ""), key)
}

// openCheckpoint is [ReadCheckpoint] for text that is exactly a signed note.
func openCheckpoint(signed string, key ed25519.PublicKey) (Checkpoint, error) {
	opened, err := note.Open([]byte(signed), namedKeys(key))
	switch {
	case errors.As(err, new(*note.UnverifiedNoteError)):
		return Checkpoint{}, &KeyMismatchError{Given: Fingerprint(key)}
	case errors.As(err, new(*note.InvalidSignatureError)):
		return Checkpoint{}, &TamperError{Faults: []string{"the checkpoint's signature does not match its text"}}
	case err != nil:
		return Checkpoint{}, errors.New("not a checkpoint: it is not a well-formed signed note")
	}

	c, ok := parseCheckpoint(opened.Text)
	if !ok || c.Origin != opened.Sigs[0].Name {
		return Checkpoint{}, errors.New("not a checkpoint: the signed text is not its key's name, a decimal size and a base64 root")
	}
	return c, nil
}

// parseCheckpoint is the inverse of [Checkpoint.text].
func parseCheckpoint(text string) (c Checkpoint, ok bool) {
	if lines := strings.Split(text, "\n"); len(lines) > 2 {
		c.Origin = lines[0]
		c.Size, _ = strconv.ParseInt(lines[1], 10, 64) // any error shows in the comparison below
		c.Root, _ = tlog.ParseHash(lines[2])
	}
	return c, c.Size >= 0 && c.text() == text
}

// A noteKey is an Ed25519 key under a name, as a [note.Signer] and a
// [note.Verifier]. The note package's own would derive the key anew for every
// checkpoint, which doubles the cost of signing one.
type noteKey struct {
	name    string
	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

func (k noteKey) Name() string                    { return k.name }
func (k noteKey) Sign(msg []byte) ([]byte, error) { return ed25519.Sign(k.private, msg), nil }
func (k noteKey) Verify(msg, sig []byte) bool     { return ed25519.Verify(k.public, msg, sig) }

func (k noteKey) KeyHash() uint32 { return keyID(k.name, algEd25519, k.public) }

// The types of key in a signed note.
const (
	algEd25519     = 0x01
	algCosignature = 0x04 // Ed25519, with a time
	algMLDSA44     = 0x06
)

// keyID returns the number by which a note's signature line names its key.
func keyID(name string, alg byte, key []byte) uint32 {
	sum := sha256.Sum256(append(append([]byte(name), '\n', alg), key...))
	return binary.BigEndian.Uint32(sum[:])
}

// namedKeys is the [note.Verifiers] that knows one key under any name.
type namedKeys ed25519.PublicKey

func (key namedKeys) Verifier(name string, hash uint32) (note.Verifier, error) {
	if k := (noteKey{name: name, public: ed25519.PublicKey(key)}); k.KeyHash() == hash {
		return k, nil
	}
	return nil, &note.UnknownVerifierError{Name: name, KeyHash: hash}
}
