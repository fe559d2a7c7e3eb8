package main

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestTeam runs the commands of people who have only a server's address and a token.
func TestTeam(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Files:               []string{"testdata/team.txtar"},
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("TRACEFORGE_HOME", filepath.Join(env.WorkDir, "laptop"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"serve": startServer, "as": useToken},
	})
}

// startServer serves the store in the folder "server", and sets TRACEFORGE_URL.
func startServer(ts *testscript.TestScript, _ bool, _ []string) {
	cmd := exec.Command("traceforge-mcp", "serve", "--listen", "127.0.0.1:0", "--home", ts.MkAbs("server"))
	stdout, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	ts.Check(err)
	ts.Setenv("TRACEFORGE_URL", "http://"+strings.TrimSpace(strings.TrimPrefix(line, "Listening on ")))
}

// useToken takes the token in the file that its argument names.
func useToken(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("TRACEFORGE_TOKEN", strings.TrimSpace(ts.ReadFile(args[0])))
}
