//go:build interop && linux

package interop

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkPeriod exports and verifies a tenth of the conversations, and then all of them.
func BenchmarkPeriod(b *testing.B) {
	for _, runs := range []int{*benchRuns / 10, *benchRuns} {
		r := startRecorder(b, traceforge)
		sendByTurns(b, runs, &r.receiver)
		folder, key := filepath.Join(b.TempDir(), "month"), filepath.Join(r.home, "public-key.txt")
		verify := func(evidence string) (secs, mb float64) {
			return measureCommand(b, 0, exec.Command(evidenceVerify, evidence, "--pubkey", key))
		}

		exportSecs, exportMB := r.run("export", "-o", folder)
		verifySecs, verifyMB := verify(folder)
		bundles, err := filepath.Glob(filepath.Join(folder, "runs", "*"))
		require.NoError(b, err)
		require.Len(b, bundles, runs)
		oneByOne := seconds(func() {
			for _, bundle := range bundles {
				verify(bundle)
			}
		})
		report(b, fmt.Sprint(runs, "-runs"), map[string]float64{
			"export-s": exportSecs, "export-MB": exportMB, "folder-MB": folderMB(b, folder),
			"verify-s": verifySecs, "verify-MB": verifyMB, "one-by-one-s": oneByOne,
		})
	}
}
