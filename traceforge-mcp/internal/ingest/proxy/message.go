package proxy

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// message is a JSON-RPC request, notification or response.
type message struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
}

// parseLine returns the one message in a line, or those of a batch.
func parseLine(line []byte) (messages []message, batch bool, err error) {
	if batch = jsontext.Value(line).Kind() == '['; batch {
		err = json.Unmarshal(line, &messages, rawjson.Lenient)
	} else {
		messages = make([]message, 1)
		err = json.Unmarshal(line, &messages[0], rawjson.Lenient)
	}
	return messages, batch, err
}

func isSet(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

// idKey is the same for an id and for the server's echo of it, which may be
// spelled another way. It tells 1 from "1".
func idKey(id jsontext.Value) string {
	if id.Kind() == '"' {
		return `"` + rawjson.String(id)
	}
	if n, err := strconv.ParseFloat(string(id), 64); err == nil && strings.ContainsAny(string(id), ".eE") {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return string(id)
}

// outcome returns how the call went that m answers, and its result or error.
func (m *message) outcome() (event.Status, jsontext.Value) {
	if isSet(m.Error) {
		return event.Error, m.Error
	}
	result := rawjson.Members(m.Result)
	kind := result.Text("resultType")
	switch {
	case m.Result.Kind() != '{' || string(result.Get("isError")) == "true":
		return event.Error, m.Result
	case kind != "" && kind != "complete", isSet(result.Get("task")) && result.Get("content") == nil:
		return event.Incomplete, m.Result
	}
	return event.OK, m.Result
}

// taskParams returns the parameters of a request about a task, less what says who asks.
func taskParams(params jsontext.Value) string {
	members := rawjson.Members(params)
	members.Take("_meta")
	return members.JSON()
}

// parseTraceparent returns the ids in a W3C traceparent, if it is valid.
func parseTraceparent(header string) (traceID, spanID string, ok bool) {
	parts := strings.Split(strings.ToLower(header), "-")
	isID := func(id string, size int) bool {
		decoded, err := hex.DecodeString(id)
		return err == nil && len(decoded) == size && strings.Trim(id, "0") != ""
	}
	if len(parts) < 4 || !isID(parts[1], 16) || !isID(parts[2], 8) {
		return "", "", false
	}
	return parts[1], parts[2], true
}

// refusal returns the line that answers every request among messages with an
// error, or nil if there is no request.
func refusal(messages []message, batch bool, reason string) []byte {
	var responses []response
	for _, m := range messages {
		if m.Method != "" && m.ID != nil {
			responses = append(responses, response{Version: "2.0", ID: m.ID, Error: internalError(reason)})
		}
	}
	return responseLine(responses, batch)
}

// response is an answer of the proxy's own.
type response struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   jsontext.Value `json:"error,omitzero"`
}

func internalError(reason string) jsontext.Value {
	return jsontext.Value(`{"code":-32603,"message":` + encode(reason) + `}`)
}

func responseLine(responses []response, batch bool) []byte {
	switch {
	case len(responses) == 0:
		return nil
	case batch:
		return []byte(encode(responses) + "\n")
	}
	return []byte(encode(responses[0]) + "\n")
}

// encode is for values whose raw parts have been parsed, and so cannot fail.
func encode(v any) string {
	text, _ := json.Marshal(v, rawjson.Lenient, jsontext.PreserveRawStrings(true), json.Deterministic(true))
	return string(text)
}
