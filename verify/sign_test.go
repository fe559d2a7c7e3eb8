package verify_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"agent-evidence.example/mcp.git/verify"
	"agent-evidence.example/mcp.git/verify/internal/sample"
)

func TestOpenEventInvertsSeal(t *testing.T) {
	events := rapid.Make[verify.Event]()
	for seed := range 200 {
		e := events.Example(seed)
		sealed, err := e.Seal()
		require.NoError(t, err)
		canonical, _, err := verify.SealPayload(sealed)
		require.NoError(t, err)
		require.Equal(t, string(canonical), string(sealed))
		opened, err := verify.OpenEvent(sealed)
		require.NoError(t, err)
		require.Equal(t, e, opened)
	}
}

func TestSealRefusesInvalidText(t *testing.T) {
	_, err := (&verify.Event{Attrs: map[string]string{"tool": "\xff"}}).Seal()
	assert.ErrorContains(t, err, "UTF-8")
	_, _, err = verify.SealPayload([]byte(`{"a":1,"a":2}`))
	assert.ErrorContains(t, err, "twice")
	_, err = verify.LeafHash(strings.Repeat("A", 64))
	assert.ErrorContains(t, err, "lower-case")
}

func TestEveryBitOfASealedEventMatters(t *testing.T) {
	sealed := string(sample.Refund("1").Events[2])
	for bit := range 8 * len(sealed) {
		for _, damaged := range []string{flip(sealed, bit), sealed[:bit/8], sealed[:bit/8] + " " + sealed[bit/8:]} {
			_, err := verify.OpenEvent([]byte(damaged))
			require.ErrorAs(t, err, new(*verify.TamperError), damaged)
		}
	}
	e, _ := verify.OpenEvent([]byte(sample.Edit(sealed, "issue_refund", "look_up")))
	assert.Equal(t, "evt-3", e.EventID, "a damaged event can still be named")
}

func FuzzOpenEvent(f *testing.F) {
	f.Add(sample.Refund("1").Events[2])
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if e, err := verify.OpenEvent(sealed); err == nil {
			again, err := e.Seal()
			require.NoError(t, err)
			require.Equal(t, sealed, again)
		}
	})
}

func TestSignRunWritesEachItemOnALine(t *testing.T) {
	trace := sample.Refund("8.50")
	lines := strings.Split(strings.ReplaceAll(trace.Bundle(), ",\n", "\n"), "\n")
	for _, event := range trace.Events {
		assert.Contains(t, lines, string(event))
	}
	for _, payload := range trace.Payloads {
		assert.Contains(t, lines, fmt.Sprintf("%q: %s", verify.PayloadRef(payload), payload))
	}
}

func TestSignRunRefuses(t *testing.T) {
	good := numbered(3)
	run := func(events, payloads [][]byte, proofs ...verify.Proof) verify.Run {
		return (&sample.Trace{Events: events, Payloads: payloads}).Run(proofs...)
	}
	last, err := verify.OpenEvent(good.Events[2])
	require.NoError(t, err)
	foreign := sample.Record("other", last.ThisHash, sample.Step{}).Events
	failing, failingProofs := good.Run(), good.Run()
	failing.Payloads = func(yield func([]byte, error) bool) { yield(nil, errors.New("disk failed")) }
	failingProofs.Proofs = func() ([]verify.Proof, error) { return nil, errors.New("no proof") }

	for want, run := range map[string]verify.Run{
		"at least one event":      {},
		"event 2 does not follow": run([][]byte{good.Events[0], good.Events[2]}, nil),
		"event 1: tampered":       run([][]byte{[]byte("{}")}, nil),
		"another trace":           run(slices.Concat(good.Events, foreign), nil),
		"is missing":              run(good.Events, good.Payloads[1:]),
		"no event refers":         run(good.Events[:2], good.Payloads),
		"given twice":             run(good.Events, slices.Repeat(good.Payloads, 2)),
		"for event 4 of 3":        good.Run(verify.Proof{Event: 4}),
		"disk failed":             failing,
		"no proof":                failingProofs,
	} {
		var out strings.Builder
		_, err := verify.SignRun(&out, sample.Key, run)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, out.String(), "signature_hex")
	}
}

func TestSignRunReportsAFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	r.CloseWithError(os.ErrClosed)
	_, err := verify.SignRun(w, sample.Key, numbered(1).Run())
	assert.ErrorIs(t, err, os.ErrClosed)
}

func TestSignRunGoesOnPastWhatItMatches(t *testing.T) {
	summary, err := check(numbered(1<<16 + 2).Bundle())
	require.NoError(t, err)
	assert.EqualValues(t, 1<<16+2, summary.Run.Payloads)
}

func BenchmarkSeal(b *testing.B) {
	e, err := verify.OpenEvent(sample.Refund("1").Events[2])
	require.NoError(b, err)
	for b.Loop() {
		_, err = e.Seal()
	}
	require.NoError(b, err)
}

func BenchmarkOpenEvent(b *testing.B) {
	sealed := sample.Refund("1").Events[2]
	var err error
	for b.Loop() {
		_, err = verify.OpenEvent(sealed)
	}
	require.NoError(b, err)
}
