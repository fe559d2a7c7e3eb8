//go:build interop

// Package interop tests and measures the built pramana-mcp beside other people's
// programs, which it finds in $TOOLS.
package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"agent-evidence.example/mcp.git/pramana-mcp/internal/standin"
)

const stampedVersion = "v0.0.0-interop"

// ours is the path of the program under test.
var ours string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "pramana-interop")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	ours = filepath.Join(dir, "pramana-mcp")
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-X main.version="+stampedVersion, "-o", ours, "../..")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

func tool(tb testing.TB, name string) string {
	tb.Helper()
	require.NotEmpty(tb, os.Getenv("TOOLS"), "TOOLS is not set; run make interop")
	path := filepath.Join(os.Getenv("TOOLS"), name)
	_, err := os.Stat(path)
	require.NoError(tb, err, "run make tools")
	return path
}

func original(tb testing.TB) string {
	tb.Helper()
	return tool(tb, "venv/bin/pramana-mcp")
}

func startAPI(tb testing.TB, account *standin.Account, options standin.Options) *standin.Server {
	tb.Helper()
	api := standin.Start(account, options)
	tb.Cleanup(api.Close)
	return api
}

func TestTheStampedVersionIsReported(t *testing.T) {
	out, err := exec.Command(ours, "--version").Output()
	require.NoError(t, err)
	assert.Equal(t, "pramana-mcp "+stampedVersion+"\n", string(out))
}
