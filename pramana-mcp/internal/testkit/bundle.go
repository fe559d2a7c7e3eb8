package testkit

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/verify"
)

// SignedRun returns the bundle of a run of so many refunds, each with a payload
// that holds "amount":120, and its signer's public key in hex.
func SignedRun(tb testing.TB, refunds int) (bundle, publicKey string) {
	tb.Helper()
	var events, payloads [][]byte
	var previous string
	for i := range refunds {
		payload, ref, err := verify.SealPayload(fmt.Appendf(nil, `{"input":{"amount":120,"order":%d}}`, i))
		require.NoError(tb, err)
		event := verify.Event{
			EventID: "e" + strconv.Itoa(i), TenantID: "shop", TraceID: "refunds", AgentID: "clerk", Kind: "TOOL_EXEC",
			LogicalSeq: strconv.Itoa(i + 1), TSWallNS: "1790000000000000000", Attrs: map[string]string{"tool": "issue_refund"},
			PayloadRef: ref, PrevHash: previous,
		}
		sealed, err := event.Seal()
		require.NoError(tb, err)
		events, payloads, previous = append(events, sealed), append(payloads, payload), event.ThisHash
	}

	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(tb, err)
	var out strings.Builder
	_, err = verify.SignRun(&out, private, verify.Run{Events: each(events), Payloads: each(payloads)})
	require.NoError(tb, err)
	return out.String(), hex.EncodeToString(public)
}

func each(values [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
	}
}

// File returns the path of a new temporary file that holds content.
func File(tb testing.TB, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "file")
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// VerifyArguments returns the arguments of verify_bundle, as JSON text.
func VerifyArguments(tb testing.TB, bundlePath, keyPath string) string {
	tb.Helper()
	arguments, err := json.Marshal(map[string]string{"bundle_path": bundlePath, "public_key_path": keyPath})
	require.NoError(tb, err)
	return string(arguments)
}
