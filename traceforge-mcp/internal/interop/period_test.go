//go:build interop && linux

package interop

import (
	"bytes"
	"crypto/ed25519"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/keys"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger/tree"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

// A forgery is a copy of an honest folder, which the holder of the real key changes.
type forgery struct {
	t         *testing.T
	dir       string
	key       ed25519.PrivateKey
	statement verify.Statement
}

func forge(t *testing.T, home, honest string) *forgery {
	signer, err := keys.In(home).Signer()
	require.NoError(t, err)
	f := &forgery{t: t, dir: t.TempDir(), key: signer.Private}
	require.NoError(t, os.CopyFS(f.dir, os.DirFS(honest)))
	require.NoError(t, json.Unmarshal(f.read(verify.StatementFile), &f.statement))
	return f
}

func (f *forgery) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(f.dir, name))
	require.NoError(f.t, err)
	return data
}

func (f *forgery) write(name string, data []byte) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), data, 0o600))
}

func eachOf(items [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// shorten keeps the first events of a run, or drops it, and returns the hashes of the rest.
func (f *forgery) shorten(run, kept int) (dropped []string) {
	listed := &f.statement.Runs[run]
	_, contents, err := verify.OpenRun(f.read(listed.File), f.key.Public().(ed25519.PublicKey))
	require.NoError(f.t, err)
	var events, payloads [][]byte
	for i, e := range contents.Events {
		sealed, err := e.Seal()
		require.NoError(f.t, err)
		if i < kept {
			events, payloads = append(events, sealed), append(payloads, contents.Payloads[e.PayloadRef])
		} else {
			dropped = append(dropped, e.ThisHash)
		}
	}
	if kept == 0 {
		require.NoError(f.t, os.Remove(filepath.Join(f.dir, listed.File)))
		f.statement.Runs = slices.Delete(f.statement.Runs, run, run+1)
		return dropped
	}
	var bundle bytes.Buffer
	listed.MerkleRoot, err = verify.SignRun(&bundle, f.key, verify.Run{Events: eachOf(events), Payloads: eachOf(payloads)})
	require.NoError(f.t, err)
	f.write(listed.File, bundle.Bytes())
	return dropped
}

// relist lists the store's log without some events, under a checkpoint of the forger's own.
func (f *forgery) relist(st *catalog.Store, dropped []string) {
	var edge tree.Edge
	var events [][]byte
	for r, err := range st.Log(0) {
		require.NoError(f.t, err)
		if slices.Contains(dropped, r.Hash) {
			continue
		}
		sealed, err := r.Seal()
		require.NoError(f.t, err)
		leaf, err := verify.LeafHash(r.Hash)
		require.NoError(f.t, err)
		events = append(events, sealed)
		edge.Push(leaf)
	}
	var listing bytes.Buffer
	_, err := verify.WriteListing(&listing, f.statement.Selection, eachOf(events))
	require.NoError(f.t, err)
	f.write(verify.ListingFile, listing.Bytes())
	note, err := verify.Checkpoint{Origin: f.statement.TenantID, Size: edge.Size, Root: edge.Root()}.Sign(f.key)
	require.NoError(f.t, err)
	f.statement.Checkpoints[0].Note = string(note)
}

func (f *forgery) sign() string {
	var statement bytes.Buffer
	require.NoError(f.t, verify.SignStatement(&statement, f.key, f.statement))
	f.write(verify.StatementFile, statement.Bytes())
	return f.dir
}

func TestThreatRunOrTailLeftOutOfAPeriod(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	home, folder := t.TempDir(), filepath.Join(t.TempDir(), "november")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TRACEFORGE_HOME", home)
	witness, witnessKey := startLitewitness(t, strings.TrimSpace(output(t, traceforge, "key", "--format", "note")))
	const runs, events = 3, 3
	st := catalog.New(home)
	for step := range events {
		for id, agent := range map[string]string{"refund-1": "refunds", "refund-2": "refunds", "refund-3": "refunds", "invoice-1": "billing"} {
			at := time.Date(2025, time.November, 29+step, 12, 0, 0, 0, time.UTC) // the last is in December
			storetest.Append(t, st, event.Draft{
				Event:   event.Event{TraceID: id, Agent: agent, Kind: event.Prompt, Channel: event.MCP, Time: at},
				Content: event.Content{Text: storetest.Secret(id)},
			})
		}
	}
	saved := filepath.Join(t.TempDir(), "checkpoint.txt")
	require.NoError(t, os.WriteFile(saved, []byte(output(t, traceforge, "checkpoint", "--witness", witness)), 0o600))
	output(t, traceforge, "export", "--agent", "refunds", "--since", "2025-11-01", "--until", "2025-11-30", "-o", folder)

	key := filepath.Join(home, "public-key.txt")
	witnessed := func(code int, dir string) string {
		return exits(t, code, evidenceVerify, dir, "--pubkey", key, "--witness-key", witnessKey)
	}
	assert.Contains(t, witnessed(0, folder), "OK — 3 run(s), 9 event(s): every run of the agent refunds")
	witnessed(0, forge(t, home, folder).sign()) // so a forgery fails only for what it leaves out
	bundles, err := filepath.Glob(filepath.Join(folder, "runs", "*"))
	require.NoError(t, err)
	require.Len(t, bundles, runs)
	for _, bundle := range bundles {
		for _, verifier := range []string{tool(t, "released/evidence-verify"), tool(t, "venv/bin/pramana-verify")} {
			assert.Contains(t, output(t, verifier, bundle, "--pubkey", key), "OK — 3 event(s)")
		}
	}

	for run := range runs {
		for kept := range events {
			f := forge(t, home, folder)
			dropped := f.shorten(run, kept)
			assert.Contains(t, witnessed(1, f.sign()), "missing")
			f.relist(st, dropped)
			witnessed(1, f.sign())
			f.statement.Checkpoints = f.statement.Checkpoints[:1] // which leaves a folder that is sound by itself
			exits(t, 0, evidenceVerify, f.sign(), "--pubkey", key)
			witnessed(4, f.dir)
			exits(t, 4, evidenceVerify, f.dir, "--pubkey", key, "--checkpoint", saved)
		}
	}
}
