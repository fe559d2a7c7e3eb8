package sample

import (
	"crypto/ed25519"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"filippo.io/mldsa"

	"agent-evidence.example/mcp.git/verify"
)

// A Cosigner is a witness that signs whatever it is shown.
type Cosigner struct {
	name string
	key  ed25519.PrivateKey
	// mldsa has it sign with ML-DSA-44, under a key with the same seed.
	mldsa bool
}

// Witness cosigns the samples, and OtherWitness has the same name and another key.
var (
	Witness      = Cosigner{"witness.example", keyFrom("sample witness key: proves nothing"), false}
	OtherWitness = Cosigner{"witness.example", keyFrom("another sample witness key"), false}
)

// MLDSAWitness is [Witness] with an ML-DSA-44 key.
var MLDSAWitness = Cosigner{Witness.name, Witness.key, true}

func (c Cosigner) mldsaKey() *mldsa.PrivateKey {
	return must(mldsa.NewPrivateKey(mldsa.MLDSA44(), c.key.Seed()))
}

// sign signs a checkpoint's three lines, which lack their last newline.
func (c Cosigner) sign(text string, seconds int64) []byte {
	if !c.mldsa {
		return ed25519.Sign(c.key, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", seconds, text))
	}
	lines := strings.Split(text, "\n")
	number := func(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
	message := fmt.Appendf(nil, "subtree/v1\n\x00%c%s%s%c%s%s%s%s", len(c.name), c.name, number(seconds),
		len(lines[0]), lines[0], number(0), number(must(strconv.ParseInt(lines[1], 10, 64))), must(base64.StdEncoding.DecodeString(lines[2])))
	return must(c.mldsaKey().SignDeterministic(message, nil))
}

func (c Cosigner) public() (key, id []byte) {
	key = append([]byte{4}, c.key.Public().(ed25519.PublicKey)...)
	if c.mldsa {
		key = append([]byte{6}, c.mldsaKey().PublicKey().Bytes()...)
	}
	hash := sha256.Sum256(append([]byte(c.name+"\n"), key...))
	return key, hash[:4]
}

// VerifierKey returns the key as a witness publishes it.
func (c Cosigner) VerifierKey() string {
	key, id := c.public()
	return fmt.Sprintf("%s+%x+%s", c.name, id, base64.StdEncoding.EncodeToString(key))
}

// Attester returns the witness as a verifier knows it.
func (c Cosigner) Attester() verify.Attester {
	return must(verify.ReadWitness(strings.NewReader(c.VerifierKey())))
}

// Line returns a cosignature of a checkpoint, made some time after the sample
// runs' start.
func (c Cosigner) Line(checkpoint []byte, after time.Duration) string {
	text, _, _ := strings.Cut(string(checkpoint), "\n\n")
	seconds := start.Add(after).Unix()
	_, id := c.public()
	data := slices.Concat(id, binary.BigEndian.AppendUint64(nil, uint64(seconds)), c.sign(text, seconds))
	return "— " + c.name + " " + base64.StdEncoding.EncodeToString(data) + "\n"
}

// Cosign returns p with a cosignature on its checkpoint.
func (c Cosigner) Cosign(p verify.Proof, after time.Duration) verify.Proof {
	p.Checkpoint = slices.Concat(p.Checkpoint, []byte(c.Line(p.Checkpoint, after)))
	return p
}

//go:embed stamps/*.crt stamps/*.der
var stamps embed.FS

// TimestampRoot returns the root certificate of the authority "sample", in PEM.
func TimestampRoot() string { return string(must(stamps.ReadFile("stamps/sample-root.crt"))) }

// Stamp returns p with a token that stamps/make.sh made for the log of
// Refund("8.50"). The name gives the authority and the log's size: sample-3,
// sample-4 or other-4.
func Stamp(p verify.Proof, name string) verify.Proof {
	p.Timestamps = append(slices.Clone(p.Timestamps), must(stamps.ReadFile("stamps/"+name+".der")))
	return p
}
