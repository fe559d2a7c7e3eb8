//go:build interop && linux

package interop

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// TestCodingAgents runs each real agent for two prompts and a fork, with the hook
// installed and the telemetry set as docs/record/hooks.md says. Every channel must then
// tell what the scripted model saw. With -artifacts, what the agents sent is kept.
func TestCodingAgents(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	for _, agent := range codingAgents {
		for _, team := range []bool{false, true} {
			t.Run(agent.name+map[bool]string{false: "/alone", true: "/team"}[team], func(t *testing.T) {
				s := newAgentSession(t, agent, team)
				id := s.prompt("Check the project")
				if agent.compact != "" {
					s.prompt(agent.compact, append(agent.resume, id)...)
				}
				s.prompt("Check it again", append(agent.resume, id)...)
				sessions := []agenttest.Truth{s.truth(id, "Check the project", "Check it again")}
				sessions[0].Cost = s.stated
				if agent.fork != nil {
					s.model.main = []scriptedReply{say("There is no other.")}
					fork := s.prompt("Try another way", append(agent.fork, id)...)
					sessions = append(sessions, s.truth(fork, "Try another way"))
				}
				s.check(sessions)
			})
		}
	}
}

// agentSession is a fresh home and project for one agent, with a scripted model
// and a server for its telemetry.
type agentSession struct {
	*testing.T
	agent         codingAgent
	model         *scriptedModel
	home, project string
	env           []string
	exports       string // shell commands
	// The server records to the store in served. So does the hook of a team, whose
	// telemetry has no content. Otherwise it records to that in hooked.
	team                   bool
	hooked, served, server string
	// stated is the cost that the agent last printed, if it prints one.
	stated float64
}

const agentToken = "a-token-for-the-agents-of-this-test"

func newAgentSession(t *testing.T, agent codingAgent, team bool) *agentSession {
	s := &agentSession{T: t, agent: agent, team: team, home: t.ArtifactDir(), hooked: t.TempDir(), served: t.TempDir()}
	s.project = filepath.Join(s.home, "shop")
	s.write("shop/check.py", "raise SystemExit(1)\n")
	output(t, "git", "init", "--quiet", "--initial-branch", "fix-cart", s.project)

	s.model = &scriptedModel{main: agent.main, subagent: agent.subagent, project: s.project}
	model := httptest.NewServer(s.model)
	t.Cleanup(model.Close)
	t.Setenv("TRACEFORGE_TOKEN", agentToken)
	s.server, _ = startServe(t, s.served)
	local := strings.NewReplacer("MODEL/", model.URL+"/", "=MODEL", "="+model.URL,
		"http://127.0.0.1:4318", s.copyingProxy(), "Bearer TOKEN", "Bearer "+agentToken)

	// Codex refuses a home inside the temporary folder, so that is put elsewhere.
	s.env = []string{
		"HOME=" + s.home, "TMPDIR=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "USER=ada",
		"ANTHROPIC_BASE_URL=" + model.URL, "OPENAI_BASE_URL=" + model.URL, "PRAMANA_API_URL=" + model.URL,
	}
	for _, variable := range agent.env {
		s.env = append(s.env, local.Replace(variable))
	}
	files := maps.Clone(agent.files)
	page, err := os.ReadFile(filepath.Join(sharedtest.Checkout(t), "docs", "record", "hooks.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)<!-- telemetry: "+agent.name+" -->\n```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		language, settings := block[1], block[2]
		if team {
			settings = strings.Replace(settings, agent.private[0], agent.private[1], 1)
		}
		switch language {
		case "sh":
			s.exports += local.Replace(settings)
		case "json":
			files[agent.telemetry] = strings.TrimSuffix(files[agent.telemetry], "}") + "," + settings[1:]
		default:
			files[agent.telemetry] += settings
		}
	}
	for name, text := range files {
		s.write(name, local.Replace(text))
	}

	install := []string{traceforge, "hook", "install", agent.name, "--home", s.hooked}
	if team {
		install = append([]string{"env", "TRACEFORGE_URL=" + s.server, "TRACEFORGE_TOKEN=" + agentToken}, install...)
	}
	s.run(install...)
	s.addCopyingHook()
	assert.Contains(t, s.run(install...), "already")
	return s
}

func (s *agentSession) write(name, text string) {
	path := filepath.Join(s.home, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s, os.WriteFile(path, []byte(text), 0o600))
}

// addCopyingHook puts a hook beside each of ours that keeps its input in a file.
func (s *agentSession) addCopyingHook() {
	path := filepath.Join(s.home, s.agent.hooks)
	settings, err := os.ReadFile(path)
	require.NoError(s, err)
	copier := fmt.Sprintf(`{"type":"command","command":"cat >$(mktemp %s/hook-$(date +%%s%%N)-XXXX)"},`, s.home)
	require.NoError(s, os.WriteFile(path, bytes.ReplaceAll(settings, []byte(`"hooks": [`), []byte(`"hooks": [`+copier)), 0o600))
}

// copyingProxy returns an address that leads to the server, and keeps each
// request's body in otlp.jsonl.
func (s *agentSession) copyingProxy() string {
	server, err := url.Parse(s.server)
	require.NoError(s, err)
	copies, err := os.Create(filepath.Join(s.home, "otlp.jsonl"))
	require.NoError(s, err)
	var writing sync.Mutex
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			body, _ := io.ReadAll(r.In.Body)
			r.SetURL(server)
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
			writing.Lock()
			defer writing.Unlock()
			if r.In.URL.Path != "/v1/metrics" {
				fmt.Fprintf(copies, "%s\n", gjson.GetBytes(body, "@ugly").Raw)
			}
		},
		ModifyResponse: func(r *http.Response) error {
			assert.Equal(s, http.StatusOK, r.StatusCode, r.Request.URL.Path)
			return nil
		},
	})
	s.Cleanup(func() { proxy.Close(); copies.Close() })
	return proxy.URL
}

// run runs a program in the project, with the agent's environment.
func (s *agentSession) run(command ...string) string {
	cmd := exec.CommandContext(s.Context(), "sh", append([]string{"-c", s.exports + `exec "$@"`, "sh"}, command...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = s.project, s.env, &stderr
	out, err := cmd.Output()
	require.NoError(s, err, "%q\n%s\n%s", command, out, &stderr)
	assert.NotRegexp(s, `(?i)clamp|hook.*(failed|timed out)`, string(out)+stderr.String(), "the agent has no complaint about the hook")
	return string(out)
}

// prompt runs the agent for one turn, and returns the session's id.
func (s *agentSession) prompt(prompt string, more ...string) string {
	program := tool(s, "agents/node_modules/"+s.agent.program)
	said := s.run(slices.Concat([]string{program}, s.agent.command, more, []string{s.agent.promptFlag, prompt})...)
	id := gjson.Get(said, s.agent.sessionField).Str
	require.NotEmpty(s, id, said)
	s.stated = gjson.Get(said, "total_cost_usd").Float()
	return id
}

// truth returns what the model has served since it was last asked.
func (s *agentSession) truth(id string, prompts ...string) agenttest.Truth {
	s.model.Lock()
	defer s.model.Unlock()
	require.Empty(s, append(s.model.main, s.model.subagent...), "the agent has asked for every reply")
	truth := s.model.truth
	truth.Agent, truth.Session, truth.Prompts, s.model.truth = s.agent.name, id, prompts, agenttest.Truth{}
	return truth
}

// check compares the stores that the agent has filled with the truth, and then
// stores that are given what it sent in other orders.
func (s *agentSession) check(sessions []agenttest.Truth) {
	compare := func(name string, st *catalog.Store, whole bool) {
		s.Run(name, func(t *testing.T) {
			assert.Len(t, agenttest.Listed(t, st), len(sessions))
			for _, truth := range sessions {
				if !whole {
					truth.CheckSpend(t, st)
				} else if r := truth.Check(t, st); slices.Contains(r.Channels, event.Hook) {
					assert.Equal(t, []string{"shop", "fix-cart", "ada"}, []string{r.Project, r.Branch, r.User})
				}
			}
		})
	}
	if s.team {
		s.run(traceforge, "hook", "flush", "--home", s.hooked, "--url", s.server)
		assert.NoFileExists(s, filepath.Join(s.hooked, "traces.db"))
	} else {
		compare("hook", catalog.New(s.hooked), true)
		requireBothVerifiersAccept(s, s.hooked, sessions[0].Session)
	}
	compare("server", catalog.New(s.served), s.team)

	events, err := filepath.Glob(filepath.Join(s.home, "hook-*"))
	require.NoError(s, err)
	s.write("hooks.jsonl", output(s, "awk", append([]string{"1"}, events...)...))
	transcripts := filepath.Join(s.home, s.agent.transcripts)
	capture := agenttest.Capture{
		Hooks: filepath.Join(s.home, "hooks.jsonl"), OTLP: filepath.Join(s.home, "otlp.jsonl"), Transcripts: transcripts, Named: transcripts,
	}
	s.Setenv("USER", "ada")
	for _, order := range []string{"t", "oth", "hoto"} {
		st := agenttest.NewStore(s)
		capture.Feed(s, st, order)
		compare(order, st, true)
	}
}
