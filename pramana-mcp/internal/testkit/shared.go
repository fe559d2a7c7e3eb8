package testkit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
)

// SharedPath returns the absolute path of outside data that lies beside the
// checkout, for a test of a package in internal/. It skips the test without it.
func SharedPath(tb testing.TB, name string) string {
	tb.Helper()
	path, err := filepath.Abs(filepath.Join("../../../../shared", name))
	require.NoError(tb, err)
	if _, err := os.Stat(path); err != nil {
		tb.Skipf("this test needs data that is not part of the project: %v", err)
	}
	return path
}

// SharedJSON decodes the file that [SharedPath] finds.
func SharedJSON[T any](tb testing.TB, name string) (decoded T) {
	tb.Helper()
	data, err := os.ReadFile(SharedPath(tb, name))
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(data, &decoded))
	return decoded
}
