package token

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/redact"
)

func TestTokenIsMadeOnce(t *testing.T) {
	t.Setenv(Variable, "")
	home := filepath.Join(t.TempDir(), "new")
	tokens := make([]string, 8)
	var servers sync.WaitGroup
	for i := range tokens {
		servers.Go(func() { tokens[i], _, _ = Own(home) })
	}
	servers.Wait()

	kept, path, err := Own(home)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, len(kept), 26)
	assert.Equal(t, []string{kept}, slices.Compact(tokens))
	if info, err := os.Stat(path); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
}

func TestTokenAsPeopleSaveIt(t *testing.T) {
	t.Setenv(Variable, "")
	home := t.TempDir()
	read := func(content string) (string, error) {
		require.NoError(t, os.WriteFile(filepath.Join(home, "token"), []byte(content), 0o600))
		got, _, err := Own(home)
		return got, err
	}
	for _, content := range []string{"ab", " ab\r\n\r\n", "\uFEFFab", "\xff\xfea\x00b\x00\n\x00"} {
		got, err := read(content)
		assert.NoError(t, err)
		assert.Equal(t, "ab", got)
	}
	for _, content := range []string{"", "hunter2 hunter2"} {
		_, err := read(content)
		require.ErrorContains(t, err, "must hold one word")
		assert.NotContains(t, err.Error(), "hunter2")
	}

	t.Setenv(Variable, "from-the-environment\n")
	got, path, err := Own(home)
	require.NoError(t, err)
	assert.Equal(t, []string{"from-the-environment", ""}, []string{got, path})
}

func TestEveryTokenIsKnownToTheRedactor(t *testing.T) {
	home := t.TempDir()
	t.Setenv(Variable, "given-to-the-server-alone")
	given, _, err := Own(home)
	require.NoError(t, err)
	t.Setenv(Variable, "")
	require.NoError(t, os.WriteFile(filepath.Join(home, "token"), []byte("written-by-a-person\n"), 0o600))
	written, _, err := Own(home)
	require.NoError(t, err)
	named, err := In(home).Add("ada", "read")
	require.NoError(t, err)
	elsewhere, _, err := Own(t.TempDir())
	require.NoError(t, err)

	clean, err := redact.Text(home)
	require.NoError(t, err)
	for _, token := range []string{given, written, named, named[len(redact.TokenPrefix):], elsewhere} {
		assert.Equal(t, "[REDACTED:traceforge-token]", clean(token))
	}
}
