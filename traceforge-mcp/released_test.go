package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/pipetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/storetest"
	"agent-evidence.example/mcp.git/verify"
)

// releasedDir has a folder for each store that a release wrote. They stand for
// what users have on their disks, so none may ever be changed or removed.
const releasedDir = "testdata/released"

// releasedStart is a call that each of those stores has answered.
const releasedStart = `{"agent_id":"refund-agent","task_description":"LN-4471 を返金する 🔌","metadata":{"ticket":12345678901234567890},` +
	`"idempotency_key":"run-1"}`

// releasedKey signs those stores, and is no secret.
func releasedKey() ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("the key of the released stores"))
	return ed25519.NewKeyFromSeed(seed[:])
}

// releasedHome returns a new folder that holds releasedKey.
func releasedHome(t *testing.T) string {
	home := t.TempDir()
	der, err := x509.MarshalPKCS8PrivateKey(releasedKey())
	require.NoError(t, err)
	writeFile(t, filepath.Join(home, "signing-key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	return home
}

func TestReleasedStores(t *testing.T) {
	folders, err := os.ReadDir(releasedDir)
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) { checkReleased(t, filepath.Join(releasedDir, folder.Name())) })
	}
}

func checkReleased(t *testing.T, dir string) {
	st := catalog.New(releasedHome(t))
	writeFile(t, storetest.Path(st), readFile(t, dir, "traces.db"))
	audit := []string{"audit", "--pubkey", filepath.Join(dir, "public-key.txt"), "--checkpoint", filepath.Join(dir, "checkpoint.txt")}
	wantKinds, wantChannels := 10, 6
	if filepath.Base(dir) != "format-1" {
		wantKinds, wantChannels = 11, 8
		audit = append(audit, "--witness-key", filepath.Join(dir, "witness-key.txt"))
		assert.Contains(t, string(command(t, st, "", "list", storetest.Secret("conversation"))), "conversation", "its filters of words still hold")
	}
	command(t, st, "", audit...)
	totals := decode(t, readFile(t, dir, "stats.json")).(map[string]any)
	// A better reading may divide the totals otherwise, and the rate leaves out unknown outcomes.
	maps.DeleteFunc(totals, func(name string, _ any) bool { return strings.HasPrefix(name, "by_") || name == "success_rate" })
	assertIncludes(t, "stats", totals, decode(t, command(t, st, "", "stats", "--json")))

	ids, err := st.IDs("", 100)
	require.NoError(t, err)
	kinds, channels := map[event.Kind]bool{}, map[event.Channel]bool{}
	for _, id := range ids {
		for _, r := range storetest.Records(t, st, id) {
			kinds[r.Kind], channels[r.Channel] = true, true
		}
		assertIncludes(t, id, decode(t, readFile(t, dir, id+".show.json")), decode(t, command(t, st, "", "show", id, "--json")))

		then, err := verify.Bundle(bytes.NewReader(readFile(t, dir, id+".bundle.json")), releasedKey().Public().(ed25519.PublicKey))
		require.NoError(t, err, id)
		now, err := st.Export(io.Discard, id, ledger.ExportOptions{})
		require.NoError(t, err, id)
		assert.Equal(t, then.Run.MerkleRoot, now.Root, id)
	}
	assert.Len(t, kinds, wantKinds)
	assert.Len(t, channels, wantChannels)

	server := pipetest.Start(t, "traceforge-mcp", "--home", st.Dir())
	retried, err := server.Call("trace_start", releasedStart)
	require.NoError(t, err)
	assert.Contains(t, retried, `"duplicate": true`)
	for _, id := range ids {
		command(t, st, "", "review", id, "--verdict", "approved", "--reviewer", "the auditor", "--reason", "It still opens.")
	}
	command(t, st, "", "erase", ids[0], "--reason", "It still erases.", "--yes")
	command(t, st, "", audit...)
}

// assertIncludes checks that got is want, but for members that were added and
// the time of the reading.
func assertIncludes(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		require.IsType(t, want, got, path)
		for name, value := range want {
			require.Contains(t, got, name, path)
			if name != "generated_at" {
				assertIncludes(t, path+"."+name, value, got.(map[string]any)[name])
			}
		}
	case []any:
		require.IsType(t, want, got, path)
		require.Len(t, got, len(want), path)
		for i, value := range want {
			assertIncludes(t, fmt.Sprintf("%s[%d]", path, i), value, got.([]any)[i])
		}
	default:
		assert.Equal(t, want, got, path)
	}
}

func decode(t *testing.T, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

// command runs the program on st, and returns its output.
func command(t *testing.T, st *catalog.Store, stdin string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "traceforge-mcp", append([]string{"--home", st.Dir()}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s: %s", args, &stderr)
	return stdout
}

func readFile(t *testing.T, dir, name string) []byte {
	content, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return content
}

func writeFile(t *testing.T, path string, content []byte) {
	require.NoError(t, os.WriteFile(path, content, 0o600))
}
