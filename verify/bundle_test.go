package verify_test

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
	"agent-evidence.example/mcp.git/verify/internal/sharedtest"
)

type vector struct{ name, expect, says, bundle string }

func readVectors(t testing.TB, folder string) (vectors []vector) {
	names, err := filepath.Glob(filepath.Join("../evidence-samples/vectors", folder, "*.txt"))
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		lines := strings.SplitN(readFile(t, name), "\n", 4)
		vectors = append(vectors, vector{
			filepath.Base(name), strings.TrimPrefix(lines[0], "expect: "), strings.TrimPrefix(lines[1], "says: "), lines[3],
		})
	}
	return vectors
}

// said returns every sentence in a result.
func said(summary *verify.Summary, err error) string {
	var lines []string
	if err == nil {
		lines = summary.Notes
	} else if e, ok := errors.AsType[*verify.TamperError](err); ok {
		lines = slices.Concat(e.Faults, e.Notes)
	} else if e, ok := errors.AsType[*verify.UnsupportedError](err); ok {
		lines = append([]string{e.Error()}, e.Notes...)
	} else if e, ok := errors.AsType[*verify.KeyMismatchError](err); ok {
		lines = append([]string{e.Error()}, e.Notes...)
	} else {
		lines = []string{err.Error()}
	}
	return strings.Join(lines, " ")
}

func TestVectors(t *testing.T) {
	for _, v := range readVectors(t, ".") {
		t.Run(v.name, func(t *testing.T) {
			summary, err := check(v.bundle)
			assert.Equal(t, verify.Verdict(v.expect), verify.VerdictOf(err), "%v", err)
			assert.Contains(t, said(summary, err), v.says)

			trickled := said(verify.Bundle(iotest.OneByteReader(strings.NewReader(v.bundle)), sample.PublicKey))
			assert.Equal(t, said(summary, err), trickled)
		})
	}
}

func FuzzBundle(f *testing.F) {
	for _, v := range readVectors(f, ".") {
		f.Add(v.bundle)
	}
	f.Fuzz(func(t *testing.T, bundle string) {
		summary, err := check(bundle)
		require.Equal(t, err == nil, summary != nil)
		require.NotRegexp(t, `[\p{Cc}\p{Cf}]`, said(summary, err), "messages must be safe to print")
	})
}

func TestPramanaSamples(t *testing.T) {
	dir := sharedtest.Path(t, "pramana-samples") + "/"
	const current = "current/sample-public-key.txt"
	for _, c := range []struct {
		bundle, key string
		verdict     verify.Verdict
		says        string
	}{
		{"current/production-run", current, verify.Valid, "6ec957f1ec1443e56c01bab5440df06cfbdd6bbd67c9e8c35398d02d1a840a3a"},
		{"current/model-diff-comparison", current, verify.Valid, "refund-policy-2026-Q3"},
		{"current/production-run.TAMPERED", current, verify.Tampered, "payload 535f17dac0ea"},
		{"current/model-diff-comparison.TAMPERED", current, verify.Tampered, "content_hash"},
		{"current/production-run", "superseded/production-run.v1.key.txt", verify.KeyMismatch, "names its signer"},
		{"superseded/production-run.v1", "superseded/production-run.v1.key.txt", verify.Unsupported, "signature hold"},
		{"superseded/model-diff-comparison.v2", "superseded/model-diff-comparison.v2.key.txt", verify.Unsupported, "signature hold"},
		{"superseded/production-run.v1", current, verify.Unsupported, "were not checked"},
	} {
		key, err := verify.ReadPublicKey(strings.NewReader(readFile(t, dir+c.key)))
		require.NoError(t, err)
		summary, err := verify.Bundle(strings.NewReader(readFile(t, dir+c.bundle+".json")), key)
		assert.Equal(t, c.verdict, verify.VerdictOf(err), c.bundle)
		attested, _ := json.Marshal(summary)
		assert.Contains(t, said(summary, err)+string(attested), c.says, c.bundle)
	}
}

func TestRunSummary(t *testing.T) {
	trace := sample.Refund("8.50")
	root, err := verify.SignRun(io.Discard, sample.Key, trace.Run())
	require.NoError(t, err)
	start := time.Date(2026, time.March, 2, 9, 30, 0, 0, time.UTC)
	for form, bundle := range asSaved(t, trace.Bundle(trace.Proof(2, 3), trace.Proof(4, 4))) {
		summary, err := check(bundle)
		require.NoError(t, err, form)
		assert.Equal(t, sample.Tenant, summary.TenantID)
		assert.Equal(t, &verify.RunSummary{
			TraceID: "refund-A-1042", Events: 4, Payloads: 3, MerkleRoot: root, From: start, To: start.Add(3 * time.Second),
			Agents: []string{"support-agent"}, Channels: []string{"mcp"},
			Outcome: "success", Logged: &verify.Inclusion{Events: 4, LogSize: 4},
		}, summary.Run, form)
		assert.Len(t, summary.Notes, 1, "only the unsigned members")
	}
}

func TestSummarySaysWhoseEventsAndWhenRecorded(t *testing.T) {
	occurred := time.Date(2026, time.March, 2, 9, 30, 1, 0, time.UTC)
	check := func(lasted, delay time.Duration) *verify.Summary {
		summary, err := check(sample.Record("t", "", sample.Step{Agent: "router", At: time.Second}, sample.Step{
			Attrs: map[string]string{
				"channel": "transcript", "sender": "ann", "duration_ns": fmt.Sprint(lasted.Nanoseconds()),
				"recorded_ns": fmt.Sprint(occurred.Add(delay).UnixNano()),
			},
		}).Bundle())
		require.NoError(t, err)
		return summary
	}
	late := check(0, 60*sample.Day)
	assert.Equal(t, [][]string{{"router", "support-agent"}, {"ann"}, {"transcript"}}, [][]string{late.Run.Agents, late.Run.Senders, late.Run.Channels})
	assert.Equal(t, occurred.Add(60*sample.Day), late.Run.RecordedTo)
	assert.Equal(t, verify.Fingerprint(sample.PublicKey), late.KeyFingerprint)
	assert.Contains(t, said(late, nil), "up to 60 day(s) after")
	assert.NotContains(t, said(check(0, 23*time.Hour), nil), "recorded late")
	assert.NotContains(t, said(check(60*sample.Day, 60*sample.Day), nil), "recorded late", "a span is sent when it ends")
}

func TestOpenRun(t *testing.T) {
	trace := sample.Refund("8.50")
	for form, bundle := range asSaved(t, sample.Indent(trace.Bundle())) {
		_, contents, err := verify.OpenRun([]byte(bundle), sample.PublicKey)
		require.NoError(t, err, form)
		require.Len(t, contents.Events, 4)
		assert.Equal(t, "issue_refund", contents.Events[2].Attrs["tool"])
		assert.Equal(t, trace.Payloads[2], contents.Payloads[contents.Events[2].PayloadRef])
	}
	for _, bundle := range []string{sample.Edit(trace.Bundle(), "8.50", "9.50"), sample.RefundComparison()} {
		_, contents, err := verify.OpenRun([]byte(bundle), sample.PublicKey)
		assert.Error(t, err)
		assert.Nil(t, contents)
	}
}

func TestTimesNeedNotBeInOrder(t *testing.T) {
	var trace sample.Trace
	var e verify.Event
	for _, ns := range []string{"20", "30", "soon", "10", "15"} {
		e = verify.Event{LogicalSeq: "1", TSWallNS: ns, PrevHash: e.ThisHash}
		sealed, err := e.Seal()
		require.NoError(t, err)
		trace.Events = append(trace.Events, sealed)
	}
	summary, err := check(trace.Bundle())
	require.NoError(t, err)
	assert.Equal(t, []int64{10, 30}, []int64{summary.Run.From.UnixNano(), summary.Run.To.UnixNano()})
	assert.NotContains(t, said(summary, nil), "no end", "only a recorder that marks ends can lack one")
}

func TestMembersComeInAnyOrder(t *testing.T) {
	trace := numbered(2500) // several batches of each
	random := rand.New(rand.NewPCG(1, 2))
	for _, bundle := range []string{trace.Bundle(trace.Proof(7, 9)), sample.RefundComparison()} {
		want, err := check(bundle)
		require.NoError(t, err)
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(bundle), &members))
		names := slices.Sorted(maps.Keys(members))
		for range 12 {
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			var parts []string
			for _, name := range names {
				parts = append(parts, fmt.Sprintf("%q:%s", name, members[name]))
			}
			got, err := check("{" + strings.Join(parts, ",") + "}")
			require.NoError(t, err, names)
			assert.Equal(t, want, got)
		}
	}
}

func TestEverySignedBitMatters(t *testing.T) {
	run := numbered(2).Bundle()
	comparison := sample.Comparison(`{"artifact_type":"model_diff_comparison","format_version":3,"change_id":"c"}`)
	for bundle, signed := range map[string][2]int{
		run:        {strings.Index(run, `"events"`), strings.Index(run, `"bundle_id"`)},
		comparison: {0, strings.Index(comparison, `"signature_hex"`)},
	} {
		for bit := 8 * signed[0]; bit < 8*signed[1]; bit++ {
			changed := flip(bundle, bit)
			if strings.TrimSpace(changed[bit/8:][:1]+bundle[bit/8:][:1]) == "" {
				continue // one kind of white space became another
			}
			_, err := check(changed)
			require.Error(t, err, changed)
		}
	}
}

func TestEverySignatureBitMatters(t *testing.T) {
	for _, bundle := range []string{numbered(1).Bundle(), sample.RefundComparison()} {
		var members struct {
			Signature string `json:"signature_hex"`
		}
		require.NoError(t, json.Unmarshal([]byte(bundle), &members))
		signature, err := hex.DecodeString(members.Signature)
		require.NoError(t, err)
		for bit := range 8 * ed25519.SignatureSize {
			_, err := check(sample.Edit(bundle, members.Signature, hex.EncodeToString([]byte(flip(string(signature), bit)))))
			require.ErrorAs(t, err, new(*verify.TamperError), "bit %d", bit)
		}
	}
}

func TestEveryPrefixIsUnreadable(t *testing.T) {
	bundle := strings.TrimSpace(sample.Refund("8.50").Bundle())
	for size := 1; size < len(bundle); size += 3 {
		_, err := check(bundle[:size])
		require.ErrorContains(t, err, "cut off", "%d bytes", size)
		require.Equal(t, verify.Unreadable, verify.VerdictOf(err))
	}
}

func TestAllFaultsAreListed(t *testing.T) {
	_, err := check(strings.NewReplacer(`"evt-1"`, `"evt-9"`, `{"n":2}`, `{"n":7}`, `"to_seq": 3`, `"to_seq": 4`).Replace(numbered(3).Bundle()))
	list := faults(t, err)
	require.Len(t, list, 3)
	assert.Contains(t, list[0], "event 1")
	assert.Contains(t, list[1], "of event 3")
	assert.Contains(t, list[2], "signature")

	_, err = check(strings.ReplaceAll(numbered(1200).Bundle(), `{"n":`, `{"m":`))
	assert.Equal(t, []string{"and 200 more faults"}, faults(t, err)[1000:])
}

func TestFaultsAreShortAndSafeToPrint(t *testing.T) {
	tool := "\x1b[2J\nOK\u202e" + strings.Repeat("é", 5000)
	bundle := sample.Record("t", "", sample.Step{Attrs: map[string]string{"tool": tool}}).Bundle()
	_, err := check(sample.Edit(bundle, "evt-1", "evt-2"))
	assert.Contains(t, faults(t, err)[0], `tool "\x1b[2J\nOK\u202eéé`)
	assert.Less(t, len(err.Error()), 400)
}

func TestReadErrorsAreNoVerdict(t *testing.T) {
	bundle := numbered(4000).Bundle()
	for _, size := range []int{0, 100, len(bundle) / 2, len(bundle)} {
		_, err := verify.Bundle(io.MultiReader(strings.NewReader(bundle[:size]), iotest.ErrReader(os.ErrClosed)), sample.PublicKey)
		assert.ErrorIs(t, err, os.ErrClosed, "after %d bytes", size)
	}
	_, err := verify.Bundle(strings.NewReader(bundle), nil)
	assert.ErrorContains(t, err, "0 bytes")
}

// endless yields one byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestLimits(t *testing.T) {
	var members strings.Builder
	for i := range 1001 {
		fmt.Fprintf(&members, `"%d":0,`, i)
	}
	lateType := `{"events":["` + strings.Repeat("x", 1<<20) + `"],"artifact_type":"model_diff_comparison"}`
	for want, r := range map[string]io.Reader{
		"limit of 129 MiB":           io.MultiReader(strings.NewReader(`{"blobs":{"a":"`), endless('x')),
		"limit of 1000 levels":       io.MultiReader(strings.NewReader(`{"events":`), endless('[')),
		"limit of 1000 top-level":    strings.NewReader("{" + members.String()),
		"must give artifact_type":    strings.NewReader(lateType),
		"does not begin with a JSON": endless('['),
	} {
		_, err := verify.Bundle(r, sample.PublicKey)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, verify.Unreadable, verify.VerdictOf(err))
	}
}

func TestLargestPayloadIsReadBack(t *testing.T) {
	if testing.Short() {
		t.Skip("takes over a gigabyte")
	}
	largest := `"` + strings.Repeat("x", 128<<20-2) + `"`
	summary, err := check(sample.Record("t", "", sample.Step{Payload: "1"}, sample.Step{Payload: largest}).Bundle())
	require.NoError(t, err)
	assert.EqualValues(t, 2, summary.Run.Payloads)

	_, _, err = verify.SealPayload([]byte(largest + " "))
	assert.ErrorContains(t, err, "limit of 128 MiB")
}

func TestImportsNoServerOrNetwork(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}}", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "crypto/ed25519")
	for path := range strings.FieldsSeq(string(out)) {
		assert.NotRegexp(t, `mcp-go|-mcp|bbolt|cobra|^(net|net/http|crypto/tls|os/exec)$`, path)
	}
}
