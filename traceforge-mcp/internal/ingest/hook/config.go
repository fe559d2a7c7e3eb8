package hook

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/text"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ledger"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/coding"
)

// timeout outlasts the wait for the store, so that a busy store is reported by
// the hook, and not hidden by the agent killing it. It is in seconds.
const timeout = int(3 * ledger.LockTimeout / time.Second)

// codexEndTimeout is the most that Codex allows for SessionEnd. It warns about
// more at every start.
const codexEndTimeout = 3

// Agent is a coding agent that runs hooks.
type Agent struct {
	ID string
	// Next is what the user has left to do once the hook is in the settings.
	Next string

	// The agent keeps its settings in file, inside folder in the user's home,
	// unless the variable folderVar moves the folder or homeVar the home.
	folder, file, folderVar, homeVar string
	// transcript is a session's, in that folder, for an agent whose events do not all name it.
	transcript string
	// flat settings have a version, and list handlers with no groups around them.
	flat bool
	// toolEvents take a matcher, and events do not.
	toolEvents, events string
	handler            func(event string, command []string) handler
}

var agents = []Agent{
	{
		ID: coding.ClaudeCode, folder: ".claude", file: "settings.json", folderVar: "CLAUDE_CONFIG_DIR",
		toolEvents: "PreToolUse PermissionRequest PermissionDenied PostToolUse PostToolUseFailure",
		events:     "SessionStart UserPromptSubmit PostToolBatch SubagentStart SubagentStop Stop StopFailure ConfigChange SessionEnd",
		handler: func(_ string, command []string) handler {
			// Copilot reads a project's settings too, and would run the program without
			// its "args". But no way to quote suits both of the shells on Windows.
			line := shellLine(command)
			if runtime.GOOS == "windows" {
				line = strings.ReplaceAll(line, `\`, "/")
				if strings.Contains(line, `"`) {
					return handler{Type: "command", Command: command[0], Args: command[1:], Timeout: timeout}
				}
			}
			return handler{Type: "command", Command: line, Timeout: timeout}
		},
	},
	{
		ID: coding.Codex, folder: ".codex", file: "hooks.json", folderVar: "CODEX_HOME",
		Next:       "Codex runs a hook only once you trust it: start Codex and review the new hooks.",
		toolEvents: "PreToolUse PermissionRequest PostToolUse",
		events:     "SessionStart UserPromptSubmit SubagentStart SubagentStop Stop SessionEnd",
		handler: func(event string, command []string) handler {
			h := handler{Type: "command", Command: shellLine(command), Timeout: timeout}
			if event == "SessionEnd" {
				h.Timeout = codexEndTimeout
			}
			return h
		},
	},
	{
		ID: coding.GeminiCLI, folder: ".gemini", file: "settings.json", homeVar: "GEMINI_CLI_HOME",
		toolEvents: "BeforeTool AfterTool",
		events:     "SessionStart BeforeAgent AfterAgent SessionEnd",
		handler: func(_ string, command []string) handler {
			return handler{Type: "command", Command: powerShellSafe(shellLine(command)), Timeout: timeout * 1000}
		},
	},
	{
		ID: coding.Cursor, folder: ".cursor", file: "hooks.json", flat: true,
		// preToolUse and subagentStart ask for a permission, and silence may be taken for a refusal.
		events: "sessionStart beforeSubmitPrompt postToolUse postToolUseFailure subagentStop afterAgentResponse stop sessionEnd",
		handler: func(_ string, command []string) handler {
			return handler{Command: shellLine(command), Timeout: timeout}
		},
	},
	{
		ID: coding.Copilot, folder: ".copilot", file: "hooks/traceforge.json", folderVar: "COPILOT_HOME", flat: true,
		transcript: "session-state/%s/events.jsonl",
		events: "sessionStart userPromptSubmitted preToolUse postToolUse postToolUseFailure subagentStart subagentStop " +
			"errorOccurred agentStop sessionEnd",
		handler: func(_ string, command []string) handler {
			// Copilot refuses a tool call whose hook exits with any error.
			line := shellLine(command) + "; exit 0"
			return handler{Type: "command", Bash: line, PowerShell: "& " + line, TimeoutSec: timeout}
		},
	},
}

// AgentIDs lists the agents that [Find] knows.
func AgentIDs() (ids []string) {
	for _, a := range agents {
		ids = append(ids, a.ID)
	}
	return ids
}

// Find returns the agent with the given id, or with that program's name.
func Find(name string) (Agent, error) {
	bare := func(s string) string {
		return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(s), "-cli"), "-code")
	}
	i := slices.IndexFunc(agents, func(a Agent) bool { return bare(a.ID) == bare(name) })
	if i < 0 {
		return Agent{}, fmt.Errorf("unknown agent %q; choose one of %s", name, strings.Join(AgentIDs(), ", "))
	}
	return agents[i], nil
}

// SettingsFile returns the path of the user's own settings for the agent.
func (a Agent) SettingsFile() (string, error) { return a.inFolder(a.file) }

// usualTranscript returns the path of a session's transcript, if it lies where its
// agent keeps them, and otherwise "".
func usualTranscript(agentID, session string) string {
	a, _ := Find(agentID)
	if a.transcript == "" || session != filepath.Base(session) {
		return ""
	}
	path, _ := a.inFolder(fmt.Sprintf(a.transcript, session))
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func (a Agent) inFolder(file string) (path string, err error) {
	folder, home := os.Getenv(a.folderVar), os.Getenv(a.homeVar)
	if folder == "" && home == "" {
		home, err = os.UserHomeDir()
	}
	return filepath.Join(cmp.Or(folder, filepath.Join(home, a.folder)), file), err
}

// entry is one element of an event's list in the settings: a handler, or a
// group of them.
type entry struct {
	Matcher string    `json:"matcher,omitzero"`
	Hooks   []handler `json:"hooks,omitzero"`
	handler
}

type handler struct {
	Type       string   `json:"type,omitzero"`
	Command    string   `json:"command,omitzero"`
	Args       []string `json:"args,omitzero"`
	Bash       string   `json:"bash,omitzero"`
	PowerShell string   `json:"powershell,omitzero"`
	Timeout    int      `json:"timeout,omitzero"`
	TimeoutSec int      `json:"timeoutSec,omitzero"`
}

func (a Agent) eventNames() []string { return strings.Fields(a.events + " " + a.toolEvents) }

// entry returns what makes the agent run command on the named event.
func (a Agent) entry(event string, command []string) entry {
	run := a.handler(event, command)
	switch {
	case a.flat:
		return entry{handler: run}
	case slices.Contains(strings.Fields(a.toolEvents), event):
		return entry{Matcher: "*", Hooks: []handler{run}}
	}
	return entry{Hooks: []handler{run}}
}

// shellLine joins words for an agent that gives its command to a shell.
func shellLine(words []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case strings.Trim(word, plain) == "", runtime.GOOS == "windows" && strings.Trim(word, plain+`\`) == "":
			quoted[i] = word
		case runtime.GOOS == "windows":
			quoted[i] = `"` + word + `"`
		default:
			quoted[i] = text.ShellWord(word)
		}
	}
	return strings.Join(quoted, " ")
}

// powerShellSafe is for an agent whose shell on Windows is PowerShell, which
// takes a quoted path for a string unless it is told to call it.
func powerShellSafe(line string) string {
	if runtime.GOOS == "windows" {
		return "& " + line
	}
	return line
}
