//go:build interop && linux

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The advice for a damaged store is to restore a backup, which loses writes.
func TestLackOfMemoryIsNotCalledDamage(t *testing.T) {
	home := t.TempDir()
	output(t, traceforge, "--home", home, "key")
	require.NoError(t, os.Truncate(filepath.Join(home, "traces.db"), 8<<30)) // sparse

	said, err := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -v 4000000 && exec "$0" --home "$1" audit`, traceforge, home).CombinedOutput()
	assert.EqualError(t, err, "exit status 2")
	assert.Contains(t, string(said), "open the store: cannot allocate memory")
	assert.NotContains(t, string(said), "damaged")
}
