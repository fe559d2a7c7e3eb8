package proxy

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
)

// standIn answers tool calls, and requests about the tasks that they started, from the
// record of a run that is being replayed. The server still says which tools it has, and
// never sees a call of one.
type standIn struct {
	answer func(gateway.ToolCall) (gateway.ToolAnswer, error)
}

func (s standIn) fromClient(line []byte) (answer []byte, forward bool) {
	messages, batch, err := parseLine(line)
	if err != nil {
		return nil, !bytes.Contains(line, []byte(callTool)) // a less strict server would run it
	}
	if !slices.ContainsFunc(messages, isRecorded) {
		return nil, true
	}
	var responses []response
	for _, m := range messages {
		if r := s.respond(m); m.Method != "" && m.ID != nil && (r.Result != nil || r.Error != nil) {
			responses = append(responses, r)
		}
	}
	return responseLine(responses, batch), false
}

func isRecorded(m message) bool { return m.Method == callTool || gateway.AboutTask(m.Method) }

func (s standIn) respond(m message) response {
	r := response{Version: "2.0", ID: m.ID}
	if !isRecorded(m) {
		r.Error = internalError("in a replay, a batch that calls a tool can hold nothing else")
		return r
	}
	params := rawjson.Members(m.Params)
	call := gateway.ToolCall{Tool: params.Text("name"), Arguments: string(params.Get("arguments"))}
	if m.Method != callTool {
		call = gateway.ToolCall{Tool: m.Method, Arguments: taskParams(m.Params), Task: true}
	}
	switch answer, err := s.answer(call); {
	case err != nil:
		r.Error = internalError("traceforge-mcp: " + err.Error())
	case answer.Error != "":
		r.Error = jsontext.Value(answer.Error)
	case answer.Result != "":
		r.Result = jsontext.Value(answer.Result)
	}
	return r
}

// oversized holds the line back, since it may be a call.
func (standIn) oversized() (forward bool) { return false }

func (standIn) fromServer([]byte) {}
func (standIn) close(string)      {}
