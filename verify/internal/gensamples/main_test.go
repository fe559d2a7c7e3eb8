package main

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommittedFilesAreCurrent(t *testing.T) {
	fresh := t.TempDir()
	require.NoError(t, write(fresh))
	committed := readAll(t, "../../../evidence-samples")
	delete(committed, "FORMAT.md")
	for name, content := range readAll(t, fresh) {
		assert.Equal(t, content, committed[name], "%s is stale; run go -C verify run ./internal/gensamples ../evidence-samples", name)
		delete(committed, name)
	}
	for name := range committed {
		t.Errorf("%s is no longer generated; remove it", name)
	}
}

func readAll(t *testing.T, dir string) map[string]string {
	contents, root := map[string]string{}, os.DirFS(dir)
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, name)
		contents[name] = string(data)
		return err
	}))
	return contents
}
