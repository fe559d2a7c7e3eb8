package ledger_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/hint"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/shorthand"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

// These are the rows of the table in docs/prove/threat-model.md. Each starts from
// three traces of four events: a (number 0), b (4) and c (8).

type scene struct {
	*catalog.Store
	t     *testing.T
	key   ed25519.PublicKey  // the auditor's
	saved *verify.Checkpoint // after all three traces
	early []byte             // the file after the first two
}

func newScene(t *testing.T) *scene {
	s := &scene{Store: catalog.New(t.TempDir()), t: t}
	fill(t, s.Store, "a", "b")
	s.early = readFile(t, storetest.Path(s.Store))
	fill(t, s.Store, "c")
	require.NoError(t, s.Refresh(t.Context()))
	s.key, s.saved = publicKey(t, s.Store), saveCheckpoint(t, s.Store)
	return s
}

func key(numbers ...uint64) (b []byte) {
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return b
}

// change replaces a value by what f makes of it, or deletes it if that is nil.
func (s *scene) change(bucket string, key []byte, f func([]byte) []byte) {
	storetest.Edit(s.t, s.Store, func(tx *bbolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		if value := f(bytes.Clone(b.Get(key))); value != nil {
			return b.Put(key, value)
		}
		return b.Delete(key)
	})
}

func (s *scene) remove(key []byte, buckets ...string) {
	for _, bucket := range buckets {
		s.change(bucket, key, func([]byte) []byte { return nil })
	}
}

// reseal changes an event, and gives it the hash that fits.
func (s *scene) reseal(key []byte, f func(*event.Event)) (hash string) {
	s.change("events", key, func(value []byte) []byte {
		e, err := event.Open(shorthand.Expand(value[8:]))
		require.NoError(s.t, err)
		f(&e)
		sealed, err := e.Seal()
		require.NoError(s.t, err)
		hash = e.Hash
		return append(value[:8], sealed...)
	})
	return hash
}

func (s *scene) restoreEarly() {
	require.NoError(s.t, os.WriteFile(storetest.Path(s.Store), s.early, 0o600))
}

// rewriteHistory uses the key to record c again, with another amount.
func (s *scene) rewriteHistory() {
	s.restoreEarly()
	forged := refund("c")
	forged[2].Content.Input = `{"amount":249.0}`
	storetest.Append(s.t, s.Store, forged...)
}

// audit returns the faults that an auditor finds.
func (s *scene) audit(saved *verify.Checkpoint) []ledger.Fault {
	_, err := s.Audit(s.t.Context(), ledger.AuditOptions{Key: s.key, Saved: saved})
	if err == nil {
		return nil
	}
	var tampered *ledger.TamperError
	require.ErrorAs(s.t, err, &tampered)
	return tampered.Faults
}

func (s *scene) requireAuditNamesB(seq int64) {
	s.t.Helper()
	faults := s.audit(nil)
	require.NotEmpty(s.t, faults)
	assert.Equal(s.t, "b", faults[0].TraceID, faults)
	assert.Equal(s.t, seq, faults[0].Seq, faults)
}

// readsSound reports whether a reader is given the trace with no fault.
func (s *scene) readsSound(id string) bool {
	_, faults, err := s.Read(summary(s.t, s.Store, id), run.Whole)
	require.NoError(s.t, err)
	return len(faults) == 0
}

func (s *scene) assertReadsCatch(id string) {
	s.t.Helper()
	assert.False(s.t, s.readsSound(id))
	_, err := s.Export(io.Discard, id, ledger.ExportOptions{})
	assert.ErrorAs(s.t, err, new(*ledger.TamperError))
}

func (s *scene) assertWriteRefused(id string) {
	s.t.Helper()
	_, err := s.Append(call(id, "x", "{}"))
	assert.ErrorAs(s.t, err, new(*ledger.TamperError))
}

func replace(from, to string) func([]byte) []byte {
	return func(value []byte) []byte { return bytes.Replace(value, []byte(from), []byte(to), 1) }
}

func TestThreatUntouchedStoreIsSound(t *testing.T) {
	s := newScene(t)
	fill(t, s.Store, "d")
	assert.Empty(t, s.audit(s.saved))
	assert.True(t, s.readsSound("b"))
}

func TestThreatEditedEventOrPayload(t *testing.T) {
	third := key(4, 3)
	for name, edit := range map[string]func(*scene){
		"payload edited":  func(s *scene) { s.change("payloads", third, replace("12.0", "99.0")) },
		"payload removed": func(s *scene) { s.remove(third, "payloads") },
		"event edited":    func(s *scene) { s.change("events", third, replace("issue_refund", "issue_credit")) },
		"event resealed":  func(s *scene) { s.reseal(third, func(e *event.Event) { e.Tool = "issue_credit" }) },
		"event removed":   func(s *scene) { s.remove(third, "events", "payloads") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			edit(s)
			s.requireAuditNamesB(3)
			s.assertReadsCatch("b")
			assert.True(t, s.readsSound("a"))
		})
	}
}

func TestThreatForgedErasure(t *testing.T) {
	s := newScene(t)
	s.remove(key(4, 3), "payloads")
	s.change("events", key(4, 5), func([]byte) []byte {
		sealed, err := (&event.Event{TraceID: "b", Kind: event.Erasure, Seq: 5}).Seal()
		require.NoError(t, err)
		return append(key(7), sealed...)
	})
	s.requireAuditNamesB(5)
	s.assertReadsCatch("b")
}

func TestThreatEditedIndex(t *testing.T) {
	for _, edit := range []struct{ bucket, from, to string }{
		{"records", `"tool_calls":2`, `"tool_calls":1`},
		{"links", `"last":4`, `"last":3`},
		{"links", `"agent":"refunds"`, `"agent":"someone"`},
	} {
		s := newScene(t)
		storetest.Replace(t, s.Store, edit.bucket, edit.from, edit.to)
		assert.NotEmpty(t, s.audit(nil), edit)
		_, err := s.Summary("b")
		if edit.bucket == "links" {
			_, err = s.Append(call("b", "x", "{}"))
		}
		assert.Contains(t, hint.Of(err), "rebuild", edit)

		require.NoError(t, s.Rebuild(t.Context(), nil))
		assert.Empty(t, s.audit(s.saved), edit)
		assert.EqualValues(t, 2, summary(t, s.Store, "b").ToolCalls)
	}
}

func TestThreatEveryStoredValueMatters(t *testing.T) {
	s := newScene(t)
	for _, bucket := range []string{"events", "payloads", "log", "links", "records"} {
		values := map[string][]byte{}
		storetest.Edit(t, s.Store, func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte(bucket)).ForEach(func(k, v []byte) error { values[string(k)] = bytes.Clone(v); return nil })
		})
		if bucket != "links" && bucket != "records" { // where a node that no root leads to is never read
			values["an added key"] = nil
		}
		for k, original := range values {
			forgeries := [][]byte{[]byte("1")}
			if original != nil {
				first, last := bytes.Clone(original), bytes.Clone(original)
				first[0], last[len(last)-1] = first[0]^1, last[len(last)-1]^1
				forgeries = [][]byte{nil, first, last}
			}
			for _, forged := range forgeries {
				s.change(bucket, []byte(k), func([]byte) []byte { return forged })
				require.NotEmpty(t, s.audit(nil), "%s: %q = %q", bucket, k, forged)
			}
			s.change(bucket, []byte(k), func([]byte) []byte { return original })
		}
	}
	assert.Empty(t, s.audit(nil))
}

func TestThreatDroppedEvents(t *testing.T) {
	t.Run("a trace's tail", func(t *testing.T) {
		s := newScene(t)
		s.remove(key(4, 4), "events", "payloads")
		s.requireAuditNamesB(4)
		s.assertWriteRefused("b")
	})
	t.Run("a whole trace, and its leaves", func(t *testing.T) {
		s := newScene(t)
		for seq := range uint64(4) {
			s.remove(key(4, seq+1), "events", "payloads")
			s.remove(key(4+seq), "log")
		}
		assert.Contains(t, s.audit(nil), ledger.Fault{Problem: "the log lacks its entries 4 to 7"})
	})
	t.Run("the newest, keeping the checkpoint", func(t *testing.T) {
		s := newScene(t)
		s.remove(key(8, 4), "events", "payloads")
		s.remove(key(11), "log")
		assert.NotEmpty(t, s.audit(nil))
		s.assertWriteRefused("a")
	})
}

func TestThreatRecomputedWithoutTheKey(t *testing.T) {
	t.Run("one chain", func(t *testing.T) {
		s := newScene(t)
		third := s.reseal(key(4, 3), func(e *event.Event) { e.Tool = "issue_credit" })
		s.reseal(key(4, 4), func(e *event.Event) { e.PrevHash = third })
		s.requireAuditNamesB(3)
		s.assertReadsCatch("b")
		s.assertWriteRefused("b")
		storetest.Append(t, s.Store, call("a", "x", "{}"))
		s.requireAuditNamesB(3)
	})

	// Each of these is what can be done to the checkpoint of a store in which
	// every other hash has been made to fit.
	for name, checkpoint := range map[string]func(genuine, fitting []byte) []byte{
		"every hash": func(genuine, _ []byte) []byte { return genuine },
		"every hash and the root": func(genuine, fitting []byte) []byte {
			text, _, _ := bytes.Cut(fitting, []byte("\n\n"))
			_, signature, _ := bytes.Cut(genuine, []byte("\n\n"))
			return fmt.Appendf(nil, "%s\n\n%s", text, signature)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			genuine, err := s.Checkpoint()
			require.NoError(t, err)
			s.rewriteHistory()
			s.change("meta", []byte("checkpoint"), func(fitting []byte) []byte { return checkpoint(genuine, fitting) })
			assert.NotEmpty(t, s.audit(nil))
			s.assertReadsCatch("c")
			s.assertWriteRefused("a")
		})
	}
}

func TestThreatSignedAgainWithAnotherKey(t *testing.T) {
	s := newScene(t)
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	s.change("meta", []byte("checkpoint"), func([]byte) []byte {
		note, err := s.saved.Sign(private)
		require.NoError(t, err)
		return note
	})

	_, err = s.Audit(t.Context(), ledger.AuditOptions{Key: s.key})
	assertNoVerdict(t, err)
	assert.NotEmpty(t, s.audit(s.saved), "the saved checkpoint shows that the key is the right one")
}

func TestThreatRestoredFile(t *testing.T) {
	s := newScene(t)
	s.restoreEarly()
	assert.Empty(t, s.audit(nil))
	assert.NotEmpty(t, s.audit(s.saved))

	fill(t, s.Store, "d", "e")
	assert.NotEmpty(t, s.audit(s.saved), "growing past the checkpoint does not help")
}

func TestThreatRewrittenWithTheKey(t *testing.T) {
	s := newScene(t)
	_, err := verify.BundleAt(export(t, s.Store, "c", s.saved), s.key, *s.saved)
	require.NoError(t, err)

	s.rewriteHistory()
	assert.Empty(t, s.audit(nil))
	assert.NotEmpty(t, s.audit(s.saved))
	_, err = s.Export(io.Discard, "c", ledger.ExportOptions{Saved: s.saved})
	assert.ErrorAs(t, err, new(*ledger.TamperError))
	_, err = verify.BundleAt(export(t, s.Store, "c", nil), s.key, *s.saved)
	assert.ErrorAs(t, err, new(*verify.TamperError))
}
