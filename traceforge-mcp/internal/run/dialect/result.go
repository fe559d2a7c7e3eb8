package dialect

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// Many tools report a failure in their result, and many frameworks turn an exception
// into one. Such a result begins with the failure, or has it in a place of its own.
var (
	// failureStart matches "Error: ...", "KeyError: ...", Python's traceback, and the
	// words in which the SDKs of MCP, OpenAI's agents and others wrap an exception.
	failureStart = lazy.Regexp(`^(?:(?i:error):|\[(?i:error)\]|<tool_use_error>|[\w.]*(?:Error|Exception): |` +
		`Traceback \(most recent call last\):|Error (?:executing|calling|running|invoking) tool\b|` +
		`An error occurred while running the tool\b)`)
	// exitLine matches a line that gives a command's exit code, and nothing else.
	exitLine = lazy.Regexp(`(?i)^[\[(<]?(?:(?:the )?(?:command|process) (?:exited|finished|failed|completed) with ` +
		`(?:exit )?(?:code|status)|exit[ _](?:code|status)|return[ _]?code)[:=>]? ?(-?\d+)(?:</returncode>|[.\])>]*)$`)

	exitMembers = []string{"exit_code", "exitCode", "returncode", "return_code", "exit_status", "metadata.exit_code"}
)

// SaysFailed reports whether a tool's result says that the call failed: it begins with
// an error, is an object that has one, or gives an exit code other than zero. One that
// only mentions an error does not.
func SaysFailed(result string) bool {
	const longestLine = 80
	result = strings.TrimSpace(result)
	if strings.HasPrefix(result, "{") {
		return objectSaysFailed(result)
	}
	first, _, _ := strings.Cut(result, "\n")
	last := result[strings.LastIndexByte(result, '\n')+1:]
	for _, line := range []string{first, last} {
		if len(line) > longestLine {
			continue
		}
		if code := exitLine().FindStringSubmatch(strings.TrimSpace(line)); code != nil {
			return strings.Trim(code[1], "-0") != ""
		}
	}
	return failureStart().MatchString(first[:min(len(first), 2*longestLine)])
}

func objectSaysFailed(text string) bool {
	inText := func(word string) bool { return strings.Contains(text, word) }
	if !slices.ContainsFunc([]string{"rror", "exit", "return"}, inText) {
		return false // as most are, and far sooner than by parsing
	}
	object := gjson.Parse(chat.JSON(text))
	for _, member := range exitMembers {
		if code := object.Get(member); code.Type == gjson.Number {
			return code.Num != 0
		}
	}
	if object.Get("success").Type == gjson.True || object.Get("ok").Type == gjson.True {
		return false
	}
	for _, member := range []string{"error", "Error"} {
		// A number is a measure, and an empty value says that there was none.
		failure := object.Get(member)
		if failure.Type == gjson.True || strings.TrimSpace(failure.Str) != "" ||
			failure.IsObject() && len(failure.Map()) > 0 {
			return true
		}
	}
	return false
}

// action matches the line on which a model that is prompted in the ReAct way names a tool.
var action = lazy.Regexp(`(?m)^\W{0,3}Action\s?\d*\W{0,3}:|^Calling tools:|<code>|` + "```py")

// Acts reports whether a model's message asks for a tool to be run: by a tool call, by
// ReAct's "Action:", or as smolagents writes down a call or the code to run. The result then
// comes back as a user's message that begins "Observation:".
func Acts(m *chat.Message) bool {
	return len(m.Of(chat.ToolCall)) > 0 || action().MatchString(m.Text())
}
