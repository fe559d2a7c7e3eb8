package dialect

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/run/dialect/coding"
)

// geminiCLI is the convention of Gemini CLI's telemetry. Its log records have the
// usage and the refusals, and its spans the ids and the messages.
var geminiCLI = convention{
	owns: func(r *record) bool {
		return r.form != Sealed && (r.scope == "gemini-cli" || strings.HasPrefix(r.name(), "gemini_cli."))
	},
	prepare: func(r *record) {
		r.said[kindOf] = cmp.Or(map[string]kind{"llm_call": modelCall, "tool_call": toolCall}[r.name()], other)
	},
	finish: readGeminiTelemetry,
}

const (
	// geminiAttachments begins the files that Gemini CLI appends to a prompt.
	geminiAttachments = "\n--- Content from referenced files ---"
	// geminiFailure is the likeness of a model call that has failed.
	geminiFailure = "failed"
)

func readGeminiTelemetry(r *record, f *Facts) {
	// The resource keeps the first session's id when the user starts another.
	session := cmp.Or(r.get("session.id", "gen_ai.conversation.id"), r.resource.get("session.id"))
	readCodingTelemetry(r, f, cmp.Or(f.Service, coding.GeminiCLI), session)
	switch r.name() {
	case "llm_call":
		prefixCallIDs(chat.LatestTurn(f.Messages))
		if f.Likeness = geminiLikeness(f.Usage); f.Status.Failed() {
			f.Likeness = geminiFailure
		} else if f.Usage.Total() == 0 {
			f.Coding.role = geminiSpan
		}
	case "tool_call":
		ran := gjson.Parse(r.get("gen_ai.output.messages"))
		f.Input, f.Status = gjson.Get(r.get("gen_ai.input.messages"), "args").Raw, ""
		if response := ran.Get("response.responseParts.0.functionResponse.response"); response.Exists() {
			readGeminiResponse(response, f)
		}
		f.Phase, f.Coding = r.Phase, geminiToolReport(f.Input)
	case "schedule_tool_calls":
		f.Input, f.Output = "", "" // those of the calls inside it

	case "gemini_cli.user_prompt":
		if f.prompted("", r.get("prompt")); f.Text == "" {
			f.Coding.vagueness = 1
		}
	case "gemini_cli.api_response":
		f.answeredByGemini(r.get("model"), r.tallyOf(false,
			"input_token_count", "input", "output_token_count", "output", "cached_content_token_count", "cache_read",
			"thoughts_token_count", "thoughts", "tool_token_count", "tool_use_prompt", "total_token_count", "total"))
		f.took(r.get("duration_ms"))
	case "gemini_cli.api_error":
		f.answered(r.get("model"), event.Usage{})
		f.failed(r.get("error", "error.message"))
		f.Likeness = geminiFailure
	case "gemini_cli.tool_call":
		f.asked("", r.get("function_name"), r.get("function_args"))
		f.ended("", event.OK, "")
		switch f.Error = r.get("error"); {
		case r.get("decision") == "reject", r.get("error_type") == "policy_violation":
			f.Status = event.Denied
		case r.get("success") == "false":
			f.Status = coding.GeminiStatus(f.Tool, "", cmp.Or(f.Error, "failed"))
		}
		f.took(r.get("duration_ms"))
		f.Coding = geminiToolReport(f.Input)
	}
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

func (f *Facts) answeredByGemini(model string, usage event.Usage) {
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
func readGeminiResponse(response gjson.Result, f *Facts) {
	output, failure := textOf(response.Get("output")), textOf(response.Get("error"))
	f.ended(f.CallID, coding.GeminiStatus(f.Tool, output, failure), cmp.Or(failure, output))
}

func geminiToolReport(arguments string) *Coding {
	return &Coding{role: geminiTool, arguments: crc32.ChecksumIEEE([]byte(chat.Canonical(arguments)))}
}

// readGeminiChunk reads the hook that is run for each chunk of a reply. The last
// has the usage.
func readGeminiChunk(request, response gjson.Result, f *Facts) {
	if usage := chat.Usage(response.Get("usageMetadata").Raw); usage.Total() > 0 && response.Get("candidates.0.finishReason").Exists() {
		f.answeredByGemini(request.Get("model").Str, usage)
		f.Rank = rankHearsay // the model that answered may be another
	}
}

// readGeminiLine reads a message, which is written again whenever it changes.
func readGeminiLine(r *record, f *Facts) {
	content := r.content.Metadata
	switch text := prose(gjson.Get(content, "content")); f.Name {
	case "user":
		text, _, _ = strings.Cut(cmp.Or(prose(gjson.Get(content, "displayContent")), text), geminiAttachments)
		if text = strings.TrimSpace(text); text != "" && !hasAnyPrefix(text, "<session_context>", "System: ") {
			f.prompted("", text)
		}
	case "gemini":
		if r.get("model", "tokens", "toolCalls") == "" { // of the history, written again once that was compressed
			f.Coding.role = geminiCopy
			return
		}
		readGeminiReply(r, f, text)
	case "error":
		f.failed(text)
	default:
		f.Name, f.Text = cmp.Or(f.Name, "session"), text
	}
}

func readGeminiReply(r *record, f *Facts, text string) {
	tokens := record{attributes: attributesOf(gjson.Parse(r.get("tokens")))}
	f.answeredByGemini(r.get("model"), tokens.tallyOf(false,
		"input", "input", "output", "output", "cached", "cache_read", "thoughts", "thoughts", "tool", "tool_use_prompt", "total", "total"))
	if f.CallID = r.get("id"); r.pool == nil {
		return
	}
	var parts []chat.Part
	for thought := range gjson.Parse(r.get("thoughts")).Values() {
		parts = append(parts, chat.Part{Kind: chat.Reasoning, Text: thought.Get("description").Str})
	}
	parts = append(parts, chat.Part{Kind: chat.Text, Text: text})
	for call := range gjson.Parse(r.get("toolCalls")).Values() {
		step := f.another()
		step.asked(call.Get("id").Str, call.Get("name").Str, call.Get("args").Raw)
		step.Coding = geminiToolReport(step.Input)
		parts = append(parts, chat.Part{Kind: chat.ToolCall, CallID: step.CallID, Tool: step.Tool, Text: step.Input})

		status := map[string]event.Status{"success": event.OK, "error": event.Error, "cancelled": event.Cancelled}[call.Get("status").Str]
		if status == "" {
			continue
		}
		if readGeminiResponse(call.Get("result.0.functionResponse.response"), step); step.Status == event.OK || status == event.Cancelled && step.Status == event.Error {
			step.Status = status
		}
	}
	f.Reply = replyOf(parts...)
}

func settleGemini(all []Unsettled) {
	counted := slices.ContainsFunc(all, func(u Unsettled) bool { return u.Kind == event.ModelCall && u.Usage.Total() > 0 })
	var prompt *Unsettled // the transcript's last message, if it is one
	var tools []*Unsettled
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
func identifyGeminiTools(reports []*Unsettled) {
	type likeness struct {
		tool      string
		arguments uint32
	}
	type queue struct {
		likeness
		witness int
	}
	calls, next, known := map[likeness][]*geminiCall{}, map[queue]int{}, map[string]*geminiCall{}
	list := func(u *Unsettled, call *geminiCall) {
		for _, like := range slices.Compact([]likeness{{u.Name, u.arguments}, {u.Name, 0}}) {
			calls[like] = append(calls[like], call)
		}
	}
	claim := func(u *Unsettled, witness int, arguments uint32) {
		q := queue{likeness{u.Name, arguments}, witness}
		for ; u.CallID == "" && next[q] < len(calls[q.likeness]); next[q]++ {
			if call := calls[q.likeness][next[q]]; call.seen&witness == 0 {
				u.CallID, call.seen = call.id, call.seen|witness
			}
		}
	}

	var requests, results, logs []*Unsettled
	running := map[likeness][]*Unsettled{}
	answers := map[*Unsettled]*Unsettled{}
	for _, u := range reports {
		switch like := (likeness{u.Name, u.arguments}); {
		case u.CallID != "":
			known[u.CallID] = cmp.Or(known[u.CallID], &geminiCall{id: u.CallID})
			list(u, known[u.CallID])
		case u.Channel != event.Hook:
			logs = append(logs, u)
		case u.Status != "" && len(running[like]) > 0: // the result of the latest request, as one that is refused has none
			last := len(running[like]) - 1
			answers[u], running[like], results = running[like][last], running[like][:last], append(results, u)
		default:
			if requests = append(requests, u); u.Status == "" {
				running[like] = append(running[like], u)
			}
		}
	}
	for i, witnessed := range [][]*Unsettled{requests, logs} {
		for _, u := range witnessed {
			if u.arguments != 0 {
				claim(u, 1<<i, u.arguments)
			}
		}
		for _, u := range witnessed {
			if claim(u, 1<<i, 0); u.CallID == "" {
				u.CallID = madeUpID(u)
				list(u, &geminiCall{u.CallID, 1 << i})
			}
		}
	}
	for _, u := range results {
		u.CallID = answers[u].CallID
	}
}
