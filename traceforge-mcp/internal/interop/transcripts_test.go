//go:build interop && linux

package interop

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/catalog"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/agenttest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/offlinetest"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/testutil/sharedtest"
)

// TestCopilot runs the real Copilot CLI for two prompts, with the hook in its own
// settings, in a project's settings for Claude Code, and in both.
func TestCopilot(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	own, claudes := []string{"copilot"}, []string{"claude-code", "--file", ".claude/settings.json"}
	bash := func(command string, outcome event.Status) scriptedReply {
		return say("", scriptedCall{"bash", `{"description":"A step","command":"` + command + `"}`, outcome})
	}
	const task = `{"agent_type":"general-purpose","name":"review","description":"Review","mode":"sync","prompt":"` + subtask + `: review it"}`
	for name, installs := range map[string][][]string{"own": {own}, "Claude Code's": {claudes}, "both": {own, claudes}} {
		t.Run(name, func(t *testing.T) {
			s := &agentSession{T: t, agent: codingAgent{name: "copilot"}, home: t.ArtifactDir(), hooked: t.TempDir()}
			s.project = filepath.Join(s.home, "shop")
			output(t, "git", "init", "--quiet", s.project)
			s.model = &scriptedModel{
				main: []scriptedReply{
					bash("echo yes", event.OK), bash("exit 3", event.Error), bash("rm a", event.Denied),
					say("", scriptedCall{"task", task, event.OK}), say("The check fails."), bash("echo yes", event.OK), say("It passes."),
				},
				subagent: []scriptedReply{bash("ls", event.OK), say("It is empty.")},
			}
			model := httptest.NewServer(s.model)
			t.Cleanup(model.Close)
			s.env = []string{
				"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_ALLOW_ALL=true",
				"COPILOT_PROVIDER_TYPE=anthropic", "COPILOT_PROVIDER_BASE_URL=" + model.URL, "COPILOT_PROVIDER_API_KEY=dummy",
				"COPILOT_MODEL=claude-sonnet-4-6",
			}
			for _, install := range installs {
				s.run(append([]string{traceforge, "--home", s.hooked, "hook", "install"}, install...)...)
			}
			copilot := tool(t, "transcripts/node_modules/.bin/copilot")
			s.run(copilot, "--deny-tool", "shell(rm)", "-p", "Check it")
			s.run(copilot, "--continue", "-p", "Again")

			st := catalog.New(s.hooked)
			listed := agenttest.Listed(t, st)
			require.Len(t, listed, 1)
			truth := s.truth(listed[0], "Check it", "Again")
			caughtUp := func() bool { return agenttest.Read(t, st, listed[0]).Tokens == truth.Input+truth.Output }
			assert.Eventually(t, caughtUp, time.Minute, 200*time.Millisecond, "Copilot writes a turn's end after its hooks")
			truth.Check(t, st)
			require.Eventually(t, func() bool { return exec.Command("pgrep", "-f", s.hooked).Run() != nil }, time.Minute, 200*time.Millisecond)

			imported := t.TempDir()
			s.run(traceforge, "--home", imported, "import", filepath.Join(s.home, ".copilot", "session-state"))
			truth.Check(t, catalog.New(imported))
		})
	}
}

// makeTranscripts fills a folder, which can serve as HOME, with sessions of Claude
// Code and Codex over three months.
func makeTranscripts(t testing.TB, home string, megabytes int) {
	output(t, tool(t, "venv/bin/python"), sharedtest.Path(t, "transcripts/make_many.py"), sharedtest.Path(t, "coding-agents"),
		home, strconv.Itoa(megabytes))
}

func ccusage(t testing.TB, home string, args ...string) *exec.Cmd {
	cmd := exec.Command(tool(t, "transcripts/ccusage"), append([]string{"daily", "--offline"}, args...)...)
	cmd.Env = []string{"HOME=" + home, "TZ=UTC"}
	return cmd
}

func importTranscripts(home, store string) *exec.Cmd {
	return exec.Command(traceforge, "--home", store, "import", filepath.Join(home, ".claude"), filepath.Join(home, ".codex"))
}

// Only the tokens are compared, since ccusage lacks the prices of some of the models.
func TestEachDayAgreesWithCcusage(t *testing.T) {
	if !offlinetest.Enter(t) {
		return
	}
	home, store := t.TempDir(), t.TempDir()
	makeTranscripts(t, home, 20)
	theirs, err := ccusage(t, home, "--json").Output()
	require.NoError(t, err)
	require.NoError(t, importTranscripts(home, store).Run())

	want, got := map[string]int64{}, map[string]int64{}
	for day := range gjson.GetBytes(theirs, "daily").Values() {
		want[day.Get("period").Str] = day.Get("totalTokens").Int()
	}
	for day := range gjson.Get(output(t, traceforge, "--home", store, "stats", "--by", "day", "--tz", "UTC", "--json"), "by_day").Values() {
		got[day.Get("name").Str] = day.Get("tokens").Int()
	}
	require.Greater(t, len(want), 80)
	assert.Equal(t, want, got)
}

// BenchmarkTranscriptsBesideCcusage takes the processor time of import and stats, into
// an empty store and then with nothing new, by turns with ccusage on the same files.
func BenchmarkTranscriptsBesideCcusage(b *testing.B) {
	const turns = 3
	home := prepared(b, "many-transcripts", func(home string) { makeTranscripts(b, home, 100) })
	busy := func(commands ...*exec.Cmd) (secs float64) {
		for _, cmd := range commands {
			require.NoError(b, cmd.Run())
			secs += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		}
		return secs
	}
	var theirs, first, again float64
	var store string
	for range turns {
		store = b.TempDir()
		ours := func() float64 {
			return busy(importTranscripts(home, store), exec.Command(traceforge, "--home", store, "stats"))
		}
		theirs += busy(ccusage(b, home))
		first += ours()
		again += ours()
	}
	report(b, "first", map[string]float64{"cpu-s": first / turns, "x-ccusage": first / theirs, "store-MB": folderMB(b, store)})
	report(b, "again", map[string]float64{"cpu-s": again / turns, "x-ccusage": again / theirs})
	search := busy(exec.Command(traceforge, "--home", store, "list", "no-such-word"))
	report(b, "first-search", map[string]float64{"cpu-s": search, "store-MB": folderMB(b, store)})
}
