//go:build interop && linux

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// conversationStore returns a store with so many real conversations, all of them read.
func conversationStore(b *testing.B, runs int) string {
	home := prepared(b, fmt.Sprint("conversations-", runs), func(home string) {
		r := startRecorder(b, traceforge)
		sendByTurns(b, runs, &r.receiver)
		require.NoError(b, r.serve.Process.Signal(os.Interrupt))
		_ = r.serve.Wait()
		output(b, "cp", "-a", r.home, home)
	})
	measure(b, 0, "--home", home, "list")
	return home
}

// evict takes the store's file out of the system's cache.
func evict(b *testing.B, home string) {
	f, err := os.Open(filepath.Join(home, "traces.db"))
	require.NoError(b, err)
	defer f.Close()
	require.NoError(b, f.Sync())
	require.NoError(b, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// BenchmarkAnswers times whole commands, each the median of five.
func BenchmarkAnswers(b *testing.B) {
	smaller, larger := conversationStore(b, *benchRuns), conversationStore(b, 10**benchRuns)
	for _, command := range []string{
		"list --sort cost", "list --sort duration", "list --sort errors", "list --repeats 5",
		"stats", "stats --by user,month", "stats --by day,model", "stats --by release",
		"calls", "calls --tool cancel_reservation", "calls --status error --until 2026-05-30",
	} {
		median := func(home string, cold bool) (wall, processor float64) {
			var walls, processors []float64
			for range 5 {
				if cold {
					evict(b, home)
				}
				cmd := exec.Command(traceforge, append(strings.Fields(command), "--home", home)...)
				secs, _ := measureCommand(b, 0, cmd)
				walls = append(walls, secs)
				processors = append(processors, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
			}
			return slices.Sorted(slices.Values(walls))[2], slices.Sorted(slices.Values(processors))[2]
		}
		cold, _ := median(larger, true)
		warm, processor := median(larger, false)
		_, atATenth := median(smaller, false)
		report(b, command, map[string]float64{
			"ms": 1000 * warm, "ms-cold": 1000 * cold, "ms-processor": 1000 * processor, "x-processor-at-a-tenth": processor / atATenth,
		})
	}

	_, atATenth := measure(b, 0, "--home", smaller, "calls", "--json", "--until", "2026-05-29")
	secs, mb := measure(b, 0, "--home", smaller, "calls", "--json")
	report(b, "calls --json", map[string]float64{"s-of-the-smaller": secs, "MB": mb, "MB-for-a-part": atATenth})
}
