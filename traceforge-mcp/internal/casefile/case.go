// Package casefile reads and writes cases: recorded runs as YAML that a reviewer can
// read and edit. docs/change/case-format.md specifies the format.
//
// The package knows nothing of any model's API, or of how a case is recorded or
// replayed. To it a call is a list of messages, each a JSON value, and some settings.
package casefile

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Version is the version of the format.
const Version = 1

// MaxSize is the size of the largest case, with its aliases written out.
const MaxSize = 256 << 20

// JSON is a JSON value, or nil for none.
type JSON = jsontext.Value

// Case is one recorded run, and what must hold of it.
type Case struct {
	Header
	// Calls holds the model calls, in the order in which they were made.
	Calls []Call
	Rest
}

// Header is the part of a case that people write, and that a new recording leaves alone.
type Header struct {
	Agent   string   `json:"agent,omitzero"`
	Command []string `json:"command,omitempty"`
	Ignore  []string `json:"ignore,omitempty"`
	Rules   []Rule   `json:"rules,omitempty"`
}

// Rule is something that must hold of any recording. It has one of MustCall,
// MustNotCall, MaxCalls and MaxCost.
type Rule struct {
	MustCall    string `json:"must_call,omitzero"`
	MustNotCall string `json:"must_not_call,omitzero"`
	// MaxCalls limits the calls of Tool or, if there is none, the model calls.
	MaxCalls *int   `json:"max_calls,omitzero"`
	Tool     string `json:"tool,omitzero"`
	// With narrows a rule to the calls whose arguments include these.
	With JSON `json:"with,omitzero"`
	// MaxCost is in US dollars.
	MaxCost *float64 `json:"max_cost,omitzero"`
}

// Call is one model call.
type Call struct {
	Endpoint Endpoint
	// History holds the messages of the request, and Request is the object that is left.
	History []JSON
	Request JSON
	// Reply holds the messages of the response, and Response is the object that is left.
	Reply    []JSON
	Response JSON
	Outcome
}

// Endpoint says where a call went.
type Endpoint struct {
	API      string            `json:"api"`
	Host     string            `json:"host,omitzero"`
	Variable string            `json:"variable,omitzero"`
	Path     string            `json:"path,omitzero"`
	Headers  map[string]string `json:"headers,omitempty"`
}

// Outcome is what else is known of a call.
type Outcome struct {
	// Cost is in US dollars, and nil if it is not known.
	Cost *float64 `json:"cost,omitzero"`
	// Status is nil for 200, and zero if no response came.
	Status  *int              `json:"status,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
	// RequestText and ResponseText are whole bodies that could not be taken apart.
	RequestText  string `json:"request_text,omitzero"`
	ResponseText string `json:"response_text,omitzero"`
	Streamed     bool   `json:"streamed,omitzero"`
	UsageHidden  bool   `json:"usage_hidden,omitzero"`
	Queued       JSON   `json:"queued,omitzero"`
	Error        string `json:"error,omitzero"`
	Cut          bool   `json:"cut,omitzero"`
	Dropped      bool   `json:"dropped,omitzero"`
	Missing      string `json:"missing,omitzero"`
}

// Rest is what a case holds after its calls.
type Rest struct {
	HTTP []HTTP `json:"http,omitempty"`
	MCP  []MCP  `json:"mcp,omitempty"`
	// NoHTTP says that the run came by a way that does not see its tools' HTTP.
	NoHTTP bool `json:"http_not_recorded,omitzero"`
	// Untouched holds the hosts whose HTTPS was passed on unread.
	Untouched []string `json:"hosts_not_recorded,omitempty"`
	// Lost counts the model calls that were made and could not be recorded.
	Lost     int       `json:"calls_not_recorded,omitzero"`
	ExitCode int       `json:"exit_code,omitzero"`
	Input    Input     `json:"input,omitzero"`
	StandIns []StandIn `json:"stand_ins,omitempty"`
}

// HTTP is a request that is no model call, and its response.
type HTTP struct {
	Request  HTTPRequest  `json:"request"`
	Response HTTPResponse `json:"response"`
	// Optional says that a faithful program need not make the request.
	Optional bool `json:"optional,omitzero"`
}

// HTTPRequest is what an [HTTP] is matched by.
type HTTPRequest struct {
	Method     string `json:"method"`
	URL        string `json:"url"`
	ToProvider bool   `json:"to_provider,omitzero"`
	Type       string `json:"type,omitzero"`
	Body       string `json:"body,omitzero"`
}

// HTTPResponse is what an [HTTP] is answered with. Its status is zero if none came.
type HTTPResponse struct {
	Status int `json:"status"`
	// Headers has a header's values on a line each.
	Headers   map[string]string `json:"headers,omitempty"`
	Body      string            `json:"body,omitzero"`
	Base64    bool              `json:"base64,omitzero"`
	Error     string            `json:"error,omitzero"`
	Abandoned bool              `json:"abandoned,omitzero"`
	Missing   string            `json:"missing,omitzero"`
}

// MCP is a call of an MCP tool. With neither a result nor an error, it was never answered.
type MCP struct {
	Tool      string `json:"tool"`
	Arguments JSON   `json:"arguments,omitzero"`
	Result    JSON   `json:"result,omitzero"`
	Error     JSON   `json:"error,omitzero"`
	// Task says that Tool is the method of a request about a task.
	Task bool `json:"task,omitzero"`
}

// Input is what the program is given.
type Input struct {
	// Task is the request with which the run began. It is left out if it is the first turn.
	Task string `json:"task,omitzero"`
	// History is the conversation before the run, and Turns what the user said in it.
	History []Turn    `json:"history,omitempty"`
	Turns   []string  `json:"turns,omitempty"`
	User    string    `json:"user,omitzero"`
	Session string    `json:"session,omitzero"`
	Time    time.Time `json:"time,omitzero"`
}

// Turn is what the user or the agent said.
type Turn struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// StandIn is a text that took the place of personal data. Check is the start of a hash
// of the original, by which that is known when a program sends it.
type StandIn struct {
	Text   string `json:"text"`
	Length int    `json:"length"`
	Check  string `json:"check"`
}
