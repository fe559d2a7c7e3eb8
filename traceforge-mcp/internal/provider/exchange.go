package provider

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
)

// MaxBody is the size of the largest request, response or event of a stream that is read.
const MaxBody = 48 << 20

// Exchange is one model call as the wire showed it. Its bodies are an event's
// input and output, and the rest is the event's metadata.
type Exchange struct {
	Call `json:",inline"`
	// Response is the body. A stream is assembled into the response that the API gives
	// when it does not stream: that is a small part of the stream's size, and a secret
	// that came in pieces is whole in it, to be redacted.
	Response string `json:"-"`
	// Status is the HTTP status, or zero if the program left before it came.
	Status   int  `json:"status,omitzero"`
	Streamed bool `json:"stream,omitzero"`
	// ResponseHeaders holds the headers by which a client tells one failure from another.
	ResponseHeaders map[string]string `json:"response_headers,omitzero"`
	// UsageHidden says that the stream's usage was asked for on the program's behalf,
	// and kept from it.
	UsageHidden bool `json:"usage_hidden,omitzero"`
	// Queued is the response that the program got at first, if the call ran in the
	// background. Response is then what the program fetched when the call was over.
	Queued jsontext.Value `json:"queued,omitzero"`
	// Error says how the call failed, if it did.
	Error string `json:"error,omitzero"`
	// Cut says that the response broke off, and Dropped that the connection did.
	Cut     bool `json:"cut,omitzero"`
	Dropped bool `json:"dropped,omitzero"`
	// Missing says why a body was not recorded.
	Missing string `json:"missing,omitzero"`
}

// ReadExchange returns the exchange that an event records, if it is one.
func ReadExchange(e *event.Event, c *event.Content) (x Exchange, ok bool) {
	if e.Kind != event.ModelCall || e.Channel != event.Gateway {
		return x, false
	}
	if json.Unmarshal([]byte(c.Metadata), &x, rawjson.Lenient) != nil {
		return x, false
	}
	x.Request, x.Response = c.Input, c.Output
	return x, x.API.Known()
}

// Content returns x as the content of an event.
func (x Exchange) Content() event.Content {
	return event.Content{Input: x.Request, Output: x.Response, Metadata: encode(x)}
}

// Receive takes in a response, of which body is as much as came. It returns the reason
// if that is not the whole, and then sets Cut.
func (x *Exchange) Receive(status int, header http.Header, body string) (err error) {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	x.Status = status
	x.Streamed = status == http.StatusOK && shapes[x.API].framing(x.Call).holds(mediaType, body)
	kept := []string{"X-Amzn-Errortype", "X-Should-Retry"}
	switch {
	case x.Streamed:
		x.Response, err = assemble(x.Call, strings.NewReader(body))
	case gjson.Valid(body):
		x.Response = body
	default:
		x.Response, err = body, errors.New("the response is not JSON")
		kept = append(kept, "Content-Type")
	}
	x.ResponseHeaders, x.Cut = keep(header, kept), err != nil
	return err
}

// Answer gives x's response to a call of the same API, as a stream if that asks for
// one. A response that failed or broke off does so again, and then Answer panics with
// [http.ErrAbortHandler] if the connection was lost.
func (x Exchange) Answer(w http.ResponseWriter, asked Call) {
	if x.Queued != nil {
		x.Response, x.Cut = string(x.Queued), x.Streamed
	}
	if x.streamsTo(asked) {
		x.stream(w, asked)
	} else {
		w.Header().Set("Content-Type", "application/json")
		for name, value := range x.ResponseHeaders {
			w.Header().Set(name, value)
		}
		w.WriteHeader(cmp.Or(x.Status, http.StatusGatewayTimeout))
		_, _ = io.WriteString(w, x.Response)
	}
	if x.Dropped {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

// streamsTo reports whether a call gets a stream. It does not where the provider was
// asked for one and sent something else.
func (x Exchange) streamsTo(asked Call) bool {
	return x.Status == http.StatusOK && asked.Streams() && (x.Streamed || !x.Streams() && gjson.Valid(x.Response))
}

func (x Exchange) stream(w http.ResponseWriter, asked Call) {
	s := shapes[x.API]
	framing := s.framing(asked)
	w.Header().Set("Content-Type", framing.mediaType)
	out := &events{w: w, framing: framing}

	oneLine := jsontext.Value(x.Response) // a line break would end an event's data
	_ = oneLine.Compact()
	response := gjson.ParseBytes(oneLine)
	out.usageApart = asksForUsage(asked)
	finish := s.stream(out, response, out.usageApart || !x.UsageHidden)
	switch {
	case !x.Cut:
		finish()
	case response.Get("error").Type != gjson.Null:
		s.fail(out, response)
	default:
		return
	}
	_, _ = io.WriteString(w, framing.end)
}

// Refusal returns an error of the recorder's own, in a form that every provider's SDK
// shows to its user.
func Refusal(status int, reason string) Exchange {
	message := encode("traceforge-mcp: " + reason)
	failure := object("type", `"gateway_error"`, "message", message)
	return Exchange{
		Status: status, Response: object("type", `"error"`, "error", failure.String(), "message", message).String(),
	}
}

// Refuse answers with a [Refusal].
func Refuse(w http.ResponseWriter, status int, reason string) {
	Refusal(status, reason).Answer(w, Call{})
}

// Failure returns what a response says has gone wrong, or "" if it does not.
func Failure(response string) string {
	body := gjson.Parse(response)
	if body.IsArray() { // Google sends an error as a list of one
		body = body.Get("0")
	}
	if failure := body.Get("error"); failure.Type != gjson.Null {
		return cmp.Or(failure.Get("message").Str, failure.String())
	}
	for _, s := range shapes {
		if body.Get(s.reply).Exists() {
			return ""
		}
	}
	return cmp.Or(body.Get("message").Str, body.Get("Message").Str) // Bedrock's has nothing else
}
