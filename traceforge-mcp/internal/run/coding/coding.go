// Package coding knows the coding agents: what each hands to a hook, writes in its
// transcript and sends as telemetry, and how those reports of one session fit
// together. Each agent is a file with one [Agent] in it, and a line in [agents].
package coding

import (
	"slices"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

// The coding agents, by the ids that their sessions are recorded under.
const (
	ClaudeCode = "claude-code"
	Codex      = "codex"
	GeminiCLI  = "gemini-cli"
	Cursor     = "cursor"
	Copilot    = "copilot"
)

// Agent is all that is known of one coding agent. A part is nil if it has none.
type Agent struct {
	ID string

	// sentHook reports whether a hook's event bears the agent's marks.
	sentHook func(Hook) bool
	// FailureBlocks says that the agent refuses a tool call if its hook fails, and
	// WritesLate that a turn may reach its transcript only after the hooks have run.
	FailureBlocks, WritesLate bool
	// labelHook gives one of the agent's own events the members and the name, in lower
	// case, of the common one that it amounts to.
	labelHook func(h *Hook, d *event.Draft, name string) string
	// hookStatus says how a call went that a hook reports as done.
	hookStatus func(tool string, response gjson.Result) event.Status
	// readHook adds to what is read from the hooks of all agents.
	readHook func(*record, facts)

	Transcript *Format

	sentTelemetry func(*record) bool
	readTelemetry func(*record) facts

	// settle is the agent's part of [Settle].
	settle func([]Report)
}

// agents lists them all. Where an event fits several, it is the first one's.
var agents = []*Agent{&cursor, &copilot, &codex, &claudeCode, &geminiCLI}

func findAgent(fits func(*Agent) bool) *Agent {
	if i := slices.IndexFunc(agents, fits); i >= 0 {
		return agents[i]
	}
	return nil
}

func agentNamed(id string) *Agent {
	return findAgent(func(a *Agent) bool { return a.ID == id })
}

type record = dialect.Record

// Read is [dialect.Read] for any event, a coding agent's among them.
func Read(e *event.Event, c *event.Content, pool *chat.Pool) *dialect.Facts {
	r := dialect.Decode(e, c, pool)
	var agent *Agent
	var f facts
	switch sealed := r.Form() == dialect.Sealed; {
	case sealed && e.Channel == event.Hook && r.Content().Metadata != "":
		agent, f = readHook(r)
	case sealed && e.Channel == event.Transcript && r.Content().Metadata != "":
		agent, f = readLine(r)
	case sealed && (e.Channel == event.Proxy || e.Channel == event.Hook) && e.CallID != "":
		return readProxied(r)
	case sealed || r.Restored():
		return r.Read()
	default:
		agent = findAgent(func(a *Agent) bool { return a.sentTelemetry != nil && a.sentTelemetry(r) })
		if agent == nil {
			return r.Read()
		}
		f = agent.readTelemetry(r)
	}
	f.agent = agent
	return f.Facts
}
