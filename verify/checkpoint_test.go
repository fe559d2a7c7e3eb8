package verify_test

import (
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
)

func readCheckpoint(text string) (verify.Checkpoint, error) {
	return verify.ReadCheckpoint(strings.NewReader(text), sample.PublicKey)
}

func TestCheckpointIsAStandardNote(t *testing.T) {
	empty := verify.Checkpoint{Origin: "example.com/log", Root: sha256.Sum256(nil)}
	signed, err := empty.Sign(sample.Key)
	require.NoError(t, err)
	verifierKey, err := note.NewEd25519VerifierKey(empty.Origin, sample.PublicKey)
	require.NoError(t, err)
	verifier, err := note.NewVerifier(verifierKey)
	require.NoError(t, err)
	opened, err := note.Open(signed, note.VerifierList(verifier))
	require.NoError(t, err)
	assert.Equal(t, "example.com/log\n0\n47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n", opened.Text)

	read, err := readCheckpoint(string(signed))
	require.NoError(t, err)
	assert.Equal(t, empty, read)
}

func TestSignRefusesAnOddCheckpoint(t *testing.T) {
	for _, c := range []verify.Checkpoint{{}, {Origin: "a b"}, {Origin: "a+b"}, {Origin: "a\x01"}, {Origin: "a", Size: -1}} {
		_, err := c.Sign(sample.Key)
		assert.Error(t, err, "%+v", c)
	}
}

func TestReadCheckpoint(t *testing.T) {
	trace := numbered(3)
	signed := trace.SignedCheckpoint(3)
	foreign, err := trace.Checkpoint(3).Sign(sample.OtherKey)
	require.NoError(t, err)
	body, cosignature, _ := strings.Cut(string(foreign), "\n\n")

	forms := asSaved(t, signed)
	forms["garbled dash"], forms["witnessed"] = sample.Edit(signed, "—", "ΓÇö"), signed+cosignature
	for form, text := range forms {
		c, err := readCheckpoint(text)
		require.NoError(t, err, form)
		assert.Equal(t, trace.Checkpoint(3), c, form)
	}
	for text, want := range map[string]verify.Verdict{
		string(foreign):                         verify.KeyMismatch,
		sample.Edit(signed, "\n3\n", "\n2\n"):   verify.Tampered,
		sample.Edit(signed, sample.Tenant, "x"): verify.Tampered,
		trace.SignedCheckpoint(2) + signed:      verify.Unreadable,
		body:                                    verify.Unreadable,
		trace.Bundle():                          verify.Unreadable,
		signed + strings.Repeat("\n", 64<<10):   verify.Unreadable,
	} {
		_, err := readCheckpoint(text)
		assert.Equal(t, want, verify.VerdictOf(err), "%.200s", text)
	}
}

func TestNoBitChangesWhatACheckpointSays(t *testing.T) {
	trace := numbered(3)
	signed := trace.SignedCheckpoint(3)
	for bit := range 8 * len(signed) {
		if c, err := readCheckpoint(flip(signed, bit)); err == nil {
			require.Equal(t, trace.Checkpoint(3), c, "bit %d", bit)
		}
	}
}

func TestEveryProofInEverySmallLog(t *testing.T) {
	trace := numbered(9)
	for size := int64(1); size <= 9; size++ {
		for event := int64(1); event <= size; event++ {
			proof := trace.Proof(event, size)
			summary, err := verify.BundleAt(strings.NewReader(trace.Bundle(trace.Proof(9, 9), proof)), sample.PublicKey, trace.Checkpoint(size))
			require.NoError(t, err)
			if size < 9 {
				assert.Equal(t, &verify.Inclusion{Events: event, LogSize: size}, summary.Run.Saved)
			}
			for i := range proof.Hashes {
				proof.Hashes[i][0] ^= 1
				_, err := check(trace.Bundle(proof))
				assert.Contains(t, faults(t, err)[0], "log proof 1")
				proof.Hashes[i][0] ^= 1
			}
		}
	}
}

func TestBundleAtFailures(t *testing.T) {
	honest, rewritten := sample.Refund("8.50"), sample.Refund("850.00")
	saved, elsewhere := honest.Checkpoint(3), honest.Checkpoint(3)
	elsewhere.Origin = "elsewhere"
	for _, c := range []struct {
		bundle  string
		saved   verify.Checkpoint
		verdict verify.Verdict
		says    string
	}{
		{rewritten.Bundle(rewritten.Proof(3, 3)), saved, verify.Tampered, "two histories"},
		{rewritten.Bundle(honest.Proof(3, 3)), saved, verify.Tampered, "does not show event 3"},
		{sample.Edit(honest.Bundle(), "paid", "owed"), saved, verify.Tampered, "payload"},
		{honest.Bundle(), saved, verify.Unreadable, "no proof"},
		{honest.Bundle(honest.Proof(4, 4)), saved, verify.Unreadable, "no proof"},
		{honest.Bundle(honest.Proof(3, 3)), elsewhere, verify.Unreadable, "another log"},
		{sample.RefundComparison(), saved, verify.Unreadable, "comparison"},
	} {
		summary, err := verify.BundleAt(strings.NewReader(c.bundle), sample.PublicKey, c.saved)
		assert.Nil(t, summary)
		assert.Equal(t, c.verdict, verify.VerdictOf(err), c.says)
		assert.ErrorContains(t, err, c.says)
	}
}

func BenchmarkCheckpoint(b *testing.B) {
	trace := numbered(3)
	c, signed := trace.Checkpoint(3), trace.SignedCheckpoint(3)
	b.Run("sign", func(b *testing.B) {
		for b.Loop() {
			_, err := c.Sign(sample.Key)
			require.NoError(b, err)
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			_, err := readCheckpoint(signed)
			require.NoError(b, err)
		}
	})
}
