package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts traceforge-mcp on PATH, for scripts and for tests that need
// real processes.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"traceforge-mcp": main})
}

// TestScripts runs what a user would type, each script on a store of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("TRACEFORGE_HOME", filepath.Join(env.WorkDir, "home"))
			return nil
		},
	})
}
