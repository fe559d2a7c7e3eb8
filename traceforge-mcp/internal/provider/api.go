// Package provider knows the APIs by which programs call models, and who serves them.
//
// Each API has one file, which fills in a shape: how its calls are recognised, how
// its stream and its plain response turn into each other, and how its requests and
// responses are written. [shapes] has a row for each API, and [services] one for each
// company. Messages are read by package chat, since telemetry holds the same forms.
package provider

import (
	"net/url"
	"regexp"

	"github.com/tidwall/gjson"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/chat"
)

// API is one of the ways to call a model.
type API string

// The APIs. Azure serves OpenAI's, and Vertex AI serves Gemini's.
const (
	Chat      API = "chat"      // OpenAI's chat completions
	Responses API = "responses" // OpenAI's Responses
	Messages  API = "messages"  // Anthropic's messages
	Gemini    API = "gemini"    // Google's generateContent
	Converse  API = "converse"  // Amazon Bedrock's Converse
)

var shapes = map[API]*shape{
	Chat:      &chatShape,
	Responses: &responsesShape,
	Messages:  &messagesShape,
	Gemini:    &geminiShape,
	Converse:  &converseShape,
}

// shape is all that is particular to an API. Places in a body are given as paths
// with dots. A function that is marked optional may be nil.
type shape struct {
	// path matches the end of a call's path. Its group "model" holds a model that is
	// named there, and its group "stream" is not empty if the path asks for a stream.
	path func() *regexp.Regexp
	// endpoint returns the end of the path at which a model gives a plain response.
	endpoint func(model string) string
	// marks holds members of which a request has at least one, and a request to some
	// other service that has the same path has none.
	marks []string
	// modelInPath says that a request's body never names the model.
	modelInPath bool
	// comparable, optional, evens out what depends on how an earlier answer was streamed.
	comparable func(request string) string

	// history, tools and reply are where a request has its messages and its tools,
	// and a response its answer.
	history, tools, reply string
	// settings gives the place of each common setting, by its name in chat completions.
	settings map[string]string
	// ending is where a response says why it ended, and cutOff what it says there at the
	// limit on its tokens.
	ending, cutOff string

	// add takes an event of a stream into the response so far, and reports whether
	// the stream may end there.
	add func(response *node, event gjson.Result) (complete bool)
	// tidy, optional, finishes a response that add has built.
	tidy func(response *node)
	// framing returns how the stream that answers a call is cut into events.
	framing func(Call) framing
	// stream writes the events that add would turn into x's response, but for the
	// closing ones. It returns the function that writes those.
	stream func(out *events, response gjson.Result, withUsage bool) (finish func())
	// fail writes the event that reports a failure in the middle of a stream.
	fail func(out *events, response gjson.Result)

	// writeRequest returns a request with a history and settings, and no tools.
	writeRequest func(model string, history []chat.Message, s Settings) (Question, error)
	// writeTool returns the definition of a function.
	writeTool func(chat.ToolSpec) string
	// isTool reports whether a tool's definition has this API's form already.
	isTool func(tool gjson.Result) bool
	// joinTools, optional, rearranges the definitions of all the tools on offer.
	joinTools func(tools []string) []string
	// withSystem replaces the instructions with which a question starts.
	withSystem func(q Question, system string) Question
	// withoutReasoning takes out of a history what only its author takes back.
	withoutReasoning func(Question) Question
	// standAlone returns a question that needs nothing that the provider keeps, given
	// the other exchanges of its run, or says why there is none.
	standAlone func(q Question, run []*Exchange) (Question, error)
	// foreign names something in an item of a history that no other API has a place
	// for, or returns "".
	foreign func(item gjson.Result) string
	// writeResponse returns the response that gives an answer.
	writeResponse func(Answer) (string, error)
}

// Known reports whether api is one of the APIs.
func (api API) Known() bool { return shapes[api] != nil }

// HistoryMember returns the member in which a request has its messages.
func (api API) HistoryMember() string { return shapes[api].history }

// ReplyPath returns where a response has its answer, as a path with dots.
func (api API) ReplyPath() string { return shapes[api].reply }

// pathParts is the path of a call, taken apart.
type pathParts struct {
	// prefix is what precedes the API's own part.
	prefix string
	model  string
	stream bool
}

// split takes apart an escaped path, and reports whether it is one of s.
func (s *shape) split(path string) (parts pathParts, ok bool) {
	pattern := s.path()
	match := pattern.FindStringSubmatch(path)
	if match == nil {
		return pathParts{}, false
	}
	parts.prefix = path[:len(path)-len(match[0])]
	if i := pattern.SubexpIndex("model"); i > 0 {
		parts.model, _ = url.PathUnescape(match[i])
	}
	if i := pattern.SubexpIndex("stream"); i > 0 {
		parts.stream = match[i] != ""
	}
	return parts, true
}
