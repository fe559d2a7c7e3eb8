package coding

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/lazy"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect"
)

var geminiCLI = Agent{
	ID: GeminiCLI,
	sentHook: func(h Hook) bool {
		ownName := hasAnyPrefix(h.Name(), "Before", "After", "PreCompress")
		return ownName || h.Get("timestamp") != nil && h.Get("transcript_path") != nil
	},
	hookStatus: func(tool string, response gjson.Result) event.Status {
		return geminiStatus(tool, response.Get("llmContent").String(), first(response, "error.message", "error").String())
	},
	readHook: readGeminiHook,
	Transcript: &Format{
		Opens: func(first gjson.Result) bool {
			return first.Get("sessionId").Exists() && first.Get("projectHash").Exists()
		},
		Origin: geminiOrigin,
		Unpack: unpackGemini,
		Part: func(line gjson.Result) Part {
			if line.Get(`\$set`).Exists() || line.Get(`\$patch`).Exists() {
				return Repeat
			}
			return geminiParts.of(cmp.Or(line.Get("type").Str, "session"))
		},
		Subagents: func(path string, o Origin) string { return filepath.Join(path, "..", filepath.Base(o.Session)) },
		wrote: func(r *record) bool {
			return r.Get("projectHash") != "" || r.Get("id") != "" && r.Get("sessionId") == ""
		},
		read: readGeminiLine,
	},
	sentTelemetry: isGeminiTelemetry,
	readTelemetry: readGeminiTelemetry,
	settle:        settleGemini,
}

var geminiParts = newParts("session user gemini info warning error", "", "")

func readGeminiHook(r *record, f facts) {
	switch {
	case f.Kind == event.Prompt:
		f.Text, _, _ = strings.Cut(f.Text, geminiAttachments)
	case f.Kind == event.ToolCall:
		f.markGeminiTool()
	case strings.EqualFold(f.Name, "AfterModel"):
		readGeminiChunk(gjson.Parse(r.Get("llm_request")), gjson.Parse(r.Get("llm_response")), f)
	}
}

// geminiOrigin goes by the file's folders too. Only they say whose sub-agent wrote
// it, and where the agent worked.
func geminiOrigin(first gjson.Result, path string, firstLine func(string) string) Origin {
	o, chats := Origin{Session: first.Get("sessionId").Str}, filepath.Dir(path)
	project := filepath.Dir(chats)
	if first.Get("kind").Str == "subagent" && filepath.Base(project) == "chats" {
		return Origin{Session: filepath.Base(chats), Subagent: o.Session}
	}
	if filepath.Base(chats) != "chats" {
		return o
	}
	// The folder around the chats has the project's name, or in older versions its hash.
	o.Dir = firstLine(filepath.Join(project, ".project_root"))
	if o.Dir == "" && filepath.Base(project) != first.Get("projectHash").Str {
		o.Dir = filepath.Base(project)
	}
	return o
}

// unpackGemini is for older versions, which keep all messages in the first object.
func unpackGemini(first string) []string {
	header := rawjson.Members([]byte(first))
	messages := gjson.ParseBytes(header.Take("messages"))
	header.Take("lastUpdated")
	lines := []string{header.JSON()}
	for _, message := range messages.Array() {
		lines = append(lines, message.Raw)
	}
	return lines
}

const (
	// geminiAttachments begins the files that Gemini CLI appends to a prompt.
	geminiAttachments = "\n--- Content from referenced files ---"
	// geminiFailure is the likeness of a model call that has failed.
	geminiFailure = "failed"
)

// isGeminiTelemetry tells Gemini CLI's log records, which have the usage and the
// refusals, and its spans, which have the ids and the messages.
func isGeminiTelemetry(r *record) bool {
	return r.Scope() == "gemini-cli" || strings.HasPrefix(r.Name(), "gemini_cli.")
}

var geminiSpans = map[string]event.Kind{"llm_call": event.ModelCall, "tool_call": event.ToolCall}

func readGeminiTelemetry(r *record) facts {
	f := newFacts(r.ReadAs(dialect.Known{Kind: geminiSpans[r.Name()]}))
	// The resource keeps the first session's id when the user starts another.
	session := cmp.Or(r.Get("session.id", "gen_ai.conversation.id"), r.Resource("session.id"))
	f.inSession(r, cmp.Or(f.Service, GeminiCLI), session)
	switch r.Name() {
	case "llm_call":
		prefixCallIDs(chat.LatestTurn(f.Messages))
		f.Likeness = geminiLikeness(f.Usage)
		if f.Status.Failed() {
			f.Likeness = geminiFailure
		} else if f.Usage.Total() == 0 {
			f.role = geminiSpan
		}
	case "tool_call":
		ran := gjson.Parse(r.Get("gen_ai.output.messages"))
		f.Input, f.Status = gjson.Get(r.Get("gen_ai.input.messages"), "args").Raw, ""
		if response := ran.Get("response.responseParts.0.functionResponse.response"); response.Exists() {
			readGeminiResponse(response, f)
		}
		f.Phase = r.Phase
		f.markGeminiTool()
	case "schedule_tool_calls":
		f.Input, f.Output = "", "" // those of the calls inside it

	case "gemini_cli.user_prompt":
		f.prompted("", r.Get("prompt"))
		if f.Text == "" {
			f.vagueness = 1
		}
	case "gemini_cli.api_response":
		f.answeredByGemini(r.Get("model"), countTokens(r.Get, false,
			"input_token_count", "input", "output_token_count", "output", "cached_content_token_count", "cache_read",
			"thoughts_token_count", "thoughts", "tool_token_count", "tool_use_prompt", "total_token_count", "total"))
		f.took(r.Get("duration_ms"))
	case "gemini_cli.api_error":
		f.answered(r.Get("model"), event.Usage{})
		f.failed(r.Get("error", "error.message"))
		f.Likeness = geminiFailure
	case "gemini_cli.tool_call":
		f.asked("", r.Get("function_name"), r.Get("function_args"))
		f.ended("", event.OK, "")
		f.Error = r.Get("error")
		switch {
		case r.Get("decision") == "reject", r.Get("error_type") == "policy_violation":
			f.Status = event.Denied
		case r.Get("success") == "false":
			f.Status = geminiStatus(f.Tool, "", cmp.Or(f.Error, "failed"))
		}
		f.took(r.Get("duration_ms"))
		f.markGeminiTool()
	}
	return f
}

// prefixCallIDs puts the tool's name before the ids in a history, as Gemini CLI does
// everywhere else. It replaces the messages, which other calls share.
func prefixCallIDs(history []*chat.Message) {
	for i, m := range history {
		parts := slices.Clone(m.Parts)
		for j, part := range parts {
			if part.CallID != "" && !strings.HasPrefix(part.CallID, part.Tool) {
				parts[j].CallID = part.Tool + "__" + part.CallID
			}
		}
		if !slices.Equal(parts, m.Parts) {
			history[i] = &chat.Message{Role: m.Role, Parts: parts}
		}
	}
}

func (f facts) answeredByGemini(model string, usage event.Usage) {
	f.answered(model, usage)
	f.Likeness = geminiLikeness(usage)
}

// geminiLikeness leaves out the reasoning, which a span does not count.
func geminiLikeness(u event.Usage) string {
	if u.Total() == 0 {
		return ""
	}
	return fmt.Sprint(u.Input, u.Output-u.Reasoning)
}

// readGeminiResponse reads what the model was told of the call that f asks for.
func readGeminiResponse(response gjson.Result, f facts) {
	output, failure := textOf(response.Get("output")), textOf(response.Get("error"))
	f.ended(f.CallID, geminiStatus(f.Tool, output, failure), cmp.Or(failure, output))
}

func (f facts) markGeminiTool() {
	f.role, f.arguments = geminiTool, crc32.ChecksumIEEE([]byte(chat.Canonical(f.Input)))
}

// readGeminiChunk reads the hook that is run for each chunk of a reply. The last
// has the usage.
func readGeminiChunk(request, response gjson.Result, f facts) {
	usage := chat.Usage(response.Get("usageMetadata").Raw)
	if usage.Total() > 0 && response.Get("candidates.0.finishReason").Exists() {
		f.answeredByGemini(request.Get("model").Str, usage)
		f.Rank = rankHearsay // the model that answered may be another
	}
}

// readGeminiLine reads a message, which is written again whenever it changes.
func readGeminiLine(r *record, f facts) {
	content := r.Content().Metadata
	text := prose(gjson.Get(content, "content"))
	switch f.Name {
	case "user":
		text, _, _ = strings.Cut(cmp.Or(prose(gjson.Get(content, "displayContent")), text), geminiAttachments)
		if text = strings.TrimSpace(text); text != "" && !hasAnyPrefix(text, "<session_context>", "System: ") {
			f.prompted("", text)
		}
	case "gemini":
		if r.Get("model", "tokens", "toolCalls") == "" { // of the history, written again once that was compressed
			f.role = geminiCopy
			return
		}
		readGeminiReply(r, f, text)
	case "error":
		f.failed(text)
	default:
		f.Name, f.Text = cmp.Or(f.Name, "session"), text
		if r.Get("tokens", "toolCalls") != "" {
			readGeminiReply(r, f, text)
		} else if geminiParts.of(f.Name) == Unknown {
			f.Plumbing = false
		}
	}
}

func readGeminiReply(r *record, f facts, text string) {
	tokens := gjson.Parse(r.Get("tokens"))
	count := func(keys ...string) string { return tokens.Get(keys[0]).String() }
	f.answeredByGemini(r.Get("model"), countTokens(count, false,
		"input", "input", "output", "output", "cached", "cache_read",
		"thoughts", "thoughts", "tool", "tool_use_prompt", "total", "total"))
	f.CallID = r.Get("id")
	if r.Pool() == nil {
		return
	}
	var parts []chat.Part
	for thought := range gjson.Parse(r.Get("thoughts")).Values() {
		parts = append(parts, chat.Part{Kind: chat.Reasoning, Text: thought.Get("description").Str})
	}
	parts = append(parts, chat.Part{Kind: chat.Text, Text: text})
	for call := range gjson.Parse(r.Get("toolCalls")).Values() {
		step := f.another()
		step.asked(call.Get("id").Str, call.Get("name").Str, call.Get("args").Raw)
		step.markGeminiTool()
		parts = append(parts, chat.Part{Kind: chat.ToolCall, CallID: step.CallID, Tool: step.Tool, Text: step.Input})

		statuses := map[string]event.Status{"success": event.OK, "error": event.Error, "cancelled": event.Cancelled}
		status := statuses[call.Get("status").Str]
		if status == "" {
			continue
		}
		readGeminiResponse(call.Get("result.0.functionResponse.response"), step)
		if step.Status == event.OK || status == event.Cancelled && step.Status == event.Error {
			step.Status = status
		}
	}
	f.Reply = replyOf(parts...)
}

func settleGemini(all []Report) {
	counted := slices.ContainsFunc(all, func(u Report) bool { return u.Kind == event.ModelCall && u.Usage.Total() > 0 })
	var prompt *Report // the transcript's last message, if it is one
	var tools []*Report
	for i := range all {
		switch u := &all[i]; {
		case u.role == geminiTool:
			tools = append(tools, u)
		case u.role == geminiSpan && counted:
			u.drop() // nothing says which of the counted calls it is
		case u.Channel != event.Transcript:
		case u.Kind == event.Prompt:
			prompt = u
		case u.role == geminiCopy && prompt != nil && u.Time.Sub(prompt.Time) < time.Second:
			prompt.drop() // it was written again with its reply
		case u.Kind == event.ModelCall:
			prompt = nil
		}
	}
	identifyGeminiTools(tools)
}

// geminiCall is one tool call, with a bit for each kind of report that it has.
type geminiCall struct {
	id   string
	seen int
}

// identifyGeminiTools gives ids to the reports of hooks and log records, which have
// none. Each goes to the first call like it that has no such report yet: by tool
// and arguments if there is one, and otherwise by tool alone.
func identifyGeminiTools(reports []*Report) {
	type likeness struct {
		tool      string
		arguments uint32
	}
	type queue struct {
		likeness
		reporter int
	}
	calls, next, known := map[likeness][]*geminiCall{}, map[queue]int{}, map[string]*geminiCall{}
	list := func(u *Report, call *geminiCall) {
		for _, like := range slices.Compact([]likeness{{u.Name, u.arguments}, {u.Name, 0}}) {
			calls[like] = append(calls[like], call)
		}
	}
	assign := func(u *Report, reporter int, arguments uint32) {
		q := queue{likeness{u.Name, arguments}, reporter}
		for ; u.CallID == "" && next[q] < len(calls[q.likeness]); next[q]++ {
			if call := calls[q.likeness][next[q]]; call.seen&reporter == 0 {
				u.CallID, call.seen = call.id, call.seen|reporter
			}
		}
	}

	var requests, results, logs []*Report
	running := map[likeness][]*Report{}
	answers := map[*Report]*Report{}
	for _, u := range reports {
		like := (likeness{u.Name, u.arguments})
		switch {
		case u.CallID != "":
			known[u.CallID] = cmp.Or(known[u.CallID], &geminiCall{id: u.CallID})
			list(u, known[u.CallID])
		case u.Channel != event.Hook:
			logs = append(logs, u)
		case u.Status != "" && len(running[like]) > 0: // the result of the latest request, as one that is refused has none
			last := len(running[like]) - 1
			answers[u], running[like], results = running[like][last], running[like][:last], append(results, u)
		default:
			requests = append(requests, u)
			if u.Status == "" {
				running[like] = append(running[like], u)
			}
		}
	}
	for i, reported := range [][]*Report{requests, logs} {
		for _, u := range reported {
			if u.arguments != 0 {
				assign(u, 1<<i, u.arguments)
			}
		}
		for _, u := range reported {
			assign(u, 1<<i, 0)
			if u.CallID == "" {
				u.CallID = madeUpID(u)
				list(u, &geminiCall{u.CallID, 1 << i})
			}
		}
	}
	for _, u := range results {
		u.CallID = answers[u].CallID
	}
}

var geminiWordings = []wording{
	says(event.Denied, `Tool execution .*(?:denied by policy|requires user confirmation)`, `Tool execution blocked`,
		`.{0,40}User (?:denied|did not allow)`),
	says(event.Cancelled, `\[Operation Cancelled\]`, `User cancelled`),
}

// geminiExit matches the lines that Gemini CLI puts after a failed command's output.
var geminiExit = lazy.Regexp(`\nExit Code: -?[1-9]\d*(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*(?:\n</untrusted_context>)?\s*$`)

// geminiStatus says how a call of Gemini CLI ended, from its output or its account
// of a failure. The agent itself calls any shell command that ran a success.
func geminiStatus(tool, output, failure string) event.Status {
	const searched = 512
	switch {
	case failure != "":
		return statusIn(failure, geminiWordings, event.Error)
	case tool != "run_shell_command":
		if strings.HasPrefix(tool, "mcp_") { // its own tools fail by themselves, and return files as they are
			return unlessItSaysFailed(output)
		}
	case geminiExit().MatchString(output[max(0, len(output)-searched):]):
		return event.Error
	case strings.HasPrefix(strings.TrimPrefix(output, "<untrusted_context>\n"), "Command was cancelled by user"):
		return event.Cancelled
	}
	return event.OK
}
