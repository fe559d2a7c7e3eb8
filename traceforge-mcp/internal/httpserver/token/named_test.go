package token

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/caller"
)

func TestOnlyAHashIsKept(t *testing.T) {
	home := t.TempDir()
	made, err := In(home).Add("dana@shop.example", caller.Reviewer)
	require.NoError(t, err)
	holder, err := In(home).Find(HashOf(made))
	require.NoError(t, err)
	assert.Equal(t, []any{"dana@shop.example", caller.Reviewer}, []any{holder.Name, holder.Role})

	require.NoError(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		assert.NotContains(t, path+string(content), strings.TrimPrefix(made, "tfk_"))
		return err
	}))
}

func TestNoTwoSendersShareAName(t *testing.T) {
	tokens := In(filepath.Join(t.TempDir(), "new"))
	var adding sync.WaitGroup
	for _, name := range []string{"dana", "dana", "Dana", "DANA"} {
		adding.Go(func() { _, _ = tokens.Add(name, caller.Reader) })
	}
	adding.Wait()
	for _, name := range []string{"", "Admin", "d\u0430na", "dana (for lee)", "../dana", strings.Repeat("a", maxName+1)} {
		_, err := tokens.Add(name, caller.Reader)
		assert.ErrorContains(t, err, "name", name)
	}
	holders, err := tokens.List()
	require.NoError(t, err)
	assert.Len(t, holders, 1)
}

func TestADamagedFileOpensNothingAndBlocksNoRevoking(t *testing.T) {
	tokens := In(t.TempDir())
	_, err := tokens.Add("lee", caller.Recorder)
	require.NoError(t, err)
	damaged := HashOf("damaged")
	require.NoError(t, os.WriteFile(tokens.path(damaged), []byte(`{"name":"","role":"admin"}`), 0o600))
	_, err = tokens.Find(damaged)
	require.ErrorContains(t, err, "is damaged")

	require.NoError(t, tokens.Revoke("lee"))
	holders, err := tokens.List()
	require.ErrorContains(t, err, "is damaged")
	assert.Empty(t, holders)
}
