package cases

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agent-evidence.example/mcp.git/traceforge-mcp/internal/base/rawjson"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/casefile"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/compare"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/event"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/ingest/gateway"
	"agent-evidence.example/mcp.git/traceforge-mcp/internal/replay"
)

// caseOf returns the case of a recording. It is the reverse of [recordingOf].
func caseOf(r *replay.Recording) *casefile.Case {
	c := &casefile.Case{Header: casefile.Header{Agent: r.Agent}, Rest: casefile.Rest{
		NoHTTP: !r.Proxied, Untouched: r.Untouched, Lost: r.Lost, ExitCode: r.ExitCode, Input: r.Input(), StandIns: r.StandIns,
	}}
	if len(r.Turns) == 0 || r.Task != r.Turns[0] {
		c.Input.Task = r.Task
	}
	for _, call := range r.Calls {
		var written casefile.Call
		if call.Wire != nil {
			written = splitExchange(call.Wire)
		} else {
			written = splitReport(call.Step)
		}
		if call.Priced {
			written.Cost = new(call.Cost.USD())
		}
		c.Calls = append(c.Calls, written)
	}
	for _, x := range r.Requests {
		c.HTTP = append(c.HTTP, writeHTTP(x))
	}
	for _, t := range r.Tools {
		c.MCP = append(c.MCP, casefile.MCP{
			Tool: t.Tool, Arguments: asJSON(t.Arguments),
			Result: asJSON(t.Answer.Result), Error: asJSON(t.Answer.Error), Task: t.Task,
		})
	}
	return c
}

// maxRequests is how many bytes the model calls of a case may have sent in all.
const maxRequests = 1 << 30

func recordingOf(c *casefile.Case, id string) (*replay.Recording, error) {
	r := &replay.Recording{
		ID: id, Agent: c.Agent, Started: c.Input.Time, Turns: c.Input.Turns, History: c.Input.History, StandIns: c.StandIns,
		Proxied: !c.NoHTTP, Untouched: c.Untouched, Lost: c.Lost, ExitCode: c.ExitCode,
	}
	r.Task, r.User, r.Session = c.Input.Task, c.Input.User, c.Input.Session
	if len(r.Turns) > 0 {
		r.Task = cmp.Or(r.Task, r.Turns[0])
	}
	r.Ignore, _ = compare.ParseIgnore(c.Ignore) // as was checked when it was read
	size := 0
	for _, written := range c.Calls {
		size += len(written.Request)
		for _, message := range written.History {
			size += len(message)
		}
	}
	if size > maxRequests {
		return nil, fmt.Errorf("its model calls send over %d MiB in all, which is the limit", maxRequests>>20)
	}

	for _, written := range c.Calls {
		var call *replay.Call
		if written.Endpoint.API == telemetry {
			call = &replay.Call{Step: joinReport(written)}
		} else {
			call = replay.NewCall(joinExchange(written))
		}
		call.Agent, call.Time, call.Cost, call.Priced = c.Agent, c.Input.Time, 0, written.Cost != nil
		if call.Priced {
			call.Cost = dollars(*written.Cost)
		}
		r.Calls = append(r.Calls, call)
	}
	for _, x := range c.HTTP {
		r.Requests = append(r.Requests, readHTTP(x))
	}
	for _, t := range c.MCP {
		r.Tools = append(r.Tools, &replay.ToolCall{
			ToolCall: gateway.ToolCall{Tool: t.Tool, Arguments: string(t.Arguments), Task: t.Task},
			Answer:   gateway.ToolAnswer{Result: string(t.Result), Error: string(t.Error)},
		})
	}
	return r, nil
}

func dollars(usd float64) event.Cost {
	return event.Cost(math.Round(min(usd, event.MaxCost.USD()) * 1e9))
}

// asJSON returns JSON text as a value that a case can hold, and any other text as a string.
func asJSON(text string) casefile.JSON {
	v := casefile.JSON(text)
	switch {
	case text == "":
		return nil
	case v.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(false)) == nil:
		return v
	}
	return encode(text)
}

// encode is for values that cannot fail.
func encode(v any) casefile.JSON {
	encoded, _ := json.Marshal(v, rawjson.Lenient)
	return encoded
}

func writeHTTP(x *replay.Request) casefile.HTTP {
	headers := map[string]string{}
	for name, values := range x.Header {
		headers[name] = strings.Join(values, "\n")
	}
	return casefile.HTTP{
		Request: casefile.HTTPRequest{
			Method: x.Method, URL: x.URL, ToProvider: x.ToProvider, Type: x.RequestType, Body: x.Request,
		},
		Response: casefile.HTTPResponse{
			Status: x.Status, Headers: headers, Body: x.Response, Base64: x.Base64,
			Error: x.Error, Abandoned: x.Abandoned, Missing: x.Missing,
		},
		Optional: x.Optional,
	}
}

func readHTTP(x casefile.HTTP) *replay.Request {
	request, response := x.Request, x.Response
	header := http.Header{}
	for name, values := range response.Headers {
		header[http.CanonicalHeaderKey(name)] = strings.Split(values, "\n")
	}
	return &replay.Request{Optional: x.Optional, HTTP: &gateway.HTTP{
		Method: strings.ToUpper(request.Method), URL: request.URL, ToProvider: request.ToProvider,
		RequestType: request.Type, Request: request.Body,
		Status: response.Status, Header: header, Response: response.Body, Base64: response.Base64,
		Error: response.Error, Abandoned: response.Abandoned, Missing: response.Missing,
	}}
}

// editTexts replaces each text of c that was recorded by what edit returns, which it calls
// once for each distinct one. It leaves alone where the calls went.
func editTexts(c *casefile.Case, edit func(string) string) {
	edited := map[string]string{}
	text := func(texts ...*string) {
		for _, s := range texts {
			if _, done := edited[*s]; !done {
				edited[*s] = edit(*s)
			}
			*s = edited[*s]
		}
	}
	values := func(values ...*casefile.JSON) {
		for _, v := range values {
			s := string(*v)
			text(&s)
			if s != string(*v) {
				*v = casefile.JSON(s)
			}
		}
	}
	headers := func(h map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(h)) {
			value := h[name]
			text(&value)
			h[name] = value
		}
	}
	for i := range c.Calls {
		call := &c.Calls[i]
		for j := range call.History {
			values(&call.History[j])
		}
		for j := range call.Reply {
			values(&call.Reply[j])
		}
		values(&call.Request, &call.Response, &call.Queued)
		text(&call.RequestText, &call.ResponseText, &call.Error)
	}
	for i := range c.HTTP {
		x := &c.HTTP[i]
		text(&x.Request.URL, &x.Request.Body, &x.Response.Error)
		headers(x.Response.Headers)
		x.Response.Body = gateway.EditBody(x.Response.Body, x.Response.Base64, x.Response.Headers["Content-Type"], edit)
	}
	for i := range c.MCP {
		values(&c.MCP[i].Arguments, &c.MCP[i].Result, &c.MCP[i].Error)
	}

	in := &c.Input
	in.Turns, in.History = slices.Clone(in.Turns), slices.Clone(in.History)
	text(&in.Task, &in.User, &in.Session)
	for i := range in.Turns {
		text(&in.Turns[i])
	}
	for i := range in.History {
		text(&in.History[i].Content)
	}
}
