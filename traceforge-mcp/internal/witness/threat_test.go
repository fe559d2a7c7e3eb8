package witness_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/witnesstest"
	"agent-evidence.example/mcp.git/verify"
)

// Each test here is a row of docs/prove/threat-model.md.

// fork returns a store whose four events w has cosigned, and a copy of it, key
// included, from when it had two.
func fork(t *testing.T, w *witnesstest.Party) (honest, restored *catalog.Store) {
	honest = storetest.New(t)
	record(t, honest, "early", "one", "two")
	cosign(t, honest, w)
	restored = copyOf(t, honest)
	record(t, honest, "refund", "asked for 8.50", "paid 850")
	cosign(t, honest, w)
	return honest, restored
}

func audit(t *testing.T, st *catalog.Store, attesters ...verify.Attester) ([]ledger.Testimony, error) {
	t.Helper()
	return st.AuditAttestations(t.Context(), nil, attesters)
}

// kept returns the store's cosignatures, timestamps and standings, as stored.
func kept(t *testing.T, st *catalog.Store) map[string][]byte {
	entries := map[string][]byte{}
	storetest.Edit(t, st, func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("attestations")).ForEach(func(key, value []byte) error {
			entries[string(key)] = bytes.Clone(value)
			return nil
		})
	})
	return entries
}

func put(t *testing.T, st *catalog.Store, key string, value []byte) {
	storetest.Edit(t, st, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("attestations")).Put([]byte(key), value) })
}

func TestThreatRestoredAndWrittenOn(t *testing.T) {
	w := witnesstest.Witness(t, "w.example")
	honest, forged := fork(t, w)
	// The forged log is shorter than the cosigned one, as long, and then longer.
	for _, want := range []string{"has only 3", "another history of the store's first 4", "another history of the store's first 4"} {
		record(t, forged, "refund", "paid 8.50")
		answer := ask(t, forged, verify.Cosignature, w.URL)
		assert.True(t, answer.Refused)
		assert.ErrorContains(t, answer.Err, want)

		_, err := check(t, forged, "refund", w.Attester)
		assert.ErrorIs(t, err, verify.ErrNotAttested)
		_, err = audit(t, forged, w.Attester)
		assert.ErrorAs(t, err, new(*ledger.TamperError))
	}
	_, err := check(t, honest, "refund", w.Attester)
	require.NoError(t, err)

	w.Close()
	require.Error(t, ask(t, forged, verify.Cosignature, w.URL).Err)
	assert.Contains(t, standing(t, forged).String(), "REFUSED", "an outage does not hide the refusal")
}

func TestThreatTwoHistoriesForTwoReaders(t *testing.T) {
	w := witnesstest.Witness(t, "w.example")
	honest, forged := fork(t, w)
	record(t, forged, "refund", "asked for 8.50", "paid 8.50")

	// The keeper grafts the honest history's cosignature on to the other's bundle.
	var bundle bytes.Buffer
	_, err := forged.Export(&bundle, "refund", ledger.ExportOptions{})
	require.NoError(t, err)
	line := ask(t, honest, verify.Cosignature, w.URL).Attested[0].Line
	grafted := bytes.Replace(bundle.Bytes(), []byte(`\n","event"`), []byte(`\n`+line[:len(line)-1]+`\n","event"`), 1)
	key, err := forged.PublicKey()
	require.NoError(t, err)
	_, err = verify.BundleWith(bytes.NewReader(grafted), key, verify.Required{Attesters: []verify.Attester{w.Attester}})
	assert.Equal(t, verify.Tampered, verify.VerdictOf(err), "%v", err)

	// Or they copy what the honest store has kept.
	for key, value := range kept(t, honest) {
		put(t, forged, key, value)
	}
	_, err = forged.Export(io.Discard, "refund", ledger.ExportOptions{})
	assert.ErrorContains(t, err, `does not extend the checkpoint of 4 events that "w.example" signed`)
	_, err = audit(t, forged)
	assert.ErrorAs(t, err, new(*ledger.TamperError))
}

func TestThreatBackdatedEvents(t *testing.T) {
	st, clock := storetest.New(t), witnesstest.Authority(t, "clock")
	record(t, st, "a", "one")
	stamp(t, st, clock)
	lastYear := witnesstest.Epoch.AddDate(-1, 0, 0)
	storetest.Append(t, st, event.Draft{Event: event.Event{TraceID: "a", Kind: event.Review, Channel: event.CLI, Status: event.Approved, Time: lastYear}})
	_, err := check(t, st, "a", clock.Attester)
	require.ErrorIs(t, err, verify.ErrNotAttested, "the earlier token does not cover the added event")

	stamp(t, st, clock)
	summary, err := check(t, st, "a", clock.Attester)
	require.NoError(t, err)
	assert.Equal(t, lastYear, summary.Run.From)
	assert.Equal(t, minutesOn(1), summary.Attestations[0].ExistedBy)
}

func TestThreatWitnessOrAuthorityOfTheKeepersOwn(t *testing.T) {
	st := storetest.New(t)
	record(t, st, "a", "one")
	cosign(t, st, witnesstest.Witness(t, "w.example"))
	stamp(t, st, witnesstest.Authority(t, "clock"))
	for _, trusted := range []*witnesstest.Party{witnesstest.Witness(t, "w.example"), witnesstest.Authority(t, "clock")} {
		_, err := check(t, st, "a", trusted.Attester)
		assert.ErrorIs(t, err, verify.ErrNotAttested)
		testimonies, err := audit(t, st, trusted.Attester)
		require.NoError(t, err)
		assert.Equal(t, []ledger.Testimony{{}}, testimonies)
	}
}

func TestThreatCosignatureFiledUnderAnotherCheckpoint(t *testing.T) {
	w := witnesstest.Witness(t, "w.example")
	honest, forged := fork(t, w)
	record(t, forged, "refund", "asked for 8.50", "paid 8.50")
	answer := ask(t, honest, verify.Cosignature, w.URL)
	checkpoint, note, err := forged.SignedCheckpoint()
	require.NoError(t, err)
	for _, note := range []string{answer.Attested[0].Note, string(note)} {
		st := copyOf(t, forged)
		answer.Attested[0].Checkpoint, answer.Attested[0].Note = checkpoint, note
		require.NoError(t, st.KeepAnswers([]ledger.Answer{answer}))
		_, err = audit(t, st, w.Attester)
		assert.ErrorAs(t, err, new(*ledger.TamperError))
	}
}

func TestThreatEditedCosignature(t *testing.T) {
	w := witnesstest.Witness(t, "w.example")
	honest, _ := fork(t, w)
	testimonies, err := audit(t, honest, w.Attester)
	require.NoError(t, err)
	assert.Equal(t, []ledger.Testimony{{Attestation: verify.Attestation{Kind: verify.Cosignature, ExistedBy: minutesOn(1), Says: "w.example"}, Events: 4}}, testimonies)

	entries := kept(t, honest)
	require.Len(t, entries, 3)
	entries["a"], entries["a"+string(bytes.Repeat([]byte{0xff}, 30))] = []byte("stray"), []byte("stray")
	for key, value := range entries {
		st := copyOf(t, honest)
		value[len(value)-4] ^= 1
		put(t, st, key, value)
		_, err := audit(t, st)
		assert.ErrorAs(t, err, new(*ledger.TamperError))
		_, err = check(t, st, "early", w.Attester)
		assert.NoError(t, err, "the other cosignature serves, and the edited one makes no bundle invalid")
	}
}
