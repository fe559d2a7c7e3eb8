package main

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/cli"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/modeltest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"agent": main, "traceforge-mcp": func() { os.Exit(cli.Main("test")) }})
}

// programs returns the folder, which is on PATH, of the recorder and the verifier.
func programs(t *testing.T) string {
	recorder, err := exec.LookPath("traceforge-mcp")
	require.NoError(t, err)
	bin := filepath.Dir(recorder)
	built, err := exec.Command("go", "build", "-o", bin, "agent-evidence.example/mcp.git/verify/cmd/evidence-verify").CombinedOutput()
	require.NoError(t, err, "%s", built)
	return bin
}

func TestTheStoryRuns(t *testing.T) {
	require.NoError(t, tell(t.Output(), programs(t), t.TempDir()))
}

func TestTheREADMETellsTheStory(t *testing.T) {
	readme, err := os.ReadFile(filepath.Join(sharedtest.Checkout(t), "README.md"))
	require.NoError(t, err)
	told := strings.Join(strings.Fields(strings.ReplaceAll(string(readme), "\\\n", "")), " ")
	for _, s := range story {
		if !s.aside {
			assert.Contains(t, told, s.command)
		}
	}
}

// TestScripts runs what a user would type, on the demo's agent and model. In a script,
// "requests N" checks how many the model has had since the last check, unless N is "any".
// "outage" ends the model's server.
func TestScripts(t *testing.T) {
	type provider struct {
		server   *httptest.Server
		requests atomic.Int64
		// arrived, if set, is called with the number of each request.
		arrived atomic.Pointer[func(int64)]
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			p := new(provider)
			p.server = httptest.NewServer(modeltest.Script(func(q modeltest.Question) []chat.Part {
				n := p.requests.Add(1)
				if arrived := p.arrived.Load(); arrived != nil {
					(*arrived)(n)
				}
				return model(q)
			}))
			env.Defer(p.server.Close)
			env.Values["provider"] = p
			env.Vars = append(append(env.Vars, "TRACEFORGE_HOME="+filepath.Join(env.WorkDir, "store")), modeltest.Environment(p.server.URL)...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"requests": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := strconv.FormatInt(ts.Value("provider").(*provider).requests.Swap(0), 10); got != args[0] && args[0] != "any" {
					ts.Fatalf("the model had %s requests", got)
				}
			},
			"outage": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Value("provider").(*provider).server.Close() },
			// "trace NAME" sets a variable to the trace that the last command recorded.
			"trace": func(ts *testscript.TestScript, _ bool, args []string) {
				_, rest, _ := strings.Cut(ts.ReadFile("stderr"), "as trace ")
				ts.Setenv(args[0], strings.Fields(rest)[0])
			},
			// "comparison NAME" sets a variable to the id in the JSON that the last command printed.
			"comparison": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], gjson.Get(ts.ReadFile("stdout"), "comparison_id").Str)
			},
			// "killed N COMMAND..." kills a command outright as the model gets its Nth request.
			"killed": func(ts *testscript.TestScript, _ bool, args []string) {
				p := ts.Value("provider").(*provider)
				ctx, kill := context.WithCancel(t.Context())
				defer kill()
				cmd, ended := exec.CommandContext(ctx, args[1], args[2:]...), make(chan struct{})
				cmd.Dir, cmd.Env = ts.MkAbs("."), append(modeltest.Environment(p.server.URL), "TRACEFORGE_HOME="+ts.Getenv("TRACEFORGE_HOME"))
				p.arrived.Store(new(func(n int64) {
					if strconv.FormatInt(n, 10) == args[0] {
						kill()
						<-ended
					}
				}))
				err := cmd.Run()
				p.arrived.Store(nil)
				close(ended)
				if err == nil {
					ts.Fatalf("it was not killed")
				}
			},
			// "exits N COMMAND..." is exec for a command that must have that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
					ts.Fatalf("it ended with %v", err)
				}
			},
		},
	})
}
