package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/verify/internal/sample"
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

func TestWorkedExampleIsTheSample(t *testing.T) {
	spec, samples := readAll(t, "../../../evidence-samples")["FORMAT.md"], files()
	assert.Contains(t, spec, samples["sample-checkpoint.txt"])

	blocks := regexp.MustCompile("```json\n(.*)\n```").FindAllStringSubmatch(spec, -1)
	require.Len(t, blocks, 2)
	event, message := []byte(blocks[0][1]), []byte(blocks[1][1])
	assert.Contains(t, samples["production-run.json"], fmt.Sprintf(`"this_hash": "%x"`, sha256.Sum256(event)))
	assert.Contains(t, samples["production-run.json"], fmt.Sprintf(`"signature_hex": "%x"`, ed25519.Sign(sample.Key, message)))
}
