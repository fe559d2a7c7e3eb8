package stdio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

// MaxMessage is the size of the longest line that is read, in bytes.
const MaxMessage = 16 << 20

// lenient accepts what JavaScript and Python write: a name that comes twice,
// and half of a character.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// readLine returns the next line, which the caller may keep, without the white
// space and byte order mark around it. A last line may come with io.EOF.
//
// Of a line longer than MaxMessage only the two ends are returned, with over set.
func readLine(r *bufio.Reader) (line []byte, over bool, err error) {
	for {
		var chunk []byte
		chunk, err = r.ReadSlice('\n')
		line = append(line, chunk...)
		over = over || len(bytes.TrimRight(line, "\r\n")) > MaxMessage || len(line) > MaxMessage+endSize
		if over {
			line = ends(line)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))), over, err
		}
	}
}

// endSize is how much of each end of a refused line is searched for its id.
const endSize = 1024

func ends(line []byte) []byte {
	if len(line) <= 2*endSize {
		return line
	}
	return slices.Concat(line[:endSize], line[len(line)-endSize:])
}

// parse reads as much of a message as the transport needs. The rest of it is
// for mcp-go to judge.
func parse(data []byte) *request {
	var head struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
	}
	err := json.Unmarshal(data, &head, lenient)
	if err != nil && !jsontext.Value(data).IsValid(lenient) {
		return refuse(data, mcp.PARSE_ERROR, fmt.Sprintf("each line must hold one JSON-RPC message: %.500v", err))
	} else if err != nil {
		return refuse(data, mcp.INVALID_REQUEST, "a message must be a JSON object whose method is a string")
	}
	r := &request{data: data, method: mcp.MCPMethod(head.Method), id: idKey(head.ID)}
	if r.method == mcp.MethodSubscriptionsListen && r.id != "" {
		return emptySubscription(head.ID)
	}
	return r
}

// emptySubscription answers subscriptions/listen as mcp-go does over HTTP for a server
// that has no notifications: it grants none, and ends the subscription.
func emptySubscription(rawID jsontext.Value) *request {
	var id mcp.RequestId
	_ = id.UnmarshalJSON(rawID) // which idKey has read
	granted := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION}
	granted.Method = string(mcp.MethodNotificationSubscriptionsAcknowledged)
	granted.Params.Meta = map[string]any{mcp.MetaKeySubscriptionID: id}
	granted.Params.AdditionalFields = map[string]any{"notifications": mcp.SubscriptionFilter{}}
	var ended mcp.SubscriptionsListenResult
	ended.ResultType = mcp.ResultTypeComplete
	ended.EnsureResultMeta().SetSubscriptionID(id)
	return &request{id: id.String(), acknowledgement: granted, ownReply: mcp.NewJSONRPCResultResponse(id, ended)}
}

// params holds the parameters that the transport itself acts on.
type params struct {
	ProtocolVersion string         `json:"protocolVersion"` // of initialize
	RequestID       jsontext.Value `json:"requestId"`       // of a cancellation
}

func paramsOf(r *request) params {
	var message struct {
		Params params `json:"params"`
	}
	_ = json.Unmarshal(r.data, &message, lenient) // what is malformed stays empty
	return message.Params
}

// idKey is the same for every spelling of an id, and "" for what is no id.
func idKey(value jsontext.Value) string {
	var id mcp.RequestId
	if id.UnmarshalJSON(value) != nil || id.IsNil() {
		return ""
	}
	return id.String()
}

// parseBatch returns the messages of a batch, or else the refusal of it all.
func parseBatch(line []byte) (members []*request, refused *request) {
	if !jsontext.Value(line).IsValid(lenient) {
		return nil, parse(line)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(line), lenient)
	_, _ = decoder.ReadToken() // neither read can fail on valid JSON
	for decoder.PeekKind() != ']' && len(members) <= maxOpen {
		data, _ := decoder.ReadValue()
		member := parse(data.Clone())
		if member.method == mcp.MethodInitialize {
			member = refuse(data, mcp.INVALID_REQUEST, "initialize cannot be part of a batch")
		}
		members = append(members, member)
	}
	if len(members) == 0 || len(members) > maxOpen {
		return nil, refuse(nil, mcp.INVALID_REQUEST, fmt.Sprintf("a batch must hold from 1 to %d messages", maxOpen))
	}
	return members, nil
}

// refuse stands in for a message that cannot be passed on. It looks for the id
// before params and last, which is where clients write it, since without its id
// a client would wait for ever.
func refuse(data []byte, code int, why string) *request {
	const member = `"id"\s*:\s*(-?\d+|"[^"\\]*")`
	pattern := regexp.MustCompile(`^\{[^{]*?` + member + `|,\s*` + member + `[^{}]*\}$`)
	var id mcp.RequestId
	if match := pattern.FindSubmatch(ends(data)); match != nil {
		_ = id.UnmarshalJSON(slices.Concat(match[1], match[2])) // or it stays null
	}
	return &request{ownReply: mcp.NewJSONRPCError(id, code, why, nil)}
}
