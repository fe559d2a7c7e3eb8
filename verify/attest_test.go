package verify_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/asn1"
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/pkcs7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
	"agent-evidence.example/mcp.git/verify/timestamp"
)

func sampleAuthority(t testing.TB) verify.Attester {
	authority, err := timestamp.ReadAuthority(strings.NewReader(sample.TimestampRoot()))
	require.NoError(t, err)
	return authority
}

func checkWith(bundle string, attesters ...verify.Attester) (*verify.Summary, error) {
	return verify.BundleWith(strings.NewReader(bundle), sample.PublicKey, verify.Required{Attesters: attesters})
}

func TestAttestedVectors(t *testing.T) {
	for folder, attester := range map[string]verify.Attester{"witness": sample.Witness.Attester(), "timestamp": sampleAuthority(t)} {
		for _, v := range readVectors(t, folder) {
			t.Run(folder+"/"+v.name, func(t *testing.T) {
				summary, err := checkWith(v.bundle, attester)
				assert.Equal(t, verify.Verdict(v.expect), verify.VerdictOf(err), "%v", err)
				assert.Contains(t, said(summary, err), v.says)
			})
		}
	}
}

func TestAnMLDSAWitness(t *testing.T) {
	trace, witness := sample.Refund("8.50"), sample.MLDSAWitness
	proof := trace.Proof(4, 4)
	summary, err := checkWith(trace.Bundle(witness.Cosign(proof, time.Hour)), witness.Attester())
	require.NoError(t, err)
	assert.Contains(t, said(summary, nil), "existed by 2026-03-02T10:30:00Z, says witness.example")

	_, err = checkWith(trace.Bundle(sample.Witness.Cosign(proof, time.Hour)), witness.Attester())
	assert.ErrorIs(t, err, verify.ErrNotAttested, "the same name, with its Ed25519 key")

	proof.Checkpoint = append(proof.Checkpoint, witness.Line(trace.Proof(3, 3).Checkpoint, time.Hour)...)
	_, err = checkWith(trace.Bundle(proof), witness.Attester())
	assert.Contains(t, faults(t, err)[0], "does not match the checkpoint")
}

func TestEveryAttesterIsRequired(t *testing.T) {
	bundle := readFile(t, "../evidence-samples/witnessed-run.json")
	summary, err := checkWith(bundle, sample.Witness.Attester(), sampleAuthority(t))
	require.NoError(t, err)
	require.Len(t, summary.Attestations, 2)
	assert.Equal(t, verify.Attestation{
		Kind: verify.Cosignature, ExistedBy: time.Date(2026, time.March, 2, 9, 35, 0, 0, time.UTC), Says: "witness.example",
	}, summary.Attestations[0])
	assert.Equal(t, verify.Timestamp, summary.Attestations[1].Kind)

	for _, other := range []verify.Attester{sample.OtherWitness.Attester(), verify.Witness{}, new(timestamp.Authority)} {
		_, err = checkWith(bundle, sample.Witness.Attester(), other)
		assert.ErrorIs(t, err, verify.ErrNotAttested)
	}
	_, err = checkWith(sample.RefundComparison(), sample.Witness.Attester())
	assert.ErrorIs(t, err, verify.ErrNotAttested)

	summary, err = check(bundle)
	require.NoError(t, err)
	assert.Empty(t, summary.Attestations)
	assert.Contains(t, said(summary, nil), "They were not checked")
}

// The log member of a session holds every kind of thing that a proof can.
func TestEveryBitOfACosignedProofMatters(t *testing.T) {
	s := sample.Join(numbered(2), sample.Record("u", "", sample.Step{}))
	bundle := s.Session("s", sample.Witness.Cosign(s.Proof(2, 3), 0), sample.Witness.Cosign(s.Proof(3, 3), 0))
	witness := sample.Witness.Attester()
	_, err := checkWith(bundle, witness)
	require.NoError(t, err)

	proof := regexp.MustCompile(`\{"checkpoint".*`).FindStringIndex(bundle)
	// The last digit before base64's padding has bits that stand for nothing.
	slack := proof[0] + regexp.MustCompile(`— sample-store \S+?=`).FindStringIndex(bundle[proof[0]:])[1] - 2
	for bit := 8 * proof[0]; bit < 8*proof[1]; bit++ {
		if _, err := checkWith(flip(bundle, bit), witness); err == nil && bit/8 != slack {
			t.Errorf("bit %d passes, in %q", bit%8, bundle[bit/8-20:bit/8+1])
		}
	}
}

func TestEveryBitOfATokenThatIsSignedOverMatters(t *testing.T) {
	p := sample.Stamp(sample.Refund("8.50").Proof(4, 4), "sample-4")
	token, authority := p.Timestamps[0], sampleAuthority(t)
	want, err := authority.Attest(p.Checkpoint, p.Timestamps)
	require.NoError(t, err)

	parsed, err := pkcs7.Parse(token)
	require.NoError(t, err)
	signer := parsed.Signers[0]
	attributes, err := asn1.MarshalWithParams(signer.AuthenticatedAttributes, "tag:0")
	require.NoError(t, err)
	parts := [][]byte{parsed.Content, parsed.Certificates[0].Raw, attributes, signer.EncryptedDigest}
	signed := map[int]bool{}
	for _, part := range parts {
		at := bytes.Index(token, part)
		require.Positive(t, at)
		for i := range part {
			signed[at+i] = true
		}
	}
	require.Greater(t, len(signed), len(token)*3/4)

	for bit := range 8 * len(token) {
		if got, err := authority.Attest(p.Checkpoint, [][]byte{[]byte(flip(string(token), bit))}); err == nil {
			require.False(t, signed[bit/8], "bit %d passes", bit)
			require.Equal(t, want, got, "bit %d of the wrapping changes what the token says", bit)
		}
	}
}

func TestReadWitness(t *testing.T) {
	key := sample.Witness.VerifierKey()
	for name, text := range asSaved(t, key+"\n") {
		witness, err := verify.ReadWitness(strings.NewReader(text))
		require.NoError(t, err, name)
		assert.Equal(t, sample.Witness.Attester(), witness, name)
	}

	data, err := base64.StdEncoding.DecodeString(strings.SplitN(key, "+", 3)[2])
	require.NoError(t, err)
	plain, err := note.NewEd25519VerifierKey("witness.example", ed25519.PublicKey(data[1:]))
	require.NoError(t, err)
	witness, err := verify.ReadWitness(strings.NewReader(plain))
	require.NoError(t, err)
	assert.Equal(t, sample.Witness.Attester(), witness, "the same key, published as one for plain signatures")

	for text, want := range map[string]string{
		"":                       "it is empty",
		key + "\n" + key:         "must be one NAME+HASH+KEY",
		"x" + key:                "miscopied",
		key[:len(key)-4]:         "not an Ed25519 or ML-DSA-44 key",
		"PRIVATE+KEY+" + key:     "private key",
		strings.Repeat("ab", 32): "must be one NAME+HASH+KEY",
	} {
		_, err := verify.ReadWitness(strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}
