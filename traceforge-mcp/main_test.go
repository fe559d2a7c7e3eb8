package main

import (
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts traceforge-mcp on PATH, for scripts and for tests that need
// real processes.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"traceforge-mcp": main, "post": post})
}

// post is a program to record. Its arguments are addresses, each followed by a body.
// It sends everything through its proxy, even to this machine.
func post() {
	viaProxy := func(*http.Request) (*url.URL, error) { return url.Parse(os.Getenv("HTTP_PROXY")) }
	client := http.Client{Transport: &http.Transport{Proxy: viaProxy}}
	for pair := range slices.Chunk(os.Args[1:], 2) {
		response, err := client.Post(os.ExpandEnv(pair[0]), "application/json", strings.NewReader(pair[1])) //nolint:noctx // it is a program
		if err != nil {
			log.Fatal(err)
		}
		_, _ = io.Copy(os.Stdout, response.Body)
		_ = response.Body.Close()
	}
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
