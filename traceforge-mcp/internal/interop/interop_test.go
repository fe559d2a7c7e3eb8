//go:build interop || jaeger

// Package interop runs the built programs against other people's software.
// `make interop` installs that software and names its folder in $TOOLS.
package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The paths of the built programs.
var traceforge, evidenceVerify string

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	bin, err := os.MkdirTemp("", "traceforge-interop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	build := exec.Command("go", "build", "-o", bin, "../..", "agent-evidence.example/mcp.git/verify/cmd/evidence-verify")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	traceforge, evidenceVerify = filepath.Join(bin, "traceforge-mcp"), filepath.Join(bin, "evidence-verify")
	if code := m.Run(); code != 0 {
		return fmt.Errorf("exit code %d", code)
	}
	return nil
}

// tool returns the path of something under $TOOLS.
func tool(t testing.TB, path string) string {
	t.Helper()
	require.NotEmpty(t, os.Getenv("TOOLS"), "run this with `make interop`")
	path = filepath.Join(os.Getenv("TOOLS"), path)
	_, err := os.Stat(path)
	require.NoError(t, err)
	return path
}

// output runs a program that must succeed, and returns its standard output.
func output(t testing.TB, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err, "%s %q\n%s", program, args, out)
	return string(out)
}

// requireBothVerifiersAccept exports a trace of the store in home, and checks
// the bundle with our verifier and with Pramana's.
func requireBothVerifiersAccept(t testing.TB, home, traceID string) {
	t.Helper()
	bundle, key := filepath.Join(t.TempDir(), "bundle.json"), filepath.Join(home, "public-key.txt")
	output(t, traceforge, "--home", home, "export", traceID, "-o", bundle)
	for _, verifier := range []string{evidenceVerify, tool(t, "venv/bin/pramana-verify")} {
		require.Regexp(t, `^OK — \d+ event`, output(t, verifier, bundle, "--pubkey", key))
	}
}
