package verify

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"filippo.io/mldsa"
)

// A Witness is the public key of a party that cosigns checkpoints, as
// https://c2sp.org/tlog-cosignature describes. It is an [Attester].
type Witness struct {
	name string
	alg  byte // a key of cosignatureTypes
	key  []byte
}

// cosignatureTypes gives, for each type of key, its sizes and the check of its
// signature on a checkpoint's text.
var cosignatureTypes = map[byte]struct {
	keySize, signatureSize int
	verify                 func(w Witness, text string, seconds uint64, signature []byte) bool
}{
	algCosignature: {ed25519.PublicKeySize, ed25519.SignatureSize, Witness.verifyEd25519},
	algMLDSA44:     {mldsa.MLDSA44PublicKeySize, mldsa.MLDSA44SignatureSize, Witness.verifyMLDSA44},
}

// ReadWitness reads a witness's verifier key, which its operator publishes:
//
//	witness.example+0f3a91c2+BNy5…
//
// An error says what r seems to hold instead, and never quotes it.
func ReadWitness(r io.Reader) (Witness, error) {
	text, err := readSmallFile(r, "witness key")
	if err != nil {
		return Witness{}, err
	}
	parts := strings.SplitN(text, "+", 3)
	if len(parts) != 3 || len(strings.Fields(text)) != 1 {
		return Witness{}, errors.New("not a witness key: it must be one NAME+HASH+KEY, as the witness's operator gives it")
	}
	name, id := parts[0], parts[1]
	data, err := base64.StdEncoding.DecodeString(parts[2])
	notAKey := errors.New("not a witness key: its last part is not an Ed25519 or ML-DSA-44 key in base64")
	if err != nil || len(data) < 2 {
		return Witness{}, notAKey
	}
	w := Witness{name: name, alg: data[0], key: data[1:]}
	if w.alg == algEd25519 {
		w.alg = algCosignature // some operators publish the key as one for plain signatures
	}
	if len(w.key) != cosignatureTypes[w.alg].keySize {
		return Witness{}, notAKey
	}
	if !strings.EqualFold(id, fmt.Sprintf("%08x", keyID(name, data[0], data[1:]))) {
		return Witness{}, errors.New("not a witness key: its hash does not fit its name and key, so it was miscopied")
	}
	return w, nil
}

// String returns "a cosignature by NAME+HASH".
func (w Witness) String() string {
	return fmt.Sprintf("a cosignature by %s+%08x", quoteIfOdd(w.name), keyID(w.name, w.alg, w.key))
}

// latestCosignature is the last second of the year 9999.
const latestCosignature = 253402300799

// Attest implements [Attester]. If w cosigned several times, the earliest counts.
func (w Witness) Attest(checkpoint []byte, _ [][]byte) (Attestation, error) {
	scheme, known := cosignatureTypes[w.alg]
	if !known {
		return Attestation{}, ErrNotAttested // the zero Witness
	}
	text, signatures, _ := strings.Cut(string(checkpoint), "\n\n")
	id := binary.BigEndian.AppendUint32(nil, keyID(w.name, w.alg, w.key))
	var best testimony
	for line := range strings.Lines(signatures) {
		encoded, named := strings.CutPrefix(line, "— "+w.name+" ")
		data, err := base64.StdEncoding.Strict().DecodeString(encoded)
		data, ours := bytes.CutPrefix(data, id)
		if !named || !ours {
			continue
		}
		if err != nil || len(data) != 8+scheme.signatureSize {
			return Attestation{}, fmt.Errorf("the cosignature by %s is malformed", quoteIfOdd(w.name))
		}
		seconds, signature := binary.BigEndian.Uint64(data), data[8:]
		if !scheme.verify(w, text+"\n", seconds, signature) {
			return Attestation{}, fmt.Errorf("the cosignature by %s does not match the checkpoint", quoteIfOdd(w.name))
		}
		if seconds > 0 && seconds <= latestCosignature { // any other value gives no time
			best.improve(Attestation{Kind: Cosignature, ExistedBy: time.Unix(int64(seconds), 0).UTC(), Says: w.name}, 1)
		}
	}
	if best.events == 0 {
		return Attestation{}, ErrNotAttested
	}
	return best.Attestation, nil
}

func (w Witness) verifyEd25519(text string, seconds uint64, signature []byte) bool {
	return ed25519.Verify(w.key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", seconds, text), signature)
}

func (w Witness) verifyMLDSA44(text string, seconds uint64, signature []byte) bool {
	c, isCheckpoint := parseCheckpoint(text)
	key, err := mldsa.NewPublicKey(mldsa.MLDSA44(), w.key)
	if !isCheckpoint || err != nil || len(w.name) > math.MaxUint8 || len(c.Origin) > math.MaxUint8 {
		return false
	}
	message := []byte("subtree/v1\n\x00")
	message = append(append(message, byte(len(w.name))), w.name...)
	message = binary.BigEndian.AppendUint64(message, seconds)
	message = append(append(message, byte(len(c.Origin))), c.Origin...)
	message = binary.BigEndian.AppendUint64(message, 0) // the subtree starts at the first leaf
	message = binary.BigEndian.AppendUint64(message, uint64(c.Size))
	return mldsa.Verify(key, append(message, c.Root[:]...), signature, nil) == nil
}
